"""A SodaCL file: its `checks for` sections, with their filters and column configurations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from sqlglot import exp

from dq.contracts.importers.imported import Remarks, mapping, scalar, sequence
from dq.contracts.importers.soda import thresholds
from dq.contracts.importers.soda.check import SodaCheck
from dq.contracts.importers.soda.rules import both
from dq.contracts.importers.soda.table import SodaTable, filled
from dq.contracts.importers.soda.thresholds import NONE_ALLOWED, Threshold
from dq.contracts.parse.notes import Entry
from dq.core.names import TableName
from dq.core.report import Severity

SECTION = re.compile(r"(checks for|filter|configurations for|for each (?:dataset|table)) (.+?)(?: ?\[(.+)\])?")

_METRIC = re.compile(r"(\w+) ?(?:\((.*)\)(?= ?(?:$|[<>=!]|between|not )))? ?((?:[<>=!]|between |not ).*)?")
_FRESHNESS_USING = re.compile(r"freshness using (\S+)(?: with NOW)?")
_REFERENCE = re.compile(r"values in \(?([^()]+?)\)? must (not )?exist in (\S+?) ?[ (]([^()]+)\)?")
_SAME_AS = re.compile(r"row_count same as (\S+)(?: \[(.+)\])?")
_COLUMN = re.compile(r' ?(?:"([^"]+)"|`([^`]+)`|([\w$-]+)) ?')
_ALERTS: dict[str, Severity] = {"fail": "blocking", "warn": "warning"}


@dataclass
class SodaCl:
    variables: Mapping[str, str]
    remarks: Remarks
    """On what belongs to no one table."""
    tables: dict[str, SodaTable] = field(default_factory=dict)
    _filters: dict[tuple[str, str], Any] = field(default_factory=dict)
    _column_settings: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)

    def read(self, document: Entry) -> list[SodaTable]:
        # Checks may come before the filters and configurations that they use.
        for header in sorted(document, key=lambda header: header.startswith(("checks", "for each"))):
            with self.remarks.skipping("the file", header):
                if header != "variables":
                    self._section(" ".join(filled(header, self.variables).split()), document[header])
        return list(self.tables.values())

    def _section(self, header: str, body: Any) -> None:
        if not (found := SECTION.fullmatch(header)):
            raise ValueError("Only checks that name their dataset are imported.")
        kind, name, filter = found[1], str(TableName.parse(found[2])), found[3]
        if kind == "filter":
            self._filters[name.casefold(), filter] = mapping(body, "filter").get("where")
        elif kind == "configurations for":
            for key, value in mapping(body, "configurations").items():
                setting, _, column = key.partition(" for ")
                if column:
                    of_column = self._column_settings.setdefault((name.casefold(), column.strip('"').casefold()), {})
                    of_column[setting.replace(" ", "_")] = value
        elif kind == "checks for":
            self._checks(name, filter, body, self.variables)
        else:
            loop = mapping(body, "section")
            for each in self._named(sequence(loop.get("datasets") or loop.get("tables"), "datasets"), header):
                self._checks(each, None, loop.get("checks"), {**self.variables, name: each})

    def _named(self, patterns: list[Any], header: str) -> Iterator[str]:
        stated = [scalar(each, "dataset").replace("%", "*") for each in filled(patterns, self.variables)]
        excluded = [each.removeprefix("exclude ").lower() for each in stated if each.startswith("exclude ")]
        for name in (each.removeprefix("include ") for each in stated if not each.startswith("exclude ")):
            if "*" in name:
                reason = "Only the warehouse knows which tables match. Put the checks in a base that they extend."
                self.remarks.skip(name, header, reason)
            elif not any(fnmatchcase(name.lower(), pattern) for pattern in excluded):
                yield name

    def _checks(self, name: str, filter: str | None, checks: Any, variables: Mapping[str, str]) -> None:
        table = self.tables.setdefault(name.casefold(), SodaTable(name))
        for written in sequence(checks, "checks"):
            if isinstance(written, dict) and list(written) == ["schema"]:
                with table.remarks.skipping(name, written):
                    _read_schema(table, mapping(filled(written["schema"], variables), "settings"))
            else:
                table.add_check(written, partial(self._check, name, filter, written, variables))

    def _where(self, table: str, filter: str | None) -> Any:
        if filter and not self._filters.get((table.casefold(), filter)):
            raise ValueError(f"The file has no `filter {table} [{filter}]`.")
        return filled(self._filters[table.casefold(), filter], self.variables) if filter else None

    def _check(self, table: str, filter: str | None, written: Any, variables: Mapping[str, str]) -> SodaCheck:
        written = filled(written, variables)
        if isinstance(written, dict) and len(written) != 1:
            raise ValueError("Its settings must be indented under it.")
        line, body = next(iter(written.items())) if isinstance(written, dict) else (scalar(written, "text"), None)
        line = _FRESHNESS_USING.sub(r"freshness(\1)", " ".join(line.split()))
        settings = {key.replace(" ", "_"): value for key, value in mapping(body, "settings").items()}
        where = both(self._where(table, filter), settings.pop("filter", None))
        if found := _REFERENCE.fullmatch(line):
            settings |= {"table": found[3], "columns": _columns(found[4]), "must_not_exist": bool(found[2])}
            return SodaCheck("values in", _columns(found[1]), [Threshold(NONE_ALLOWED)], settings, where=where)
        if found := _SAME_AS.fullmatch(line):
            other = str(TableName.parse(found[1]))
            settings |= {"table": other, "where": self._where(other, found[2])}
            return SodaCheck("same as", [], [Threshold(NONE_ALLOWED)], settings, where=where)
        check = _metric_check(line, settings, where)
        if len(check.columns) == 1 and check.metric not in ("duplicate", "freshness"):
            stated = filled(self._column_settings.get((table.casefold(), check.column.name.casefold()), {}), variables)
            applying = {k: v for k, v in stated.items() if check.metric != "missing" or k.startswith("missing")}
            check.settings = applying | check.settings
        return check


def _metric_check(line: str, settings: dict[str, Any], where: str | None) -> SodaCheck:
    if not (found := _METRIC.fullmatch("failed_rows" if line == "failed rows" else line)):
        raise ValueError("No rule matches this check.")
    name, arguments, comparison = found.groups()
    read = partial(thresholds.from_words, is_age=name == "freshness")
    stated = [Threshold(read(comparison, is_alert=False))] if comparison else []
    for level in [level for level in _ALERTS if level in settings]:
        alert = scalar(settings.pop(level), level).strip().removeprefix("when")
        stated.append(Threshold(read(alert, is_alert=True), _ALERTS[level]))
    prefix = "fail" if name == "failed_rows" else name
    keys = {f"{prefix}_condition": "expression", f"{prefix}_expression": "expression", f"{prefix}_query": "query"}
    if name == "failed_rows" or keys.keys() & settings.keys():
        # `column` only says where Soda shows the result.
        own = {"name": None if name == "failed_rows" else name} | {keys.get(k, k): v for k, v in settings.items()}
        own.pop("column", None)
        if name == "failed_rows":
            return SodaCheck(name, [], stated or [Threshold(NONE_ALLOWED)], own, where=where)
        return SodaCheck("metric", [], stated, own, where=where)
    metric = name if name == "row_count" else name.removesuffix("_count").removesuffix("_percent")
    return SodaCheck(metric, _columns(arguments), stated, settings, name.endswith("_percent"), where)


def _columns(text: str | None) -> list[exp.Identifier]:
    found = [_COLUMN.fullmatch(name) for name in (text.split(",") if text else ())]
    if None in found:
        raise ValueError("It is on a SQL expression, where a column is needed.")
    return [exp.to_identifier(each[each.lastindex or 0], quoted=each[3] is None or None) for each in found if each]


def _read_schema(table: SodaTable, settings: dict[str, Any]) -> None:
    if "schema_name" in settings:
        raise ValueError("Its setting schema_name has no equivalent in dq.")
    for level in _ALERTS:
        for test, value in mapping(settings.get(level), level).items():
            with table.remarks.skipping(table.name, {"schema": {level: {test: value}}}):
                if level == "fail" and test == "when required column missing":
                    types = dict.fromkeys(scalar(name, "column") for name in sequence(value, "columns"))
                elif level == "fail" and test == "when wrong column type":
                    types = {name: scalar(kind, "type") for name, kind in mapping(value, "types").items()}
                else:
                    raise ValueError("dq's schema check fails on a missing column or another type, and does no more.")
                for name, data_type in types.items():
                    table.declare(str(name), data_type)
                    table.must_exist.append(str(name))
