"""What a table's columns hold, in at most two passes over it.

Counting distinct values is what costs, so in a huge table that is done on its first rows alone. What they suggest is
then verified in one pass over all of it: a sample can cost a suggestion, but never make a wrong one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlglot import exp

from dq.backends.base.session import Session
from dq.rules import literals
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS, Column, Relation
from dq.sql.dialect import Dialect

SAMPLE_ROWS = 1_000_000

_MAX_VALUES = 10
_LONGEST_VALUE = 100
_COMPARABLE = NUMBERS | MOMENTS | {"text", "boolean", "time"}
_ROWS = ("", "rows")
# Trino allows 64 columns in GROUPING SETS, the least of the engines that have them.
_MAX_GROUPINGS = 60

Figures = dict[tuple[str, str], Any]
"""By column and name."""


@dataclass(frozen=True)
class ColumnProfile:
    """Each figure is of the whole table, and None where it was not measured."""

    column: Column
    nulls: int
    distinct: int | None
    least: Any
    most: Any
    values: list[str] | None


@dataclass(frozen=True)
class TableProfile:
    rows: int
    sampled: bool
    columns: list[ColumnProfile]


def profile_table(session: Session, table: Relation, sensitive: Collection[str] = ()) -> TableProfile:
    """No value of a `sensitive` column is read."""
    dialect, whole = session.dialect, build.table(table.name)
    head = build.derived(build.select([exp.Star()], whole, limit=SAMPLE_ROWS + 1), "dq_head")
    shown = [column for column in table.columns if column.name.casefold() not in sensitive]
    streamed = dict(_streamed(table.columns, shown, dialect))
    distinct = {(c.name, "distinct"): _distinct(c, dialect) for c in table.columns if _is_comparable(c)}
    figures = _measured(session, head, streamed | distinct)
    few = [c for c in shown if c.kind == "text" and 0 < figures[c.name, "distinct"] <= _MAX_VALUES]
    values = _values(session, head, few)
    if sampled := figures[_ROWS] > SAMPLE_ROWS:
        keys = [c for c in table.columns if figures.get((c.name, "distinct")) == figures[_ROWS]]
        # One candidate is tried, since each has the engine hold a whole column.
        key = [(c.name, "distinct") for c in keys if c.kind in ("integer", "text", "other")][:1]
        strays = {
            (c.name, "strays"): dialect.count_if(build.negated(literals.among(c, values[c.name], dialect)))
            for c in few
            if c.name in values
        }
        figures = _measured(session, whole, streamed | strays | {name: distinct[name] for name in key})
    columns = [
        ColumnProfile(
            column,
            nulls=int(figures[_ROWS] - figures[column.name, "filled"]),
            distinct=figures.get((column.name, "distinct")),
            least=figures.get((column.name, "least")),
            most=figures.get((column.name, "most")),
            values=None if figures.get((column.name, "strays")) else values.get(column.name),
        )
        for column in table.columns
    ]
    return TableProfile(int(figures[_ROWS]), sampled, columns)


def _is_comparable(column: Column) -> bool:
    return column.kind in _COMPARABLE or column.type.lower() == "uuid"


def _streamed(
    columns: Sequence[Column], shown: Sequence[Column], dialect: Dialect
) -> Iterator[tuple[tuple[str, str], Sql]]:
    """The figures that need no memory."""
    yield _ROWS, build.count_rows()
    for column in columns:
        yield (column.name, "filled"), exp.Count(this=column.sql, big_int=True)
    for column in shown:
        if column.kind in NUMBERS:
            yield (column.name, "least"), exp.Min(this=dialect.numeric(column))
            yield (column.name, "most"), exp.Max(this=dialect.numeric(column))


def _distinct(column: Column, dialect: Dialect) -> Sql:
    return exp.Count(this=exp.Distinct(expressions=[dialect.key(column)]), big_int=True)


def _measured(session: Session, source: Sql, wanted: dict[tuple[str, str], Sql]) -> Figures:
    expressions, most = list(wanted.values()), session.dialect.max_columns
    parts = (expressions[start : start + most] for start in range(0, len(expressions), most))
    rows = (session.query(build.select(part, source)).rows[0] for part in parts)
    return dict(zip(wanted, (value for row in rows for value in row), strict=True))


def _values(session: Session, source: Sql, columns: Sequence[Column]) -> dict[str, list[str]]:
    """The values of columns that have few. In each row of the answer one column has a value, and the others NULL."""
    found: dict[str, set[str]] = {column.name: set() for column in columns}
    together = 1 if session.dialect.name == "mysql" else _MAX_GROUPINGS
    for start in range(0, len(columns), together):
        part = columns[start : start + together]
        texts = [build.named(session.dialect.exact(session.dialect.text(c)), f"dq_{n}") for n, c in enumerate(part)]
        names = [build.column(text.alias) for text in texts]
        sets = exp.GroupingSets(expressions=[exp.Tuple(expressions=[name]) for name in names])
        rows = build.derived(build.select(texts, source), "dq_texts")
        statement = build.select(names, rows, group_by=[sets] if names[1:] else names)
        for row in session.query(statement).rows:
            for column, value in zip(part, row, strict=True):
                found[column.name].update(() if value is None else [value])
    return {name: sorted(values) for name, values in found.items() if _are_labels(values)}


def _are_labels(values: Collection[str]) -> bool:
    return 0 < len(values) <= _MAX_VALUES and all(len(v) <= _LONGEST_VALUE and "\0" not in v for v in values)
