from __future__ import annotations

from collections.abc import Sequence

from dq.rules.elements import is_missing
from dq.rules.odcs.metric import Metric
from dq.rules.subject import Subject
from dq.sql.build import Sql
from dq.sql.fields import TableField


class NullValues(Metric):
    """Counts NULLs."""

    rule_name = "nullValues"
    dimension = "completeness"
    counts_nulls = True
    compares_values = False

    def requirement(self) -> str:
        return "NULLs"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        return is_missing(fields[0], subject.dialect)
