from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import model_validator

from dq.rules.builtin.accepted_values import not_among
from dq.rules.builtin.pattern import mismatch
from dq.rules.odcs.metric import Metric
from dq.rules.params import Regex, Value
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class InvalidValues(Metric):
    """Counts values, other than NULL, that are not in the list or do not match the pattern."""

    rule_name = "invalidValues"
    parameter_roles: ClassVar[Roles] = {"valid_values": Role.ALLOWED_VALUES, "pattern": Role.EXTRA_TEST}

    valid_values: tuple[Value, ...] | None = None
    pattern: Regex | None = None

    @model_validator(mode="after")
    def _says_what_is_valid(self) -> InvalidValues:
        if self.valid_values is None and self.pattern is None:
            raise ValueError("needs validValues or pattern under `arguments`")
        return self

    def requirement(self) -> str:
        return "invalid values"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        tests = [] if self.valid_values is None else [not_among(fields[0], self.valid_values, subject)]
        tests += [] if self.pattern is None else [mismatch(fields[0], self.pattern, subject)]
        return build.any_of(tests)
