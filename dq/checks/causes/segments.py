"""Finding the segments, such as `source = ios`, that have far more than their share of a check's bad rows.

Support and risk ratio are those of MacroBase's DIFF operator. A test of significance keeps chance from passing for one.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dq.checks.json_values import json_safe
from dq.core.report import Cause

MAX_VALUES = 500
"""A column with more distinct values in the sample identifies rows, rather than groups them."""
MIN_BAD_ROWS = 3
MAX_CAUSES = 3
HOUR_CHARACTERS = len("2026-01-31 23")
_MIN_SUPPORT = 0.2
_MIN_RISK_RATIO = 3
_MAX_CHANCE = 0.01
"""At most this share of the checks whose bad rows fall at random get a cause."""
_DAY_CHARACTERS, _MONTH_CHARACTERS = len("2026-01-31"), len("2026-01")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Dimension:
    """One way to group the sampled rows: by a column's values, or by its hours, days or months."""

    column: str
    values: Sequence[Any]
    """One for each row."""
    distinct: int
    is_time: bool = False


@dataclass(frozen=True)
class Groups:
    """A check's bad and good rows, as uniform samples. A row is its position in `Dimension.values`."""

    bad: Sequence[int]
    good: Sequence[int]
    failure_rate: float
    """Of all the rows that the check covered."""
    copies: float = 1
    """How many of the bad rows make one observation. The copies of a duplicate agree, but not by a cause."""


@dataclass(frozen=True)
class _Segment:
    column: str
    value: object
    bad: frozenset[int]
    good: frozenset[int]
    rivals: int
    """How many segments of its kind the column has. The more there are, the likelier that one stands out by chance."""


def dimensions_of(column: str, values: Sequence[Any], *, is_time: bool) -> list[Dimension]:
    """Empty if the column has one value or too many. A time is given as ISO text."""
    if not is_time:
        distinct = len(set(values))
        return [Dimension(column, values, distinct)] if 1 < distinct <= MAX_VALUES else []
    found: list[Dimension] = []
    for width in (HOUR_CHARACTERS, _DAY_CHARACTERS, _MONTH_CHARACTERS):
        periods = [value and value[:width] for value in values]
        distinct = len(set(periods))
        if 1 < distinct <= MAX_VALUES and not (found and (width == _MONTH_CHARACTERS or found[0].distinct == distinct)):
            found.append(Dimension(column, periods, distinct, is_time=True))
    return found


def causes_in(dimensions: Sequence[Dimension], groups: Groups) -> list[Cause]:
    """Strongest first. A later one must say something that the earlier ones do not."""
    if not dimensions:
        return []
    bad, good = frozenset(groups.bad), frozenset(groups.good)
    needed = math.log(2 * len(dimensions) / _MAX_CHANCE)  # a time has two kinds of segments, single and consecutive

    def evidence(segment: _Segment, bad: frozenset[int], good: frozenset[int]) -> float:
        counts = len(segment.bad & bad), len(bad), len(segment.good & good), len(good)
        return _surprise(*counts, groups.copies) - math.log(segment.rivals) - needed

    def adds_to(earlier: _Segment, segment: _Segment) -> bool:
        """If an airline is the cause, its home airport stands out too, but not among its flights, nor the others'."""
        inside, outside = (earlier.bad, earlier.good), (bad - earlier.bad, good - earlier.good)
        return evidence(segment, *inside) > 0 or evidence(segment, *outside) > 0

    candidates = (segment for dimension in dimensions for segment in _segments(dimension, groups))
    ranked = sorted(((evidence(each, bad, good), each) for each in candidates), key=lambda pair: -pair[0])
    chosen: list[_Segment] = []
    for strength, segment in ranked:
        if strength > 0 and len(chosen) < MAX_CAUSES and all(adds_to(earlier, segment) for earlier in chosen):
            chosen.append(segment)
    return [_as_cause(segment, groups) for segment in chosen]


def _segments(dimension: Dimension, groups: Groups) -> Iterator[_Segment]:
    """Those with enough of the bad rows."""
    values, enough = dimension.values, max(MIN_BAD_ROWS, _MIN_SUPPORT * len(groups.bad))
    of_bad = Counter(map(values.__getitem__, groups.bad))

    def segment(label: object, members: Collection[object], rivals: int) -> _Segment:
        bad, good = (frozenset(row for row in rows if values[row] in members) for rows in (groups.bad, groups.good))
        return _Segment(dimension.column, label, bad, good, rivals)

    for value, count in of_bad.items():
        if count >= enough:
            yield segment(_period(value, value) if dimension.is_time else value, {value}, dimension.distinct)
    if dimension.is_time:
        periods = _worst_stretch(of_bad, Counter(map(values.__getitem__, groups.good)))
        if len(periods) > 1 and sum(of_bad[period] for period in periods) >= enough:
            yield segment(_period(periods[0], periods[-1]), set(periods), math.comb(dimension.distinct, 2))


def _worst_stretch(of_bad: Counter[Any], of_good: Counter[Any]) -> list[str]:
    """The consecutive periods whose share of the bad rows most exceeds their share of the good ones."""
    periods = sorted(period for period in of_bad.keys() | of_good.keys() if period and _ISO_DAY.match(f"{period}-01"))
    bad, good = of_bad.total(), of_good.total()
    best, most = slice(0), 0.0
    start, excess = 0, 0.0
    for end, period in enumerate(periods, 1):
        excess += of_bad[period] / bad - of_good[period] / good
        if excess <= 0:
            start, excess = end, 0.0
        elif excess > most:
            best, most = slice(start, end), excess
    return periods[best]


def _period(first: str | None, last: str | None) -> str | None:
    if first and last and len(first) == HOUR_CHARACTERS and _ISO_DAY.match(first):
        return f"{first}:00 to {last}:59"
    return first if first == last else f"{first} to {last}"


def _surprise(bad_inside: int, bad: int, good_inside: int, good: int, copies: float) -> float:
    """-log of the chance of these counts if bad rows fell at random, as in Fisher's exact test.

    It is 0 if the segment's risk ratio is too low. The ratio is of odds, which sampling the good rows leaves as it is.
    """
    if bad_inside * (good - good_inside) <= _MIN_RISK_RATIO * good_inside * (bad - bad_inside):
        return 0
    inside, total = bad_inside / copies, bad / copies
    return _log_choose(total + good, inside + good_inside) - _log_choose(total, inside) - _log_choose(good, good_inside)


def _log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _as_cause(segment: _Segment, groups: Groups) -> Cause:
    of_bad, of_good = len(segment.bad) / len(groups.bad), len(segment.good) / len(groups.good)
    of_all = groups.failure_rate * of_bad + (1 - groups.failure_rate) * of_good
    return Cause(segment.column, json_safe(segment.value), of_bad, of_all)
