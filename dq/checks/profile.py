"""Profiling a table's columns, in at most two passes over it.

Counting distinct values is the expensive part, so in a huge table it is done on the first rows only. What they suggest
is then verified in one pass over the whole table. Sampling can miss a suggestion, but never makes a wrong one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks.profile_fields import fields_inside
from dq.rules import literals
from dq.rules.elements import in_any_element
from dq.sql import build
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
    distinct: int | None
    minimum: Any
    maximum: Any
    values: list[str] | None


@dataclass(frozen=True)
class TableProfile:
    rows: int
    sampled: bool
    columns: list[ColumnProfile]
    fields: list[ColumnProfile]
    """Those inside the columns. For one in a list, only `nulls` is measured: the rows with a NULL element."""


def profile_table(session: Session, table: Relation, sensitive: Collection[str] = ()) -> TableProfile:
    """No value of a `sensitive` column is read."""
    dialect, whole = session.dialect, build.table(table.name)
    head = build.derived(build.select([exp.Star()], whole, limit=SAMPLE_ROWS + 1), "dq_head")
    shown = [column for column in table.columns if column.name.casefold() not in sensitive]
    inside = fields_inside(session, table, shown)
    single = [field for field in inside if not field.lists]
    shown += single
    streamed = dict(_streamed([*table.columns, *single], shown, dialect))
    streamed |= {(field.name, "filled"): _rows_without_null(field, dialect) for field in inside if field.lists}
    distinct = {(c.name, "distinct"): _distinct(c, dialect) for c in (*table.columns, *single) if _is_comparable(c)}
    statistics = _measured(session, head, streamed | distinct)
    few = [c for c in shown if c.kind == "text" and 0 < statistics[c.name, "distinct"] <= _MAX_VALUES]
    values = _values(session, head, few)
    if sampled := statistics[_ROWS] > SAMPLE_ROWS:
        keys = [c for c in table.columns if statistics.get((c.name, "distinct")) == statistics[_ROWS]]
        # One candidate is tried, since each makes the engine keep a whole column in memory.
        key = [(c.name, "distinct") for c in keys if c.kind in ("integer", "text", "other")][:1]
        unlisted = {
            (c.name, "unlisted"): dialect.count_if(build.negated(literals.among(c, values[c.name], dialect)))
            for c in few
            if c.name in values
        }
        statistics = _measured(session, whole, streamed | unlisted | {name: distinct[name] for name in key})
    columns = [
        ColumnProfile(
            column,
            nulls=int(statistics[_ROWS] - statistics[column.name, "filled"]),
            distinct=statistics.get((column.name, "distinct")),
            minimum=statistics.get((column.name, "min")),
            maximum=statistics.get((column.name, "max")),
            values=None if statistics.get((column.name, "unlisted")) else values.get(column.name),
        )
        for column in (*table.columns, *inside)
    ]
    return TableProfile(int(statistics[_ROWS]), sampled, columns[: len(table.columns)], columns[len(table.columns) :])


def _rows_without_null(field: TableField, dialect: Dialect) -> Sql:
    has_null = in_any_element([field], build.is_null(field.sql), dialect)
    return exp.Sub(this=build.count_rows(), expression=exp.Count(this=build.when(has_null, build.number(1))))


def _is_comparable(column: Column) -> bool:
    return column.kind in _COMPARABLE or column.type.lower() == "uuid"


def _streamed(
    columns: Sequence[Column], shown: Sequence[Column], dialect: Dialect
) -> Iterator[tuple[tuple[str, str], Sql]]:
    """The statistics that the engine can compute without keeping values in memory."""
    yield _ROWS, build.count_rows()
    for column in columns:
        yield (column.name, "filled"), exp.Count(this=column.sql, big_int=True)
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


def _values(session: Session, source: Sql, columns: Sequence[Column]) -> dict[str, list[str]]:
    """The values of columns that have few. In each row of the answer one column has a value, and the others NULL."""
    found: dict[str, set[str]] = {column.name: set() for column in columns}
    together = _MAX_GROUPINGS if session.dialect.planner.has_grouping_sets else 1
    for start in range(0, len(columns), together):
        part = columns[start : start + together]
        texts = [build.named(session.dialect.exact(session.dialect.text(c)), f"dq_{n}") for n, c in enumerate(part)]
        names = [build.column(text.alias) for text in texts]
        sets = exp.GroupingSets(expressions=[exp.Tuple(expressions=[name]) for name in names])
        rows = build.derived(build.select(texts, source), "dq_texts")
        statement = build.select(names, rows, group_by=[sets] if len(names) > 1 else names)
        for row in session.query(statement).rows:
            for column, value in zip(part, row, strict=True):
                found[column.name].update(() if value is None else [value])
    return {name: sorted(values) for name, values in found.items() if _are_labels(values)}


def _are_labels(values: Collection[str]) -> bool:
    return 0 < len(values) <= _MAX_VALUES and all(len(v) <= _MAX_VALUE_LENGTH and "\0" not in v for v in values)
