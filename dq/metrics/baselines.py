"""What is usual for a run, judged from earlier runs: a trend, a level for each weekday, and the noise around them.

Every step takes medians, so that earlier bad runs do not become the norm.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from statistics import median

from dq.core.column_metrics import ColumnMetrics
from dq.core.report import Anomaly, Report, Result

DAYS_REMEMBERED = 56
DAYS_TO_LEARN = 21
SIGMA = 3.5
MIN_CHANGE_PERCENT = 10
ROW_COUNT = "row_count"

_MIN_RUNS_ON_WEEKDAY = 3
_LATEST_FOR_LEVEL = 9
_MIN_EXTRA_FAILURES = 3
_MAX_RISEN_RATES = 10
_MEDIAN_TO_DEVIATION = 1.4826
_LOG_OF_MAX_ROWS = math.log(2**63)

Point = tuple[int, float]
"""How many days ago, and the value then."""


@dataclass(frozen=True)
class EarlierRun:
    days_ago: int
    """Negative for a later day, which only a backfilled run is compared with."""
    row_count: int
    failure_rates: Mapping[str, float] = field(default_factory=dict)
    """By check: the share of rows that failed, where any did."""
    columns: Sequence[ColumnMetrics] = ()


@dataclass(frozen=True)
class Usual:
    """The value that was expected, and the range of values that are not anomalies."""

    value: float
    spread: float
    low: float
    high: float

    def admits(self, value: float) -> bool:
        return self.low <= value <= self.high


def still_learning(history: Sequence[EarlierRun]) -> str | None:
    """Why the history is too short to find anomalies, or None if it is long enough."""
    return too_few_days([run.days_ago for run in history])


def too_few_days(ages: Sequence[int]) -> str | None:
    """As `still_learning`, given how many days ago each run was."""
    if len(ages) < DAYS_TO_LEARN:
        return f"still learning: {len(ages)} of {DAYS_TO_LEARN} earlier days"
    if min(map(abs, ages)) > max(ages) - min(ages):
        return f"still learning: the last run was {min(ages)} days earlier"
    same = sum(age % 7 == 0 for age in ages)
    # Monthly runs rarely share a weekday, so they are compared without regard to it.
    if same < _MIN_RUNS_ON_WEEKDAY and _knows_weekdays(ages):
        return f"still learning: {same} of {_MIN_RUNS_ON_WEEKDAY} earlier runs on this weekday"
    return None


def centre_and_noise(points: Sequence[Point]) -> tuple[float, float]:
    """The value to expect today, and the standard deviation around it."""
    points = sorted(points, key=lambda point: abs(point[0]))
    week = 7 if _knows_weekdays([ago for ago, _ in points]) else 1
    by_weekday: dict[int, list[Point]] = {}
    for point in points:
        by_weekday.setdefault(point[0] % week, []).append(point)
    pairs = [(b - a, y - x) for same in by_weekday.values() for (a, x), (b, y) in combinations(same, 2) if a != b]
    slope = median(rise / days for days, rise in pairs)
    levels = {day: median(value - slope * ago for ago, value in same) for day, same in by_weekday.items()}
    # The latest days set the level, so that a lasting change becomes the norm within a week.
    shift = median(value - slope * ago - levels[ago % week] for ago, value in points[:_LATEST_FOR_LEVEL])
    # Differences between equal weekdays measure the noise. Residuals of so few points would understate it.
    noise = _MEDIAN_TO_DEVIATION * median(abs(rise - slope * days) for days, rise in pairs) / math.sqrt(2)
    return levels[0] + shift, noise


def reach(sigma: float, points: Sequence[Point]) -> float:
    """How many deviations are usual. A short history gives less certain estimates, so it gets a wider range."""
    return sigma * (1 + 6 / len(points))


def usual_row_count(
    history: Sequence[EarlierRun], sigma: float = SIGMA, min_change_percent: float = MIN_CHANGE_PERCENT
) -> Usual:
    return usual_count([(run.days_ago, run.row_count) for run in history], sigma, min_change_percent)


def usual_count(counts: Sequence[Point], sigma: float, min_change_percent: float) -> Usual:
    """Works on logarithms, where growth is a line and a weekend's dip the same step at any size."""
    centre, noise = centre_and_noise([(ago, math.log1p(count)) for ago, count in counts])
    centre = min(centre, _LOG_OF_MAX_ROWS)
    expected = max(math.expm1(centre), 0.0)
    width = min(reach(sigma, counts) * noise, _LOG_OF_MAX_ROWS)
    # Small counts vary by chance alone, even if so far they have not.
    min_change = max(
        min_change_percent / 100 * expected, min(2 * math.sqrt(expected), 0.45 * expected), 1.0 if expected < 1 else 0.0
    )
    low = min(math.expm1(centre - width), expected - min_change)
    high = max(math.expm1(centre + width), expected + min_change)
    return Usual(expected, noise * expected, max(low, 0.0), high)


def usual_failure_rate(history: Sequence[EarlierRun], check_name: str, rows: int, sigma: float = SIGMA) -> Usual:
    """Only a rise is an anomaly. The range allows for chance among `rows`, and for a weekday that is always worse."""
    rates = [run.failure_rates.get(check_name, 0.0) for run in history]
    same_weekday = [rate for rate, run in zip(rates, history, strict=True) if run.days_ago % 7 == 0]
    usual = median(rates)
    noise = _MEDIAN_TO_DEVIATION * median(abs(rate - usual) for rate in rates)
    if len(same_weekday) >= _MIN_RUNS_ON_WEEKDAY:
        usual = max(usual, median(same_weekday))
    spread = max(noise, math.sqrt(max(usual, 1 / rows) / rows))
    return Usual(usual, spread, 0.0, usual + max(sigma * spread, usual, _MIN_EXTRA_FAILURES / rows))


def failure_rates(results: Sequence[Result]) -> dict[str, float]:
    return {
        result.check_name: result.rows_failed / result.rows_scanned
        for result in results
        if result.row_level and result.rows_failed and result.rows_scanned
    }


def find_anomalies(report: Report, history: Sequence[EarlierRun]) -> list[Anomaly]:
    if still_learning(history):
        return []
    found = []
    if report.row_count is not None and not (usual := usual_row_count(history)).admits(report.row_count):
        found.append(Anomaly(ROW_COUNT, report.row_count, usual.value, usual.spread, in_words(report.row_count, usual)))
    return found + risen_rates(report.results, history)


def risen_rates(results: Sequence[Result], history: Sequence[EarlierRun], sigma: float = SIGMA) -> list[Anomaly]:
    """The checks that failed on many more rows than usual, greatest rise first."""
    scanned = {result.check_name: result.rows_scanned for result in results}
    found = []
    for name, rate in failure_rates(results).items():
        if not (usual := usual_failure_rate(history, name, scanned[name] or 1, sigma)).admits(rate):
            message = f"{name} failed on {100 * rate:.3g}% of rows, where {100 * usual.value:.3g}% is usual"
            found.append(Anomaly(f"failure_rate:{name}", rate, usual.value, usual.spread, message))
    return sorted(found, key=lambda anomaly: anomaly.baseline - anomaly.value)[:_MAX_RISEN_RATES]


def in_words(rows: int, usual: Usual) -> str:
    return f"{rows:,} rows, where {math.ceil(usual.low):,} to {math.floor(usual.high):,} are usual"


def _knows_weekdays(ages: Sequence[int]) -> bool:
    """Whether runs come often enough to meet their weekday again."""
    return median(b - a for a, b in pairwise(sorted(ages))) <= 14
