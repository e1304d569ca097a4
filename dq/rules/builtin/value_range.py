from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from typing import ClassVar

from pydantic import Field, model_validator
from sqlglot import exp

from dq.rules import literals
from dq.rules.base import RowRule
from dq.rules.params import Bound
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class ValueRange(RowRule):
    """A row fails when its value is outside a bound: a number, a date or a timestamp. NaN is outside every range."""

    rule_name = "valueRange"
    parameter_roles: ClassVar[Roles] = {
        "must_be_greater_than": Role.EXCLUSIVE_MINIMUM,
        "must_be_greater_or_equal_to": Role.MINIMUM,
        "must_be_less_than": Role.EXCLUSIVE_MAXIMUM,
        "must_be_less_or_equal_to": Role.MAXIMUM,
    }

    must_be_greater_than: Bound | None = Field(None, description="More than this.")
    must_be_greater_or_equal_to: Bound | None = Field(None, description="This or more.")
    must_be_less_than: Bound | None = Field(None, description="Less than this.")
    must_be_less_or_equal_to: Bound | None = Field(None, description="This or less.")

    @model_validator(mode="after")
    def _needs_a_bound(self) -> ValueRange:
        if not self._bounds():
            raise ValueError("needs a bound, such as mustBeGreaterThan or mustBeLessOrEqualTo")
        return self

    def _bounds(self) -> list[tuple[str, literals.Comparison, Bound]]:
        """Each stated bound, with its sign and the comparison that is TRUE for a bad value."""
        bounds: list[tuple[str, literals.Comparison, Bound | None]] = [
            (">", exp.LTE, self.must_be_greater_than),
            ("≥", exp.LT, self.must_be_greater_or_equal_to),
            ("<", exp.GTE, self.must_be_less_than),
            ("≤", exp.GT, self.must_be_less_or_equal_to),
        ]
        return [(sign, broken_by, bound) for sign, broken_by, bound in bounds if bound is not None]

    def requirement(self) -> str:
        return " and ".join(f"{sign} {bound}" for sign, _, bound in self._bounds())

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        [field] = fields
        bounds = self._bounds()
        outside = [literals.compared(field, broken_by, bound, subject.dialect) for _, broken_by, bound in bounds]
        nan = literals.is_nan(field, subject.dialect) if isinstance(bounds[0][2], Decimal) else None
        return build.any_of(outside if nan is None else [*outside, nan])
