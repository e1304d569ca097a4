"""Which values Soda counts as missing or invalid: each test as a rule of dq's, and as SQL for when they must add up."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from dq.contracts.importers.imported import mapping, scalar, sequence
from dq.contracts.importers.soda.check import SodaCheck
from dq.contracts.parse import yaml_text
from dq.contracts.parse.sql_variables import text_literal
from dq.rules.params import to_number

_TYPE_FORMATS = {"email": "email", "uuid": "uuid", "ip address": "ipv4", "ipv4 address": "ipv4"}
_SIGNS = {"": "[-+]?", "positive ": "[+]?", "negative ": "-"}
_NUMBERS = {
    "integer": "[0-9]+",
    "decimal": "([0-9]+([.,][0-9]+)?|[.,][0-9]+)",
    "decimal point": "([0-9]+([.][0-9]+)?|[.][0-9]+)",
    "decimal comma": "([0-9]+(,[0-9]+)?|,[0-9]+)",
}
_NUMBER_FORMATS = {word + kind: f"^ *{sign} *{n} *$" for word, sign in _SIGNS.items() for kind, n in _NUMBERS.items()}


class BadValues(NamedTuple):
    rule: str
    params: dict[str, Any]
    sql: str | None
    """TRUE for a bad value; None if only the rule can tell."""


def by_sql(condition: str) -> BadValues:
    return BadValues("expression", {"expression": condition}, condition)


def missing(check: SodaCheck) -> list[BadValues]:
    """Those that count as missing beside NULL."""
    column = check.column.sql()
    found = [by_sql(_matches(column, regex)) for regex in _regexes(check, "missing")]
    if values := _values(check, "missing_values"):
        found.append(BadValues("missingValues", {"missingValues": values}, f"{column} IN ({_literals(values)})"))
    return found


def invalid(check: SodaCheck) -> Iterator[BadValues]:
    column, settings = check.column.sql(), check.settings
    if values := _values(check, "valid_values"):
        yield BadValues("acceptedValues", {"allowedValues": values}, f"{column} NOT IN ({_literals(values)})")
    if values := _values(check, "invalid_values"):
        yield by_sql(f"{column} IN ({_literals(values)})")
    if isinstance(format := settings.get("valid_format"), str) and format in _TYPE_FORMATS:
        check.differences.append(f"dq has its own test for the format {settings.pop('valid_format')}.")
        yield BadValues("type", {"logicalType": "string", "format": _TYPE_FORMATS[format]}, None)
    for regex in _regexes(check, "valid"):
        yield BadValues("pattern", {"pattern": regex}, f"NOT {_matches(column, regex)}")
    yield from (by_sql(_matches(column, regex)) for regex in _regexes(check, "invalid"))
    bounds = settings.pop("valid_min", None), settings.pop("valid_max", None)
    yield from _within("valueRange", ("mustBeGreaterOrEqualTo", "mustBeLessOrEqualTo"), column, *bounds)
    lengths = settings.pop("valid_min_length", None), settings.pop("valid_max_length", None)
    for ends in (lengths, (settings.pop("valid_length", None),) * 2):
        yield from _within("length", ("minLength", "maxLength"), f"LENGTH({column})", *ends)
    for key in settings.keys() & {"valid_reference_data", "valid_values_reference_data"}:
        other = mapping(settings.pop(key), key)
        table, theirs = table_of(scalar(other.get("dataset"), "dataset")), scalar(other.get("column"), "column")
        yield BadValues("referentialIntegrity", {"refDataset": table, "refColumn": theirs}, None)


def table_of(dataset: str) -> str:
    """Soda 4 names a table `source/database/schema/table`. The connection stands for the first two."""
    parts = dataset.split("/")
    return ".".join(parts[1:][-2:] or parts)


def _within(rule: str, keys: tuple[str, str], value: str, low: Any, high: Any) -> Iterator[BadValues]:
    stated = [(key, sign, end) for key, sign, end in zip(keys, "<>", (low, high), strict=True) if end is not None]
    if stated:
        outside = " OR ".join(f"{value} {sign} {_literals([end])}" for _, sign, end in stated)
        yield BadValues(rule, {key: end for key, _, end in stated}, outside)


def _values(check: SodaCheck, key: str) -> list[Any]:
    if check.settings.get(key) == []:
        raise ValueError(f"Its {key} is empty.")
    return [value for value in sequence(check.settings.pop(key, None), key) if value is not None]


def _regexes(check: SodaCheck, kind: str) -> Iterator[str]:
    for key in (f"{kind}_regex", f"{kind}_regex_sql", f"{kind}_sql_regex"):
        if key in check.settings:
            yield scalar(check.settings.pop(key), key)
    format = check.settings.pop(f"{kind}_format", None)
    if isinstance(format, dict):
        yield scalar(format.get("regex"), "regex")
    elif isinstance(format, str) and format in _NUMBER_FORMATS:
        check.differences.append(f"dq has its own test for the format {format}.")
        yield _NUMBER_FORMATS[format]
    elif format is not None:
        raise ValueError(f"dq has no test for the {kind} format {str(format)!r}. State it as a regex.")


def _matches(column: str, regex: str) -> str:
    return f"REGEXP_LIKE({column}, {text_literal(regex)})"


def _literals(values: list[Any]) -> str:
    def literal(value: Any) -> str:
        if isinstance(value, dict | list):
            raise ValueError("Each of its values must be a single one.")
        meaning = yaml_text.resolved(value, lossless=False)
        if isinstance(meaning, bool):
            return str(meaning).upper()
        return text_literal(value) if isinstance(meaning, str) else f"{to_number(value):f}"

    return ", ".join(map(literal, values))
