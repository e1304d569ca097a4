"""From a profile to checks that tomorrow's ordinary rows will pass too.

Only what the catalog declares, and a table's identifiers, may block. What the values merely suggest is a warning.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from dq.checks.profile import ColumnProfile, TableProfile
from dq.checks.profile_names import is_identifier, is_named, is_own_key, words_of
from dq.checks.profile_personal import is_personal_value
from dq.contracts.edit.draft import DraftCheck

MIN_ROWS = 20
"""Fewer values say nothing of those to come."""

_MIN_ROWS_FOR_A_CODE = 100
_MIN_OCCURRENCES = 3
_MIN_ROWS_PER_VALUE = 10
_SIGNED = (
    "temp|temperature|dew p|dew point|delay|balance|diff|difference|delta|change|growth|profit|margin|net|return"
    "|offset|adjustment|gain|score|alt|altitude|elevation|x|y|z"
)
_NATURAL_BOUNDS = {"lat": 90, "latitude": 90, "lon": 180, "lng": 180, "longitude": 180}
_GROWING_LISTS = "date|day|week|month|quarter|year|period|season|version|release|batch|run|file|name"
_DATE_OR_VERSION = re.compile(r"\d[-./:]\d|(?:19|20)\d\d")


def guessed_key(table: str, found: TableProfile) -> str | None:
    """The column that is named as the table's key, or else a first column of ids that count up."""
    distinct = [each for each in found.columns if _could_be_key(each, found.rows)]
    named = (each for each in distinct if is_own_key(each.column.name, table))
    counting = (each for each in distinct if each is found.columns[0] and _counts_up(each, found.rows))
    return next((each.column.name for each in (*named, *counting)), None)


def likely_key(found: TableProfile) -> Iterator[DraftCheck]:
    """A first column of text in which nothing repeats, such as an airport's code."""
    first = found.columns[0]
    is_code = first.column.family == "string" and not is_named(
        first.column.name, _GROWING_LISTS, "time|timestamp|ts|at"
    )
    if is_code and found.rows >= _MIN_ROWS_FOR_A_CODE and _could_be_key(first, found.rows):
        yield _warning("unique", first, {})


def is_always_there(found: ColumnProfile, rows: int) -> bool:
    """Whether it is an id that no row lacks."""
    return rows >= MIN_ROWS and not found.nulls and is_identifier(found.column.name)


def completeness(found: ColumnProfile) -> Iterator[DraftCheck]:
    """With no NULL among n values, their true share is under 3/n nineteen times in twenty. Twice that is allowed."""
    if found.filled >= MIN_ROWS and not found.nulls:
        yield _warning("notNull", found, {"warnIfPercentGreaterThan": math.ceil(600 / found.filled)})


def value_checks(found: ColumnProfile) -> Iterator[DraftCheck]:
    if found.filled < MIN_ROWS or is_identifier(found.column.name):
        return
    if bounds := _bounds(found):
        yield _warning("valueRange", found, bounds)
    if found.values and _is_closed_list(found, found.values):
        yield _warning("acceptedValues", found, {"allowedValues": found.values})


def _could_be_key(found: ColumnProfile, rows: int) -> bool:
    column = found.column
    return rows > 0 and found.distinct == rows and (column.kind in ("integer", "text", "other") or column.scale == 0)


def _counts_up(found: ColumnProfile, rows: int) -> bool:
    """Another table's ids may happen not to repeat, but then they are scattered."""
    is_dense = _is_number(found.minimum) and found.maximum - found.minimum < 2 * rows
    return rows >= MIN_ROWS and is_identifier(found.column.name) and is_dense


def _bounds(found: ColumnProfile) -> dict[str, int]:
    """Only those that follow from what a number means. Today's maximum is one that a later row will pass."""
    if not (_is_number(found.minimum) and _is_number(found.maximum)):
        return {}
    if limit := _NATURAL_BOUNDS.get("".join(words_of(found.column.name)[-1:])):
        is_inside = -limit <= found.minimum and found.maximum <= limit
        return {"mustBeGreaterOrEqualTo": -limit, "mustBeLessOrEqualTo": limit} if is_inside else {}
    return {"mustBeGreaterOrEqualTo": 0} if found.minimum >= 0 and not is_named(found.column.name, _SIGNED) else {}


def _is_closed_list(found: ColumnProfile, values: Sequence[str]) -> bool:
    """Where some value is rare, others are yet to be seen. A single one may be this batch's label."""
    is_well_known = found.rarest >= _MIN_OCCURRENCES and found.filled >= _MIN_ROWS_PER_VALUE * len(values)
    grows = is_named(found.column.name, _GROWING_LISTS) or any(map(_DATE_OR_VERSION.search, values))
    return len(values) > 1 and is_well_known and not grows and not any(map(is_personal_value, values))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and Decimal(value).is_finite()


def _warning(rule: str, found: ColumnProfile, params: dict[str, Any]) -> DraftCheck:
    return DraftCheck(rule=rule, column=found.column.name, severity="warning", params=params)
