"""One entry of a `quality` list: a dq rule, an ODCS library or SQL rule, or a rule for another engine."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from sqlglot import exp

from dq.contracts.model import Check, Property
from dq.contracts.parse.checks import broken_check, lenient_check, strict_check
from dq.contracts.parse.keys import RULE_DESCRIPTION
from dq.contracts.parse.notes import Entry, Reading, check_name
from dq.core.errors import nearest, suggest
from dq.core.names import TableName
from dq.rules import registry
from dq.rules.base import Rule
from dq.rules.builtin import query
from dq.rules.odcs.duplicate_values import DuplicateValues
from dq.rules.odcs.invalid_values import InvalidValues
from dq.rules.odcs.missing_values import MissingValues
from dq.rules.odcs.null_values import NullValues
from dq.rules.subject import SCHEMA_MARKER
from dq.sql import build, guard, query_shape
from dq.sql.columns import physical_name
from dq.sql.errors import UnreadableSql, UnsafeSql

ENGINES = ("airflow-dq", "airflow_dq")
METRICS: dict[str, type[Rule]] = {
    **{rule.rule_name: rule for rule in (NullValues, MissingValues, InvalidValues, DuplicateValues)},
    "duplicateCount": DuplicateValues,
    "validValues": InvalidValues,
}
_TYPES = ("library", "sql", "custom", "text")
_KEYS = ("rule", "metric", "type", "property", "column", "params", "arguments", "severity", "engine", "query")
_OPERATOR = re.compile(r"must(Not)?Be.*")
_TEXT_OR_PLACEHOLDER = re.compile(rf"""'[^']*'|(?P<quote>"?){query.PLACEHOLDER.pattern}(?P=quote)""")
_MAX_WORDING = 300
# `{object}` is filled in with its schema already.
_SCHEMA_OF_OBJECT = re.compile(r'"?\$?\{schema\}"?\.(?="?\$?\{(?:object|model|table)\})')


def read_rule(
    reading: Reading, entry: Entry, dataset: str, column: str | None, declared: Iterable[Property], *, top_level: bool
) -> Check | None:
    column = reading.text(entry, "property", "column") or column
    return _RuleEntry(reading, entry, dataset, column, declared, top_level).read()


