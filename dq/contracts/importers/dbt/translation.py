"""One dbt test or constraint, with its config, as checks. Raises ValueError where the meaning would change."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from dq.contracts.edit.draft import DraftCheck
from dq.contracts.importers.dbt import conditions
from dq.contracts.importers.dbt.generic_tests import CONSTRAINTS, SYNONYMS, TESTS, Checks
from dq.contracts.importers.dbt.properties import has_jinja, known
from dq.core.options import flag
from dq.core.report import Severity
from dq.rules import registry
from dq.rules.params import as_typed

_CANONICAL = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}
_SCOPES = ("where", "row_condition", "from_condition")
_LISTS = ("columns", "fields", "values", "regex_list")
_IGNORED_KEYS = frozenset(
    [
        "name",
        "tags",
        "meta",
        "limit",
        "store_failures",
        "store_failures_as",
        "alias",
        "schema",
        "database",
        "sql_header",
        "quote_columns",
        "warn_unenforced",
        "warn_unsupported",
        "constraint_name",
    ]
)
_THRESHOLD = re.compile(r"(>=|>)(\d{1,18})|(?:!=|<>)0")
_REFERENCE = re.compile(r"(?:\{\{)?\s*(?:ref|source)\s*\(([^()]*)\)\s*(?:\}\})?")
_POSITIONAL = re.compile(r"""(?:^|,)\s*['"]([^'"]+)['"]""")
_VERSION = re.compile(r"""\bv(?:ersion)?\s*=\s*['"]?([\w.-]+)""")
_KEY_EXPRESSION = re.compile(r"\s*([^\s()]+)\s*\(([^()]+)\)\s*")
_SQL_SIGN = re.compile(r"\(|\|\||::")


class Translator:
    def __init__(self, tables: Mapping[str, str | None]) -> None:
        self._tables = tables
        """The table behind each model and `source.table`, and each `model.vN`. None where there is no table."""

    def test(self, test: Any, column: str | None) -> Checks:
        name, given = _name_and_arguments(test)
        if name not in TESTS:
            raise ValueError("No rule matches this test.")
        return self._checks(TESTS[name], given, column)

    def query(self, sql: str, name: str, config: Mapping[str, Any]) -> Checks:
        """For a test that dbt has compiled. `config` has its `severity`, `warn_if` and `error_if`."""
        check = DraftCheck(rule="query", params={"name": name, "query": sql.strip(), "wholeTable": True})
        _apply_severity(check, *_severity_and_tolerances(config["severity"], config["warn_if"], config["error_if"]))
        registry.build(check.rule, check.params, None)
        return [check]

    def constraint(self, constraint: Mapping[str, Any], column: str | None) -> Checks:
        given = dict(constraint)
        kind = str(given.pop("type", ""))
        if kind not in CONSTRAINTS:
            raise ValueError("No rule matches this constraint.")
        if kind == "foreign_key" and (key := _KEY_EXPRESSION.fullmatch(str(given.pop("expression", "")))):
            given |= {"to": key[1], "fields": [name.strip() for name in key[2].split(",")]}
        if kind == "not_null" and isinstance(columns := given.pop("columns", None), list):
            return [check for name in columns for check in self._checks(CONSTRAINTS[kind], given, str(name))]
        return self._checks(CONSTRAINTS[kind], given, column)

    def freshness(self, limit: Any, column: str | None, where: Any, severity: str) -> Checks:
        if not column:
            raise ValueError("It has no loaded_at_field to measure the age of.")
        given = {"interval": limit.get("count"), "datepart": limit.get("period"), "where": where, "severity": severity}
        return self._checks(TESTS["dbt_utils.recency"], given, column)

    def _checks(self, mapper: Callable[..., Checks], given: Mapping[str, Any], column: str | None) -> Checks:
        arguments = {
            _CANONICAL.get(key, key.lower()): value
            for key, value in given.items()
            if key not in _IGNORED_KEYS and value is not None and value != []
        }
        description = arguments.pop("description", None)
        if "to" in arguments:
            arguments["to"] = self._table(str(arguments["to"]))
        arguments = {key: _without_jinja(key, value) for key, value in arguments.items()}
        if not flag(as_typed(arguments.pop("enabled", True))):
            raise ValueError("It is disabled.")
        severity, tolerances = _severity_and_tolerances(
            *(arguments.pop(key, None) for key in ("severity", "warn_if", "error_if"))
        )
        where = conditions.all_of([arguments.pop(key, None) for key in _SCOPES])
        checks = _mapped(mapper, arguments, column)
        for check in checks:
            _apply_severity(check, severity, tolerances)
            check.params |= {"where": where} if where else {}
            if where and check.rule == "anomaly":
                check.params["baselineWhere"] = where
            if not where and check.params.get("againstWhere") == "1 = 1":
                del check.params["againstWhere"]
            check.extra = {"description": str(description)} if description else {}
            registry.build(check.rule, check.params, check.column)
            if any(_SQL_SIGN.search(name) for name in _column_names(check)):
                raise ValueError("It is on a SQL expression, where a column is needed.")
        return checks

    def _table(self, reference: str) -> str:
        call = _REFERENCE.fullmatch(reference.strip())
        names = _POSITIONAL.findall(call[1]) if call else []
        if not names:
            if "(" in reference:
                raise ValueError("Only dbt can tell which table it refers to.")
            return reference
        name, version = ".".join(names), _VERSION.search(reference)
        table = self._tables.get(f"{name}.v{version[1]}" if version else name, self._tables.get(name, names[-1]))
        if table is None:
            raise ValueError(f"It refers to {name}, which is ephemeral and has no table.")
        return table


def _name_and_arguments(test: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(test, str):
        return test, {}
    if not isinstance(test, dict) or not (len(test) == 1 or "test_name" in test):
        raise ValueError("It is not a test's name with its arguments under it; check the indentation.")
    name, body = (test["test_name"], test) if "test_name" in test else next(iter(test.items()))
    given = {str(key): value for key, value in _mapping(body).items() if key != "test_name"}
    nested = _mapping(given.pop("arguments", None)) | _mapping(given.pop("config", None))
    return str(name), given | {str(key): value for key, value in nested.items()}


def _mapping(value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict | None):
        raise ValueError("Its arguments are not `name: value` pairs.")
    return value or {}


def _without_jinja(key: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_without_jinja(key, item) for item in value]
    if isinstance(value, str) and has_jinja(value):
        if (filled := known(value)) is None:
            raise ValueError(f"Its {key} is Jinja, which only dbt can work out.")
        return filled
    return value


def _mapped(mapper: Callable[..., Checks], arguments: dict[str, Any], column: str | None) -> Checks:
    parameters = inspect.signature(mapper).parameters
    if column and "column_name" in parameters:
        arguments = {"column_name": column} | arguments
    if unknown := [name for name in arguments if name not in parameters]:
        raise ValueError(f"Its argument {unknown[0]} has no equivalent in dq.")
    if missing := [name for name, one in parameters.items() if one.default is one.empty and name not in arguments]:
        raise ValueError(f"It lacks the argument {missing[0]}.")
    for name, value in arguments.items():
        if isinstance(value, dict) or (name != "group_by" and isinstance(value, list) != (name in _LISTS)):
            raise ValueError(f"Its {name} must be {'a list' if name in _LISTS else 'a single value'}.")
    return mapper(**arguments)


def _severity_and_tolerances(severity: Any, warn_if: Any, error_if: Any) -> tuple[Severity, dict[str, int]]:
    """dbt tries `error_if` and then `warn_if`, each `!= 0` by default; at severity `warn`, only the latter."""
    word = str(severity or "error").lower()
    if word not in ("warn", "error"):
        raise ValueError(f"Its severity is {word!r}, not warn or error.")
    warn_over = _threshold(warn_if)
    if word == "warn":
        return "warning", {"warnIfGreaterThan": warn_over} if warn_over else {}
    fail_over = _threshold(error_if)
    return "blocking", {"warnIfGreaterThan": warn_over, "failIfGreaterThan": fail_over} if fail_over else {}


def _threshold(condition: Any) -> int:
    """The maximum number of bad rows that the condition allows."""
    match = _THRESHOLD.fullmatch(str(condition or "!=0").replace(" ", ""))
    max_bad_rows = int(match[2] or 0) - (match[1] == ">=") if match else -1
    if max_bad_rows < 0:
        raise ValueError(f"Its threshold {condition!r} is not an upper limit on bad rows.")
    return max_bad_rows


def _apply_severity(check: DraftCheck, severity: Severity, tolerances: Mapping[str, int]) -> None:
    check.severity = severity
    if tolerances and "failIfPercentGreaterThan" in check.params:
        raise ValueError("Its thresholds count groups, not rows.")
    # A tolerance decides the status by itself, whatever the severity.
    if severity == "warning" and "failIfPercentGreaterThan" in check.params:
        check.params["warnIfPercentGreaterThan"] = check.params.pop("failIfPercentGreaterThan")
    check.params |= tolerances


def _column_names(check: DraftCheck) -> Iterator[str]:
    for value in (check.column, *map(check.params.get, ("refColumn", "columns", "refColumns", "groupBy"))):
        yield from map(str, value if isinstance(value, list) else [value or ""])
