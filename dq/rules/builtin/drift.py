from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from functools import partial
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, model_validator

from dq.metrics import baselines, drift
from dq.rules.base import Rule
from dq.rules.column_figures import ColumnFigures, Metric
from dq.rules.measures import Probe, Skip, Values, Verdict
from dq.rules.params import Amount, Percent, listed
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql.fields import TableField

_MAX_NAMED = 5


class Drift(Rule):
    """The run fails when a column's figures depart from earlier runs'. Skipped until there are enough of those."""

    rule_name = "drift"
    dimension = "distribution"
    level = "run"
    parameter_roles: ClassVar[Roles] = {
        "metrics": Role.REJECTED_VALUES,
        "sigma": Role.MAXIMUM,
        "min_change_percent": Role.MAXIMUM,
        "min_share_change_points": Role.MAXIMUM,
    }

    metrics: Annotated[tuple[Metric, ...], Field(min_length=1), BeforeValidator(listed)] | None = Field(
        None,
        description="Any of `nullShare`, `mean`, `quantiles`, `distinctCount` and `categoryShares`. "
        "By default those that suit the column's type.",
    )
    sigma: Amount = Field(Decimal(baselines.SIGMA), description="How many times the usual variation a figure may move.")
    min_change_percent: Percent = Field(
        Decimal(baselines.MIN_CHANGE_PERCENT),
        description="A smaller change, relative to the usual figure, is no drift.",
    )
    min_share_change_points: Percent = Field(
        Decimal(1), description="Nor is a share's change by fewer percentage points, unless a category is lost."
    )

    @model_validator(mode="after")
    def _has_one_history(self) -> Drift:
        if self.group_by:
            raise ValueError("has one history, so it takes no groupBy. Write a rule with `where` for each group")
        return self

    @property
    def sensitivity(self) -> drift.Sensitivity:
        min_share_change = float(self.min_share_change_points) / 100
        return drift.Sensitivity(float(self.sigma), float(self.min_change_percent), min_share_change)

    def expected(self) -> str:
        return "in line with earlier runs"

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        if not subject.gathers_history:
            raise Skip(f"only the dataset that a run is about gathers history. Check {subject.names[0]} by itself")
        figures = ColumnFigures(subject, fields[0], self.where, self.metrics)
        return Probe(figures.measures(), partial(self._verdict, subject, figures))

    def _verdict(self, subject: Subject, figures: ColumnFigures, values: Values) -> Verdict:
        if not values["rows"]:
            raise Skip("there are no rows to measure")
        history, unreadable = subject.earlier_runs
        metrics, learning = drift.compared(figures.read(values), history, self.sensitivity)
        # Recorded even without a verdict: these are what later runs learn from.
        subject.column_metrics.append(metrics)
        # A lost category comes first, since it is why the other shares rose.
        unusual = sorted((f for f in metrics.figures if f.is_unusual), key=lambda f: bool(f.category and f.value))
        if unusual:
            more = [f"and {len(unusual) - _MAX_NAMED} more"] if unusual[_MAX_NAMED:] else []
            return Verdict.of_table(False, "; ".join([*map(drift.in_words, unusual[:_MAX_NAMED]), *more]), metrics.rows)
        if learning:
            raise Skip(unreadable or learning)
        count = len(metrics.figures)
        observed = drift.in_words(metrics.figures[0]) if count == 1 else f"all {count} figures are usual"
        return Verdict.of_table(True, observed, metrics.rows)
