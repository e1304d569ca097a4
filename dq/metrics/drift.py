"""What is usual for each of a column's figures, by the baseline that row counts have."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dq.core.column_metrics import QUANTILES, ColumnMetrics, Figure, FigureName
from dq.metrics import baselines
from dq.metrics.baselines import EarlierRun, Point

_BY_CATEGORY: tuple[FigureName, ...] = ("categoryShare", "rankShare")
_RUNS_TO_BE_FAMILIAR = 3
_RUNS_PER_BAD_RUN = 20
_MIN_ROWS_OF_REGULAR_CATEGORY = 3
_LABELS: dict[FigureName, str] = {
    "nullShare": "the share of NULLs",
    "mean": "the mean",
    "p10": "the 10th percentile",
    "median": "the median",
    "p90": "the 90th percentile",
    "distinctCount": "the distinct count",
    "categoryShare": "the share of {!r}",
    "rankShare": "the share of the value ranked {}",
}

Range = tuple[float, float]
_Recorded = dict[FigureName, dict[int, dict[str | None, float]]]
"""Earlier values: by the figure's name, by how many days ago, and by category."""


@dataclass(frozen=True)
class Sensitivity:
    sigma: float
    min_change_percent: float
    min_share_change: float


def compared(
    today: ColumnMetrics, history: Sequence[EarlierRun], sensitivity: Sensitivity
) -> tuple[ColumnMetrics, str | None]:
    """The figures with their usual ranges and with any lost category, and the reason if some have no range yet."""
    recorded = _recorded(today, history)
    figures: list[Figure] = []
    learning = None
    for name in dict.fromkeys(figure.name for figure in today.figures):
        own, earlier = [figure for figure in today.figures if figure.name == name], recorded.get(name, {})
        if reason := baselines.too_few_days(list(earlier)):
            learning = learning or reason
            figures += own
            continue
        absent = _absent_categories(own, earlier) if name in _BY_CATEGORY and today.nulls < today.rows else []
        figures += [_with_range(figure, earlier, today, sensitivity) for figure in own]
        judged = (_with_range(figure, earlier, today, sensitivity) for figure in absent)
        figures += [figure for figure in judged if figure.is_unusual]
    return replace(today, figures=figures), learning


def in_words(figure: Figure) -> str:
    """For a figure that has a range."""

    def shown(value: float | None) -> str:
        if value is None:
            return "missing"
        if figure.name.endswith("Share"):
            return f"{100 * value:.3g}%"
        return f"{value:,.0f}" if figure.name == "distinctCount" or 1000 <= abs(value) < 1e15 else f"{value:.4g}"

    if figure.name in _BY_CATEGORY and figure.category is None:
        return "every value is NULL"
    label = _LABELS[figure.name].format(figure.category)
    return f"{label} is {shown(figure.value)}, where {shown(figure.low)} to {shown(figure.high)} is usual"


def _recorded(today: ColumnMetrics, history: Sequence[EarlierRun]) -> _Recorded:
    found: _Recorded = {}
    for run in history:
        for metrics in run.columns:
            for figure in metrics.figures if (metrics.column, metrics.where) == (today.column, today.where) else ():
                if figure.value is not None:
                    found.setdefault(figure.name, {}).setdefault(run.days_ago, {})[figure.category] = figure.value
    return found


def _absent_categories(own: Sequence[Figure], earlier: dict[int, dict[str | None, float]]) -> list[Figure]:
    seen = Counter(category for shares in earlier.values() for category, share in shares.items() if share)
    present = {figure.category for figure in own}
    familiar = (category for category, runs in seen.items() if runs >= _RUNS_TO_BE_FAMILIAR)
    return [Figure(own[0].name, 0.0, category) for category in familiar if category not in present]


def _with_range(
    figure: Figure, earlier: dict[int, dict[str | None, float]], today: ColumnMetrics, sensitivity: Sensitivity
) -> Figure:
    points = [(days_ago, values.get(figure.category, 0.0)) for days_ago, values in earlier.items()]
    if figure.name == "distinctCount":
        usual = baselines.usual_count(points, sensitivity.sigma, sensitivity.min_change_percent)
        low, high = float(math.ceil(usual.low)), float(math.floor(usual.high))
    elif figure.name == "nullShare":
        low, high = _share_range(points, today.rows, sensitivity)
    elif figure.name in _BY_CATEGORY:
        low, high = _category_range(points, max(today.rows - today.nulls, 1), sensitivity)
    else:
        low, high = _value_range(points, sensitivity)
    if figure.name in (*QUANTILES, "distinctCount"):
        # Among a few distinct values these stand still on most days, and on the others jump to a neighbour.
        seen = Counter(value for _, value in points)
        bounds = [low, high, *(value for value, runs in seen.items() if runs >= _RUNS_TO_BE_FAMILIAR)]
        low, high = min(bounds), max(bounds)
    return replace(figure, low=low, high=high)


def _value_range(points: Sequence[Point], sensitivity: Sensitivity) -> Range:
    """Values may be negative, so they are not taken as logarithms."""
    centre, noise = baselines.centre_and_noise(points)
    width = baselines.reach(sensitivity.sigma, points) * noise
    width = max(width, sensitivity.min_change_percent / 100 * abs(centre))
    return centre - width, centre + width


def _share_range(points: Sequence[Point], rows: int, sensitivity: Sensitivity) -> Range:
    """Works on the arcsine of a share's root, where chance among so many rows is the same for any share."""

    def as_share(angle: float) -> float:
        return math.sin(min(max(angle, 0.0), math.pi / 2)) ** 2

    centre, noise = baselines.centre_and_noise([(ago, math.asin(math.sqrt(share))) for ago, share in points])
    width = baselines.reach(sensitivity.sigma, points) * max(noise, 0.5 / math.sqrt(rows))
    usual = as_share(centre)
    min_change = max(sensitivity.min_change_percent / 100 * min(usual, 1 - usual), sensitivity.min_share_change)
    # The arcsine understates chance among a few rows, so one more is allowed each way.
    low = min(as_share(centre - width) - 1 / rows, usual - min_change)
    high = max(as_share(centre + width) + 1 / rows, usual + min_change)
    return max(low, 0.0), min(high, 1.0)


def _category_range(points: Sequence[Point], rows: int, sensitivity: Sensitivity) -> Range:
    """A category that nearly always has a few rows must have one, however small its share. Rarer ones come and go."""
    low, high = _share_range(points, rows, sensitivity)
    shares = sorted(share for _, share in points)
    is_regular = shares[len(shares) // _RUNS_PER_BAD_RUN] * rows >= _MIN_ROWS_OF_REGULAR_CATEGORY
    return (1 / rows if is_regular and not low else low), high
