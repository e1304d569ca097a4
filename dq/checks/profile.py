"""Profiling a table's columns, in at most two passes over it. JSON adds one, and each list two.

Counting distinct values is the expensive part, so in a huge table it is done on the first rows only. What they suggest
is then verified in one pass over the whole table. Sampling can miss a suggestion, but never makes a wrong one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.profile_fields import fields_inside
from dq.rules import literals
from dq.rules.elements import has_other_than, joined_elements
from dq.sql import build, paths
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS, Column, Relation
from dq.sql.dialect import Dialect
from dq.sql.fields import TableField

SAMPLE_ROWS = 1_000_000

_MAX_VALUES = 10
_MAX_VALUE_LENGTH = 100
_COMPARABLE = NUMBERS | MOMENTS | {"text", "boolean", "time"}
_ROWS = ("", "rows")
# Trino allows 64 columns in GROUPING SETS, the lowest limit among the engines that have them.
_MAX_GROUPINGS = 60

Statistics = dict[tuple[str, str], Any]
"""By column and the statistic's name."""


@dataclass(frozen=True)
class ColumnProfile:
    """Each statistic is of the whole table, and None where it was not measured."""

    column: Column
    nulls: int
    filled: int
    distinct: int | None
    minimum: Any
    maximum: Any
    values: list[str] | None
    rarest: int = 0
    """How often the rarest of `values` occurs; in a huge table, among its first rows."""


@dataclass(frozen=True)
class TableProfile:
    rows: int
    sampled: bool
    columns: list[ColumnProfile]
    fields: list[ColumnProfile]
    """Those inside the columns. For one in a list, the statistics are of its elements, and without `distinct`."""


def profile_table(session: Session, table: Relation, sensitive: Collection[str] = ()) -> TableProfile:
    """No value of a `sensitive` column is read."""
    whole = build.table(table.name)
    shown = [column for column in table.columns if column.name.casefold() not in sensitive]
    inside = _always_readable(session, table, fields_inside(session, table, shown))
    single = [field for field in inside if not field.lists]
    found = _profile(session, whole, table.columns, shown, single)
    by_list: dict[str, list[TableField]] = {}
    for field in inside:
        if field.lists:
            by_list.setdefault(field.lists[-1].name, []).append(field)
    in_lists = [each for fields in by_list.values() for each in _of_elements(session, whole, fields)]
    return replace(found, fields=[*found.fields, *in_lists])


def _always_readable(session: Session, table: Relation, fields: Sequence[TableField]) -> list[TableField]:
    """Without those whose path meets a JSON value of another kind in some row, since no check on them would pass."""
    dialect, columns = session.dialect, {column.name: column for column in table.columns}
    through = {f.name: list(paths.json_containers(columns[f.path.column], f.path.steps, dialect)) for f in fields}
    containers = {(each.name, kind): (each, kind) for found in through.values() for each, kind in found}
    counts: dict[tuple[str, str], Sql] = {
        key: dialect.count_if(has_other_than(kind, each, dialect)) for key, (each, kind) in containers.items()
    }
    others = _measured(session, build.table(table.name), counts)
    return [field for field in fields if not any(others[each.name, kind] for each, kind in through[field.name])]


def _of_elements(session: Session, whole: Sql, fields: Sequence[TableField]) -> list[ColumnProfile]:
    """For fields of one list. They are profiled as the columns of a table that has a row for each element."""
    columns = [replace(field, name=f"dq_field_{number}") for number, field in enumerate(fields)]
    values = [build.named(field.sql, column.name) for field, column in zip(fields, columns, strict=True)]
    elements = build.select(values, whole, joins=joined_elements(fields, session.dialect))
    found = _profile(session, build.derived(elements, "dq_elements"), [], [], columns).fields
    return [replace(each, column=field, distinct=None) for each, field in zip(found, fields, strict=True)]


