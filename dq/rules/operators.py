"""ODCS's `mustBe…` operators, for rules that compare one number."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from dq.rules.base import Params
from dq.rules.params import Number
from dq.rules.roles import Role, Roles

_OPERATORS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "must_be": ("=", operator.eq),
    "must_not_be": ("≠", operator.ne),
    "must_be_greater_than": (">", operator.gt),
    "must_be_greater_or_equal_to": ("≥", operator.ge),
    "must_be_less_than": ("<", operator.lt),
    "must_be_less_or_equal_to": ("≤", operator.le),
    "must_be_between": ("between", lambda figure, ends: min(ends) <= figure <= max(ends)),
    "must_not_be_between": ("not between", lambda figure, ends: not min(ends) <= figure <= max(ends)),
}


class Operators(Params):
    parameter_roles: ClassVar[Roles] = {
        "must_be": Role.RANGE,
        "must_not_be": Role.EXTRA_TEST,
        "must_be_greater_than": Role.EXCLUSIVE_MINIMUM,
        "must_be_greater_or_equal_to": Role.MINIMUM,
        "must_be_less_than": Role.EXCLUSIVE_MAXIMUM,
        "must_be_less_or_equal_to": Role.MAXIMUM,
        "must_be_between": Role.RANGE,
        "must_not_be_between": Role.EXTRA_TEST,
    }

    must_be: Number | None = Field(None, description="Exactly this.")
    must_not_be: Number | None = Field(None, description="Anything but this.")
    must_be_greater_than: Number | None = Field(None, description="More than this.")
    must_be_greater_or_equal_to: Number | None = Field(None, description="This or more.")
    must_be_less_than: Number | None = Field(None, description="Less than this.")
    must_be_less_or_equal_to: Number | None = Field(None, description="This or less.")
    must_be_between: list[Number] | None = Field(None, min_length=2, max_length=2, description="Ends included.")
    must_not_be_between: list[Number] | None = Field(None, min_length=2, max_length=2, description="Ends included.")

    def _stated(self) -> list[tuple[str, Callable[[Any, Any], bool], Any]]:
        stated = ((sign, test, getattr(self, name)) for name, (sign, test) in _OPERATORS.items())
        return [(sign, test, operand) for sign, test, operand in stated if operand is not None]

    @property
    def has_operator(self) -> bool:
        return bool(self._stated())

    def implied_bounds(self) -> Mapping[Role, Decimal]:
        return {} if self.has_operator else {Role.RANGE: Decimal(0)}

    @property
    def greatest_operand(self) -> Decimal:
        """All larger numbers get the same verdict."""
        stated = (max(operand) if isinstance(operand, list) else operand for _, _, operand in self._stated())
        return max(stated, default=Decimal(0))

    def allows(self, figure: int | Decimal | Fraction) -> bool:
        """Whether the number passes every operator, compared exactly."""
        return all(test(figure, operand) for _, test, operand in self._stated())

    def operators_text(self, unit: str = "") -> str:
        def shown(operand: Decimal | list[Decimal]) -> str:
            return " and ".join(map(shown, operand)) if isinstance(operand, list) else f"{operand:f}{unit}"

        return " and ".join(f"{sign} {shown(operand)}" for sign, _, operand in self._stated())


def _unit(word: object) -> str:
    return {"%": "percent", "row": "rows"}.get(str(word), str(word).lower())


class CountOperators(Operators):
    """Operators on a number of rows, or on their percentage."""

    unit: Annotated[Literal["rows", "percent"], BeforeValidator(_unit)] = Field(
        "rows", description="Whether the bounds are on a count, or on its percentage of all rows."
    )

    def allows_count(self, count: int, total: int) -> bool:
        return self.allows(count if self.unit == "rows" else Fraction(100 * count, total or 1))

    def count_text(self, count: int, total: int) -> str:
        return str(count) if self.unit == "rows" else f"{count} ({100 * count / (total or 1):.6g}%)"

    def bounds_text(self) -> str:
        return self.operators_text("%" if self.unit == "percent" else "")
