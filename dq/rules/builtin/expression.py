from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from dq.rules.base import RowRule
from dq.rules.measures import BadRows, Measure, Values, Verdict
from dq.rules.params import Condition
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class Expression(RowRule):
    """A row fails when the SQL condition is TRUE."""

    rule_name = "expression"
    takes_column = "optional"
    parameter_roles: ClassVar[Roles] = {"nulls": Role.LENIENT_BY_DEFAULT}

    expression: Condition = Field(description="A SQL condition that is TRUE for a bad row.")
    nulls: Literal["pass", "fail"] = Field(
        "pass", description="Whether a row passes or fails when the condition is NULL."
    )

    def written_sql(self) -> tuple[str | None, ...]:
        return self.where, self.expression

    def requirement(self) -> str:
        return f"no row where {self.expression.strip()}" + (", or where that is NULL" if self.nulls == "fail" else "")

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        condition = subject.condition(self.expression)
        return condition if self.nulls == "pass" else build.any_of([condition, subject.dialect.is_unknown(condition)])

    def extra_measures(
        self, subject: Subject, fields: Sequence[TableField], bad_rows: BadRows
    ) -> Mapping[str, Measure]:
        unknown = subject.dialect.is_unknown(subject.condition(self.expression))
        return {"unknown": Measure(when=unknown, scope=bad_rows.scope)}

    def verdict(self, values: Values) -> Verdict:
        verdict = super().verdict(values)
        if not values["unknown"]:
            return verdict
        return replace(verdict, observed=f"{verdict.observed} (the condition is NULL for {values['unknown']})")
