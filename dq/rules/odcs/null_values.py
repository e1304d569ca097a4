from __future__ import annotations

from collections.abc import Sequence

from dq.rules.odcs.metric import Metric
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column


class NullValues(Metric):
    """Counts NULLs."""

    rule_name = "nullValues"
    dimension = "completeness"
    counts_nulls = True

    def requirement(self) -> str:
        return "NULLs"

    def test(self, subject: Subject, columns: Sequence[Column]) -> Sql:
        return build.is_null(columns[0].sql)