@dataclass
class _RuleEntry:
    reading: Reading
    entry: Entry
    dataset: str
    column: str | None
    declared: Iterable[Property]
    top_level: bool

    def read(self) -> Check | None:
        kind = (self.reading.text(self.entry, "type") or "").lower()
        engine = self.reading.text(self.entry, "engine")
        rule = self.reading.text(self.entry, "metric", "rule")
        if engine and engine.lower() in ENGINES:
            return self._custom()
        if kind == "text":
            return self._skip("text", f"It is prose, which no engine can run.{self._wording()}")
        if engine or kind == "custom":
            return self._skip(engine or "custom", f"It is a rule for another engine ({engine or 'none is named'}).")
        if kind == "sql" or (not kind and not rule and "query" in self.entry):
            return self._sql()
        if kind not in ("", "library"):
            return self._unknown(kind, f"There is no rule type {kind!r}. {suggest(kind, _TYPES)}")
        if not rule and RULE_DESCRIPTION.issuperset(self.entry):
            return self._skip("text", "It has a description, but nothing to run.")
        if not rule:
            return self._unknown("rule", "This entry names no rule. Add `rule: <name>`, or ODCS's `metric`.")
        if self.top_level and not kind and "rule" in self.entry and rule not in METRICS:
            return self._dq_rule(rule, self.entry)
        return self._library(rule)

    def _custom(self) -> Check | None:
        body = self.reading.mapping(self.entry, "implementation") or self.entry
        self.column = self.reading.text(body, "property", "column") or self.column
        if body is not self.entry:
            beside = {*RULE_DESCRIPTION, "type", "engine", "severity", "property", "column"}
            self.reading.note_unread(self.entry, beside, check_name(self.dataset, self.column))
        if rule := self.reading.text(body, "rule"):
            return self._dq_rule(rule, body, default_severity="warning")
        self.reading.refuse("A rule for airflow-dq needs `implementation: {rule: <name>}`.", self.entry)
        return None

    def _dq_rule(self, rule: str, body: Entry, **fields: Any) -> Check | None:
        severity = self.reading.severity(body, ours=True) or self.reading.severity(self.entry, ours=True)
        params = self._params(body, registry.find(rule))
        if "severity" in params:
            severity = self.reading.severity({"severity": params.pop("severity")}, ours=True)
        if rule == "query" and "query" in body:
            params.setdefault("query", body["query"])
        try:
            return strict_check(
                self.dataset, rule, params, self.column, stated_severity=severity, entry=self.entry, **fields
            )
        except registry.BadRule as error:
            nested = self.reading.mapping(body, "params")
            block = nested if error.parameter in nested else body
            self.reading.refuse(str(error), block, error.parameter or "rule")
            return None

    def _library(self, name: str) -> Check:
        rule = METRICS.get(name) or registry.find(name)
        if rule is None:
            choices = suggest(name, [*METRICS, *registry.rules()])
            unknown = f"dq does not know the library rule {name!r}. {choices}"
            return self._broken(name, registry.why_not_loaded(name) or unknown)
        params = self._params(self.entry, rule)
        return self._lenient(rule, params, standard=name in METRICS)

    def _sql(self) -> Check | None:
        text = self.reading.text(self.entry, "query")
        if not text:
            return self._unknown("query", "A rule of type sql needs a `query`.")
        try:
            tree = guard.parse_any(query.parseable(text))
        except UnsafeSql as error:
            self.reading.refuse(str(error), self.entry, "query")
            return None
        except UnreadableSql as error:
            return self._unknown("query", str(error))
        params = self._params(self.entry, query.Query)
        params |= {"name": name} if (name := self.reading.text(self.entry, "name")) else {}
        # The unit only says what the query's number means.
        params.pop("unit", None)
        for key in filter(_OPERATOR.fullmatch, params):
            params[key] = {"true": "1", "false": "0"}.get(str(params[key]).lower(), params[key])
        if guard.is_query(tree):
            rule, params = "query", {"returns": _returned_by(tree, params), **params, "query": text}
        else:
            params = {key: value for key, value in params.items() if (key, value) != ("mustBe", "0")}
            rule, params = "expression", params | {"expression": self._filled(text)}
        return self._lenient(rule, params, standard=rule == "query")

    def _filled(self, condition: str) -> str:
        column = physical_name(self.column or "", {each.name: each.column for each in self.declared})

        def written(match: re.Match[str]) -> str:
            if match[0].startswith("'") or not (match["object"] or match["schema"] or column):
                return match[0]
            if match["schema"]:
                return SCHEMA_MARKER
            parts = TableName.parse(self.dataset).parts if match["object"] else [column]
            return ".".join(exp.to_identifier(part, quoted=bool(match["quote"]) or None).sql() for part in parts)

        return _TEXT_OR_PLACEHOLDER.sub(written, _SCHEMA_OF_OBJECT.sub("", condition))

    def _params(self, body: Entry, rule: type[Rule] | None) -> dict[str, Any]:
        """Those under `params` or `arguments`, and those beside the rule's name, where ODCS puts its operators."""
        known = set(registry.parameters(rule)) if rule else set()
        params = {**self.reading.mapping(body, "arguments"), **self.reading.mapping(body, "params")}
        for key, value in body.items():
            if key in RULE_DESCRIPTION or key in _KEYS or value is None:
                continue
            # A likely typo is passed on to be refused, since ignoring it would lose a bound or a filter.
            if key in known or key == "unit" or _OPERATOR.fullmatch(key) or nearest(key, known, cutoff=0.8):
                params.setdefault(key, value)
        self.reading.refuse_typos(body, _KEYS, {*RULE_DESCRIPTION, *params})
        read = {*_KEYS, *RULE_DESCRIPTION, *params} - (set() if rule is query.Query else {"query"})
        self.reading.note_unread(body, read | known, check_name(self.dataset, self.column))
        return params

    def _lenient(self, rule: str | type[Rule], params: dict[str, Any], *, standard: bool) -> Check:
        if self.top_level and not self.reading.standard:
            try:
                registry.build(rule, params, self.column)
            except registry.BadRule as error:
                self.reading.refuse(str(error), self.entry, error.parameter)
        origin = "standard" if standard else "rule"
        return lenient_check(self.dataset, rule, params, self.column, origin=origin, **self._fields())

    def _unknown(self, rule_name: str, problem: str) -> Check:
        if self.top_level:
            self.reading.refuse(problem, self.entry)
        return self._broken(rule_name, problem)

    def _broken(self, rule_name: str, problem: str) -> Check:
        return broken_check(self.dataset, rule_name, problem, self.column, origin="standard", **self._fields())

    def _fields(self) -> dict[str, Any]:
        ours = self.top_level and not self.reading.standard
        return {"stated_severity": self.reading.severity(self.entry, ours=ours), "entry": self.entry}

    def _wording(self) -> str:
        """Without it, one piece of prose cannot be told from the next."""
        text = self.entry.get("description")
        return f" It says: {shorten(text, _MAX_WORDING, placeholder=' …')}" if isinstance(text, str) and text else ""

    def _skip(self, kind: str, reason: str) -> Check | None:
        label = self.entry.get("name") if isinstance(self.entry.get("name"), str) else None
        self.reading.skip(check_name(self.dataset, label or self.column, kind), reason)
        return None


def _returned_by(tree: build.Sql, params: Entry) -> str:
    """ODCS's queries give one value. Rows are counted only where that cannot pass for a figure within its bounds."""
    operators = {key: value for key, value in params.items() if _OPERATOR.fullmatch(key)}
    wants_no_rows = not operators or (operators == {"mustBe": "0"} and not query_shape.has_one_column(tree))
    return "rows" if wants_no_rows and not query_shape.has_one_row(tree) else "value"
