from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import partial

from dq.rules.base import Rule
from dq.rules.measures import Measure, Probe, Values, Verdict
from dq.rules.operators import CountOperators
from dq.rules.roles import Role
from dq.rules.subject import Subject
from dq.sql.fields import TableField

_MAX_LIMIT = 2**62


class RowCount(CountOperators, Rule):
    """The table fails when its number of rows is outside a bound; with no bound, when it is empty."""

    rule_name = "rowCount"
    dimension = "volume"
    takes_column = "never"

    def implied_bounds(self) -> Mapping[Role, Decimal]:
        return {} if self.has_operator else {Role.EXCLUSIVE_MINIMUM: Decimal(0)}

    def expected(self) -> str:
        return f"{self.bounds_text() or '> 0'} rows"

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        scope, limit = subject.scope(self.where), None
        measures = {"rows": Measure(scope=scope)}
        if self.unit == "percent":
            measures["all"] = Measure(scope=subject.scope(None))
        elif not self.group_by and self.greatest_operand < _MAX_LIMIT:
            measures["rows"], limit = subject.count_to(math.ceil(self.greatest_operand), scope)
        return Probe(self.per_group(subject, measures), partial(self._verdict, limit))

    def _verdict(self, limit: int | None, values: Values) -> Verdict:
        rows, total = values["rows"], values.get("all", 0)
        passed = self.allows_count(rows, total) if self.has_operator else rows > 0
        observed = f"over {limit}" if limit is not None and rows > limit else self.count_text(rows, total)
        return Verdict.of_table(passed, observed, rows)