def _profile(
    session: Session, whole: Sql, own: Sequence[Column], unmasked: Sequence[Column], fields: Sequence[TableField]
) -> TableProfile:
    dialect, every, shown = session.dialect, [*own, *fields], [*unmasked, *fields]
    head = build.derived(build.select([exp.Star()], whole, limit=SAMPLE_ROWS + 1), "dq_head")
    streamed = dict(_streamed(every, shown, dialect))
    distinct = {(c.name, "distinct"): _distinct(c, dialect) for c in every if _is_comparable(c)}
    statistics = _measured(session, head, streamed | distinct)
    few = [c for c in shown if c.kind == "text" and 0 < statistics[c.name, "distinct"] <= _MAX_VALUES]
    values = _values(session, head, few)
    if sampled := statistics[_ROWS] > SAMPLE_ROWS:
        keys = [c for c in own if statistics.get((c.name, "distinct")) == statistics[_ROWS]]
        # One candidate is tried, since each makes the engine keep a whole column in memory.
        key = [(c.name, "distinct") for c in keys if c.kind in ("integer", "text", "other")][:1]
        unlisted = {
            (c.name, "unlisted"): dialect.count_if(build.negated(literals.among(c, values[c.name], dialect)))
            for c in few
            if c.name in values
        }
        statistics = _measured(session, whole, streamed | unlisted | {name: distinct[name] for name in key})
        values = {name: listed for name, listed in values.items() if not statistics[name, "unlisted"]}
    columns = [
        ColumnProfile(
            column,
            nulls=int(statistics[_ROWS] - statistics[column.name, "filled"]),
            filled=int(statistics[column.name, "filled"]),
            distinct=statistics.get((column.name, "distinct")),
            minimum=statistics.get((column.name, "min")),
            maximum=statistics.get((column.name, "max")),
            values=sorted(values.get(column.name, ())) or None,
            rarest=min(values.get(column.name, {}).values(), default=0),
        )
        for column in every
    ]
    return TableProfile(int(statistics[_ROWS]), sampled, columns[: len(own)], columns[len(own) :])


def _is_comparable(column: Column) -> bool:
    return column.kind in _COMPARABLE or column.type.lower() == "uuid"


def _streamed(
    columns: Sequence[Column], shown: Sequence[Column], dialect: Dialect
) -> Iterator[tuple[tuple[str, str], Sql]]:
    """The statistics that the engine can compute without keeping values in memory."""
    yield _ROWS, build.count_rows()
    for column in columns:
        is_there = build.negated(dialect.nested.is_null(column)) if column.kind == "json" else None
        yield (column.name, "filled"), exp.Count(this=build.when(is_there, column.sql), big_int=True)
    for column in shown:
        if column.kind in NUMBERS:
            yield (column.name, "min"), exp.Min(this=dialect.numeric(column))
            yield (column.name, "max"), exp.Max(this=dialect.numeric(column))


def _distinct(column: Column, dialect: Dialect) -> Sql:
    return exp.Count(this=exp.Distinct(expressions=[dialect.key(column)]), big_int=True)


def _measured(session: Session, source: Sql, wanted: dict[tuple[str, str], Sql]) -> Statistics:
    expressions = list(wanted.values())
    width = session.dialect.planner.max_columns
    parts = (expressions[start : start + width] for start in range(0, len(expressions), width))
    rows = (session.query(build.select(part, source)).rows[0] for part in parts)
    return dict(zip(wanted, (value for row in rows for value in row), strict=True))


def _values(session: Session, source: Sql, columns: Sequence[Column]) -> dict[str, dict[str, int]]:
    """The values of columns that have few, with their counts. Each row of the answer has one column's value."""
    found: dict[str, dict[str, int]] = {column.name: {} for column in columns}
    together = _MAX_GROUPINGS if session.dialect.planner.has_grouping_sets else 1
    for start in range(0, len(columns), together):
        part = columns[start : start + together]
        texts = [build.named(session.dialect.exact(session.dialect.text(c)), f"dq_{n}") for n, c in enumerate(part)]
        names = [build.column(text.alias) for text in texts]
        sets = exp.GroupingSets(expressions=[exp.Tuple(expressions=[name]) for name in names])
        rows = build.derived(build.select(texts, source), "dq_texts")
        statement = build.select([build.count_rows(), *names], rows, group_by=[sets] if len(names) > 1 else names)
        for count, *row in session.query(statement).rows:
            for column, value in zip(part, row, strict=True):
                found[column.name].update({} if value is None else {value: count})
    return {name: values for name, values in found.items() if _are_labels(values)}


def _are_labels(values: Collection[str]) -> bool:
    return 0 < len(values) <= _MAX_VALUES and all(len(v) <= _MAX_VALUE_LENGTH and "\0" not in v for v in values)
