"""What counting a batch's bad rows shows of where they are, so that setting them apart is no second check.

A lead only narrows the search. Whoever follows one compares the rows that it found with the count.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from dq.checks.samples import Duplicates
from dq.rules.measures import BadRows, KeyLookup
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.dialect import Dialect

# These bound what the worker holds, and the statements that spell it out again.
MAX_POSITIONS = 100_000
MAX_KEYS = 10_000
_POSITION = "dq_position"


@dataclass(frozen=True)
class RowHint:
    rows: BadRows
    """The check's own test, or a cheaper one."""
    count: int
    positions: str | None = None
    """Of rows that include all of these, set apart by spaces."""


def counts_and_positions(source: Sql, position: str, conditions: Sequence[Sql]) -> Sql:
    """A query for how many rows meet any condition, their positions, and how many meet each.

    It stops one row past MAX_POSITIONS, and then its counts are too low.
    """
    one = build.number(1)
    flags = [build.named(build.when(condition, one), f"dq_{index}") for index, condition in enumerate(conditions)]
    # A planner expects few rows of a CASE, and so scans in parallel in spite of the LIMIT.
    is_bad = exp.EQ(this=build.when(build.any_of(conditions), one), expression=one)
    bad = build.select(
        [build.named(build.column(position), _POSITION), *flags], source, is_bad, limit=MAX_POSITIONS + 1
    )
    listed = build.call("string_agg", build.cast(build.column(_POSITION), exp.DType.TEXT), build.text(" "))
    counts = (exp.Count(this=build.column(flag.alias)) for flag in flags)
    return build.select([build.count_rows(), listed, *counts], build.derived(bad, "dq_bad"))


def standing_at(positions: Iterable[str], position: Sql, position_type: str) -> BadRows:
    """The rows at any of these positions."""
    texts = build.call("string_to_array", build.text(" ".join(positions)), build.text(" "))
    return BadRows(_among([position], [_each(texts, position_type)]), None)


def having_keys(duplicates: Duplicates, dialect: Dialect) -> KeyLookup:
    """A join, since a long IN list is walked for each row."""
    parts = zip(*duplicates.keys, strict=True)
    texts = (exp.Array(expressions=[build.text(str(value)) for value in part]) for part in parts)
    listed = [_each(part, column.type) for part, column in zip(texts, duplicates.columns, strict=True)]
    return _among(list(map(dialect.key, duplicates.columns)), listed)


def _each(texts: Sql, type: str) -> Sql:
    return build.cast(build.call("unnest", texts), type)


def _among(key: Sequence[Sql], listed: Sequence[Sql]) -> KeyLookup:
    return KeyLookup(key, build.select(KeyLookup.parts(listed)), bad_if_found=True)
