"""Reading staged values as the types that are declared for them, by a contract or in `Table.columns`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from dq.backends.base.writer import ColumnSpec
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Computed, Kind, Relation
from dq.sql.logical_types import TRUE_WORDS, DeclaredType, in_family, misfit
from dq.sql.shape import Shape
from dq.writes.stage import Stage
from dq.writes.types import cells
from dq.writes.types.round_trip import Conversion, RoundTrip

_TYPES: dict[str, tuple[tuple[str, Kind], ...]] = {
    "integer": (("BIGINT", "integer"), ("DECIMAL(38, 0)", "decimal")),
    "number": (("DOUBLE", "float"), ("DECIMAL(38, 18)", "decimal"), ("DECIMAL(38, 0)", "decimal")),
    "boolean": (("BOOLEAN", "boolean"),),
    "date": (("DATE", "date"), ("TIMESTAMP", "timestamp")),
    "timestamp": (("TIMESTAMP", "timestamp"),),
    "time": (("TIME", "time"),),
}
"""For each logical type, the types that text may become, as DuckDB writes them. The first that fits is taken."""
_ENDS_WITH_ZONE = r":[0-9][0-9](?:\.[0-9]+)?(?:Z|[-+][0-9:]+) *$"


def with_declared_types(stage: Stage, table: Relation, shape: Shape, *, may_retype: bool) -> Relation:
    """Text becomes its declared type. So do floats among which a fraction will be held, and so has no say."""
    changed = {}
    for column in table.columns:
        declared = shape.type_of(column.name)
        is_read = column.kind == "text" or (declared == "integer" and column.kind in ("float", "decimal"))
        stored = stage.target.find(column.name) if stage.target else None
        if not (declared and declared in _TYPES and is_read):
            continue
        if stored and not in_family(stored, declared):
            if not may_retype:
                continue
            stored = None
        if conversion := _Reading(stage, table, column, declared, shape).conversion(stored, may_retype):
            changed[column.name] = conversion
    return cells.converted(stage, table, changed)


def with_given_types(stage: Stage, given: Sequence[ColumnSpec]) -> None:
    """Make the filled table's rows a table that has these columns first."""
    if not given:
        return
    table, loader = stage.described(stage.name), stage.loader
    # Only the catalog knows what the engine makes of a type's name.
    loader.create(blank := stage.new_name(), given)
    conversions = {}
    for like in stage.described(blank).columns:
        if column := table.find(like.name):
            conversions[like.name] = cells.convert(stage, table, column, like, rounds=like.kind == "float")[0]
    taken = [*(conversion.column for conversion in conversions.values()), *table.raw_columns]
    others = [column for column in table.columns if column not in taken]
    values = cells.converted_values(stage, table, conversions | {c.name: Conversion(c, c.sql) for c in others})
    rows = build.select([build.named(value, name) for name, value in values.items()], build.table(table.name))
    if raw := list(values)[len(conversions) + len(others) :]:
        scratch = stage.scratch(rows)
        if not stage.checked:
            cells.refuse_raw_cells(stage, scratch)
        others += [column for column in scratch.columns if column.name in raw]
        rows = build.select(map(build.column, values), build.table(scratch.name))
    name = stage.new_name() if others else blank
    if others:
        loader.create(name, [*given, *(ColumnSpec(column.name, column.type) for column in others)])
    stage.writer.insert(name, list(values), rows)
    stage.name, stage.filled = name, stage.described(name)


class _Reading:
    def __init__(self, stage: Stage, table: Relation, column: Column, declared: DeclaredType, shape: Shape) -> None:
        self._stage, self._table, self._column, self._declared, self._shape = stage, table, column, declared, shape
        self._dialect = stage.session.dialect
        self._is_bad = misfit(column, declared, declared.logical_format, self._dialect)
        self._text = exp.Trim(this=self._dialect.text(column))
        self._value: Sql = self._text if column.kind == "text" else column.sql
        if (date_format := declared.date_format) and self._is_bad:
            self._value = date_format.as_iso(self._text, self._dialect)
            if shape.from_quarantine and (is_not_iso := misfit(column, declared, None, self._dialect)):
                self._value = build.when(is_not_iso, self._value, self._text)
                self._is_bad = build.all_of([self._is_bad, is_not_iso])
        elif declared == "boolean":
            is_true = build.one_of(exp.Lower(this=self._text), list(map(build.text, TRUE_WORDS)))
            self._value = build.when(is_true, build.text("true"), build.text("false"))

    def conversion(self, stored: Column | None, may_retype: bool) -> Conversion | None:
        """None if the column is best left as it is."""
        if self._is_bad is None:
            return None
        bad = self._stage.writer.count(build.table(self._table.name), self._is_bad)
        is_enforced = self._shape.enforces_type_of(self._column.name)
        if (bad and not is_enforced) or (not bad and self._column.kind != "text"):
            return None
        tried = []
        for like in [stored] if stored and not may_retype else self._types(stored):
            tried.append(self._to(like, self._is_bad, rounds=bool(stored) and not may_retype))
            if tried[-1][1] == bad:
                return tried[-1][0]
        return min(tried, key=lambda each: each[1])[0] if is_enforced else None

    def _to(self, like: Column, is_bad: Sql, *, rounds: bool) -> tuple[Conversion, int]:
        rule = RoundTrip(self._stage.writer, rounds, is_declared=True)
        read = rule.of(Computed.of(self._column, self._value), like)
        is_good = build.when(build.negated(is_bad), build.when(read.survives, build.number(1)))
        conversion = Conversion(self._column, read.value, exp.EQ(this=is_good, expression=build.number(1)))
        return cells.tested(self._stage, self._table, like, conversion)

    def _types(self, stored: Column | None) -> Iterator[Column]:
        if stored:
            yield stored
        for type, kind in (("TIMESTAMPTZ", "timestamptz"),) if self._has_zones() else _TYPES[self._declared]:
            like = replace(self._column, type=type, kind=kind)
            yield self._dialect.column(like.name, self._dialect.render(self._stage.session.loader.type_of(like)))

    def _has_zones(self) -> bool:
        if self._declared not in ("date", "timestamp") or self._is_bad is None:
            return False
        if date_format := self._declared.date_format:
            return date_format.has_zone
        has_zone = build.all_of([build.negated(self._is_bad), self._dialect.matches(self._text, _ENDS_WITH_ZONE)])
        return bool(self._stage.writer.count(build.table(self._table.name), has_zone))
