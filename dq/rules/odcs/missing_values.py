from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from dq.rules import literals
from dq.rules.odcs.metric import Metric
from dq.rules.params import Value
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column


class MissingValues(Metric):
    """Counts NULLs, listed or not, and the values that stand for one."""

    rule_name = "missingValues"
    dimension = "completeness"
    parameter_roles: ClassVar[Roles] = {"missing_values": Role.REJECTED_VALUES}

    missing_values: tuple[Value, ...] = ()

    def requirement(self) -> str:
        return "missing values"

    def test(self, subject: Subject, columns: Sequence[Column]) -> Sql:
        [column] = columns
        return build.any_of([build.is_null(column.sql), literals.among(column, self.missing_values, subject.dialect)])
