from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import ClassVar

from pydantic import Field
from sqlglot import exp

from dq.rules import literals
from dq.rules.base import RowRule
from dq.rules.params import Value, to_number
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField

_MAX_SHOWN = 12


class AcceptedValues(RowRule):
    """A row fails when its value is not in the list. Case counts."""

    rule_name = "acceptedValues"
    parameter_roles: ClassVar[Roles] = {"allowed_values": Role.ALLOWED_VALUES}

    allowed_values: tuple[Value, ...] = Field(min_length=1, description="The values that pass.")

    def requirement(self) -> str:
        return f"one of {listed(self.allowed_values)}"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        return not_among(fields[0], self.allowed_values, subject)


def not_among(field: TableField, values: Sequence[str | None], subject: Subject) -> Sql:
    if subject.tuned and field.kind == "integer" and field.scale == 0 and (ends := _consecutive_range(tuple(values))):
        # Two comparisons are quicker to plan and to run than a list. An executor's guessed type has no scale.
        below = literals.compared(field, exp.LT, ends[0], subject.dialect)
        return build.any_of([below, literals.compared(field, exp.GT, ends[1], subject.dialect)])
    among = literals.among(field, values, subject.dialect)
    # If no listed value fits the field's type, every value is bad. NULL must still pass.
    return build.negated(among) if isinstance(among, exp.In) else build.not_null(field.sql)


@lru_cache(maxsize=256)
def _consecutive_range(values: tuple[str | None, ...]) -> tuple[Decimal, Decimal] | None:
    """The minimum and maximum, if the values are three or more consecutive integers."""
    try:
        numbers = {to_number(value) for value in values if value is not None}
    except ValueError:
        return None
    integers = {int(number) for number in numbers if number == int(number)}
    if len(integers) < 3 or max(integers) - min(integers) + 1 != len(integers):
        return None
    return Decimal(min(integers)), Decimal(max(integers))


def listed(values: Sequence[str | None]) -> str:
    shown = ["NULL" if value is None else value or "''" for value in values[:_MAX_SHOWN]]
    return ", ".join(shown) + (f" and {len(values) - _MAX_SHOWN} more" if len(values) > _MAX_SHOWN else "")
