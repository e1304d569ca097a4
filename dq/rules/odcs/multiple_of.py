from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from pydantic import field_validator
from sqlglot import exp

from dq.rules import literals
from dq.rules.base import RowRule
from dq.rules.params import Amount
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField

_DOUBLE_NOISE, _SINGLE_NOISE = "1e-15", "2e-7"


class MultipleOf(RowRule):
    """A row fails when its value is not an exact multiple. A float may be off by its own rounding."""

    rule_name = "multipleOf"

    multiple_of: Amount

    @field_validator("multiple_of")
    @classmethod
    def _is_not_zero(cls, step: Decimal) -> Decimal:
        if not step:
            raise ValueError("must be more than 0")
        return step

    def requirement(self) -> str:
        return f"a multiple of {self.multiple_of:f}"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        [field], dialect = fields, subject.dialect
        step = build.number(self.multiple_of)
        if field.kind in ("integer", "decimal"):
            return exp.NEQ(this=exp.Mod(this=dialect.numeric(field), expression=step), expression=build.number(0))
        value = dialect.double(literals.as_number(field, dialect))
        steps = exp.Add(this=exp.Div(this=value, expression=step, typed=True), expression=build.number(Decimal("0.5")))
        gap = exp.Abs(this=exp.Sub(this=value, expression=exp.Mul(this=exp.Floor(this=steps), expression=step)))
        single = field.kind == "float" and exp.DataType.build(field.type, dialect=dialect.name).is_type("float")
        noise = dialect.double(build.text(_SINGLE_NOISE if single else _DOUBLE_NOISE))
        off = exp.GT(this=gap, expression=exp.Mul(this=exp.Abs(this=value), expression=noise))
        nan = dialect.is_nan(gap)
        return off if nan is None else build.any_of([off, nan])
