"""The figures that a `drift` rule records of a column."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

FigureName = Literal["nullShare", "mean", "p10", "median", "p90", "distinctCount", "categoryShare", "rankShare"]
"""A `rankShare` stands in for a sensitive column's `categoryShare`: its category is 1 for the most common value."""

QUANTILES: dict[FigureName, int] = {"p10": 10, "median": 50, "p90": 90}
"""Each with its percentile."""
REVEAL_VALUES: frozenset[FigureName] = frozenset({"mean", *QUANTILES, "categoryShare"})


@dataclass(frozen=True)
class Figure:
    name: FigureName
    value: float | None
    """None where the column had no value to work it out from."""
    category: str | None = None
    low: float | None = None
    high: float | None = None
    """The usual range. None while there are too few earlier runs."""

    @property
    def is_unusual(self) -> bool:
        if self.low is None or self.high is None:
            return False
        return self.value is None or not self.low <= self.value <= self.high


@dataclass(frozen=True)
class ColumnMetrics:
    column: str
    where: str | None
    """The rule's, as it is written. Figures are compared with those of the same column and `where`."""
    rows: int
    nulls: int
    figures: list[Figure]
