"""How often a halved row count is caught, and how often a healthy run is flagged, on seeded synthetic series."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from dq.metrics.baselines import DAYS_REMEMBERED, EarlierRun, still_learning, usual_row_count

DAYS = 90


@dataclass(frozen=True)
class Kind:
    """Each series draws its figures from these ranges."""

    noise: tuple[float, float]
    growth_a_day: tuple[float, float] = (0.0, 0.01)
    weekend_level: tuple[float, float] = (0.3, 0.8)
    bad_days: float = 0.0


KINDS = {
    "flat, 5% noise": Kind((0.05, 0.05), (0, 0), (1, 1)),
    "growth, weekend dips, 2% to 8% noise": Kind((0.02, 0.08)),
    "the same, with one earlier day in 20 halved": Kind((0.02, 0.08), bad_days=0.05),
    "growth, weekend dips, 10% noise": Kind((0.1, 0.1)),
    "growth, weekend dips, 15% noise": Kind((0.15, 0.15)),
}


def healthy_counts(kind: Kind, dice: random.Random) -> Iterator[int]:
    size, first_weekday = 10 ** dice.uniform(3, 7), dice.randrange(7)
    noise, growth, weekend = (dice.uniform(*span) for span in (kind.noise, kind.growth_a_day, kind.weekend_level))
    for day in range(DAYS):
        level = size * math.exp(growth * day) * (weekend if (first_weekday + day) % 7 >= 5 else 1)
        yield max(round(level * dice.gauss(1, noise)), 0)


def measure(kind: Kind, series: int, seed: int = 0) -> tuple[float, float]:
    """The share of halved runs caught, and of healthy runs flagged, over every day from the first that is judged."""
    dice = random.Random(seed)
    judged = caught = false_alarms = 0
    for _ in range(series):
        counts = list(healthy_counts(kind, dice))
        seen = [count // 2 if dice.random() < kind.bad_days else count for count in counts]
        for today, count in enumerate(counts):
            history = [EarlierRun(today - day, seen[day]) for day in range(max(today - DAYS_REMEMBERED, 0), today)]
            if not still_learning(history):
                usual = usual_row_count(history)
                judged += 1
                caught += not usual.admits(count // 2)
                false_alarms += not usual.admits(count)
    return caught / judged, false_alarms / judged


if __name__ == "__main__":
    for name, kind in KINDS.items():
        caught, false_alarms = measure(kind, series=200)
        print(f"{name:45} caught {caught:7.2%}   false alarms {false_alarms:6.2%}")
