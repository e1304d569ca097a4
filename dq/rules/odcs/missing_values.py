from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from dq.rules import literals
from dq.rules.elements import is_missing, typed_test
from dq.rules.odcs.metric import Metric
from dq.rules.params import Value
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class MissingValues(Metric):
    """Counts NULLs, and the listed values that also mean missing, such as `N/A`."""

    rule_name = "missingValues"
    dimension = "completeness"
    compares_values = False
    parameter_roles: ClassVar[Roles] = {"missing_values": Role.REJECTED_VALUES}

    missing_values: tuple[Value, ...] = ()

    def requirement(self) -> str:
        return "missing values"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        [field] = fields
        dialect = subject.dialect
        is_listed = typed_test(field, lambda value: literals.among(value, self.missing_values, dialect), dialect)
        return build.any_of([is_missing(field, dialect), is_listed])
