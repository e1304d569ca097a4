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
from dq.sql.columns import Column

_MAX_SHOWN = 12


class AcceptedValues(RowRule):
    """A row fails when its value is not in the list. Case counts."""

    rule_name = "acceptedValues"
    parameter_roles: ClassVar[Roles] = {"allowed_values": Role.ALLOWED_VALUES}

    allowed_values: tuple[Value, ...] = Field(min_length=1, description="The values that pass.")

    def requirement(self) -> str:
        return f"one of {listed(self.allowed_values)}"

    def test(self, subject: Subject, columns: Sequence[Column]) -> Sql:
        return not_among(columns[0], self.allowed_values, subject)


def not_among(column: Column, values: Sequence[str | None], subject: Subject) -> Sql:
    if subject.tuned and column.kind == "integer" and column.scale == 0 and (ends := _unbroken_run(tuple(values))):
        # Two comparisons are quicker to plan and to run than a list. An executor's guessed type has no scale.
        below = literals.compared(column, exp.LT, ends[0], subject.dialect)
        return build.any_of([below, literals.compared(column, exp.GT, ends[1], subject.dialect)])
    among = literals.among(column, values, subject.dialect)
    # With nothing in the list that the column could hold, the test no longer comes out NULL for a NULL.
    return build.negated(among) if isinstance(among, exp.In) else build.not_null(column.sql)


@lru_cache(maxsize=256)
def _unbroken_run(values: tuple[str | None, ...]) -> tuple[Decimal, Decimal] | None:
    """The least and the greatest, if these are three or more whole numbers with none missing between them."""
    try:
        numbers = {to_number(value) for value in values if value is not None}
    except ValueError:
        return None
    whole = {int(number) for number in numbers if number == int(number)}
    if len(whole) < 3 or max(whole) - min(whole) + 1 != len(whole):
        return None
    return Decimal(min(whole)), Decimal(max(whole))


def listed(values: Sequence[str | None]) -> str:
    shown = ["NULL" if value is None else value or "''" for value in values[:_MAX_SHOWN]]
    return ", ".join(shown) + (f" and {len(values) - _MAX_SHOWN} more" if values[_MAX_SHOWN:] else "")
