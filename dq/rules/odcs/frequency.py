from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import model_validator

from dq.rules.base import Rule
from dq.rules.builtin.freshness import Unit
from dq.rules.clock import Clock, Zone, span, span_text
from dq.rules.measures import Measure, Probe, Values, Verdict
from dq.rules.params import Amount
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.fields import TableField


class Frequency(Rule):
    """The SLA that needs a row in the run's interval or, where there is none, in the last `value` `unit`s."""

    rule_name = "frequency"
    parameter_roles: ClassVar[Roles] = {"value": Role.MAXIMUM, "unit": Role.TIME_UNIT}

    value: Amount
    unit: Unit = "day"
    timezone: Zone | None = None

    @model_validator(mode="after")
    def _is_measurable(self) -> Frequency:
        span(self.value, self.unit)
        return self

    def expected(self) -> str:
        return f"a row in the run's interval, else in the last {span_text(self.value, self.unit)}"

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        clock = Clock(subject, fields[0], self.timezone)
        if interval := subject.run.interval:
            start, end = interval
            period = f"from {start.isoformat()} to {end.isoformat()}"
            recent = build.all_of([clock.same_day_or_after(start), clock.before(end)])
        else:
            period = f"in the last {span_text(self.value, self.unit)}"
            recent = build.all_of([build.negated(clock.reached(span(self.value, self.unit))), clock.believable()])

        def verdict(values: Values) -> Verdict:
            return Verdict.of_table(values["recent"] > 0, f"{values['recent']} rows {period}", clock.scanned(values))

        scope = subject.scope(self.where)
        measures = {**clock.measures(scope), "recent": Measure(when=recent, scope=scope)}
        return Probe(self.per_group(subject, measures), verdict)
