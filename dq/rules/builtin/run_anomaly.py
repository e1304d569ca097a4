from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import ClassVar, Literal

from pydantic import Field, model_validator

from dq.metrics import baselines
from dq.rules.base import Rule
from dq.rules.measures import Measure, Probe, Skip, Values, Verdict
from dq.rules.params import Amount, Percent
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql.fields import TableField


class RunAnomaly(Rule):
    """The run fails when its row count or a failure rate is unusual. Skipped until there are enough earlier runs."""

    rule_name = "runAnomaly"
    dimension = "volume"
    takes_column = "never"
    level = "run"
    parameter_roles: ClassVar[Roles] = {"sigma": Role.MAXIMUM}

    metric: Literal["all", "rowCount", "failureRate"] = Field("all", description="Which metrics are checked.")
    sigma: Amount = Field(Decimal(baselines.SIGMA), description="How many times the usual variation a metric may move.")
    min_change_percent: Percent = Field(
        Decimal(baselines.MIN_CHANGE_PERCENT), description="A smaller change in the row count is never an anomaly."
    )

    @model_validator(mode="after")
    def _covers_the_run(self) -> RunAnomaly:
        if self.where or self.group_by:
            raise ValueError("compares whole runs, so it takes no `where` or `groupBy`. Give `where` to `dq.check`")
        return self

    def expected(self) -> str:
        return "in line with earlier runs"

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        history, unreadable = subject.earlier_runs
        if reason := unreadable or baselines.still_learning(history):
            raise Skip(reason)
        usual = baselines.usual_row_count(history, float(self.sigma), float(self.min_change_percent))

        def verdict(values: Values) -> Verdict:
            rows = int(values["rows"])
            anomalies = [] if self.metric == "failureRate" or usual.admits(rows) else [baselines.in_words(rows, usual)]
            if self.metric != "rowCount":
                anomalies += [
                    rise.message for rise in baselines.risen_rates(subject.results, history, float(self.sigma))
                ]
            all_normal = "no failure rate rose" if self.metric == "failureRate" else baselines.in_words(rows, usual)
            return Verdict.of_table(not anomalies, "; ".join(anomalies) or all_normal, rows)

        return Probe({"rows": Measure(scope=subject.scope(None, new_only=True))}, verdict, last=True)
