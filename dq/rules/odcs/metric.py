"""What ODCS's library metrics share: a count of rows, or their percentage, compared by the `mustBe…` operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dq.rules.base import Level, RowRule
from dq.rules.measures import Probe, Values, Verdict
from dq.rules.operators import CountOperators
from dq.rules.subject import Subject
from dq.sql.fields import TableField


class Metric(CountOperators, RowRule):
    """With no operator, the metric must be 0."""

    @property
    def level(self) -> Level:  # type: ignore[override]
        # Where a count of 0 would fail too, the counted rows are not at fault, and holding them would fix nothing.
        return "row" if self.allows(0) else "table"

    @property
    def judges_the_count(self) -> bool:
        return self.has_tolerance or self.has_operator

    def count(self, values: Values) -> int:
        return int(values["failed"] or 0)

    def expected(self) -> str:
        if self.has_operator and not self.has_tolerance:
            return f"{self.requirement()} {self.bounds_text()}"
        return self.with_tolerances(f"no {self.requirement()}")

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        probe = super().probe(subject, fields)
        return probe if self.level == "row" else replace(probe, bad_rows=None)

    def verdict(self, values: Values) -> Verdict:
        verdict, count, scanned = super().verdict(values), self.count(values), values["scanned"]
        if self.has_tolerance:
            return verdict
        passed = self.allows_count(count, scanned) if self.has_operator else not count
        return replace(verdict, outcome="pass" if passed else "breach", observed=self.count_text(count, scanned))
