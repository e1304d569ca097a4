from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from pydantic import model_validator
from sqlglot import exp

from dq.rules.base import RowRule
from dq.rules.params import Amount
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class Length(RowRule):
    """A row fails when its value has too few or too many characters."""

    rule_name = "length"
    compares_values = False
    parameter_roles: ClassVar[Roles] = {"min_length": Role.MINIMUM, "max_length": Role.MAXIMUM}

    min_length: Amount | None = None
    max_length: Amount | None = None

    @model_validator(mode="after")
    def _needs_a_bound(self) -> Length:
        if self.min_length is None and self.max_length is None:
            raise ValueError("needs minLength or maxLength")
        return self

    def requirement(self) -> str:
        bounds = (("at least", self.min_length), ("at most", self.max_length))
        return " and ".join(f"{words} {bound:f}" for words, bound in bounds if bound is not None) + " characters"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        length = subject.dialect.length(subject.dialect.text(fields[0]))
        bounds = ((exp.LT, self.min_length), (exp.GT, self.max_length))
        return build.any_of(outside(this=length, expression=build.number(n)) for outside, n in bounds if n is not None)
