from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import ClassVar

from pydantic import Field, model_validator
from sqlglot import exp

from dq.core.names import TableName
from dq.rules import literals
from dq.rules.base import RowRule
from dq.rules.elements import joined_elements
from dq.rules.measures import BadRows, Measure, Values, Verdict
from dq.rules.params import Amount, Scope
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField


class Anomaly(RowRule):
    """A row fails when its value is more than `sigma` sample standard deviations from the baseline's mean."""

    rule_name = "anomaly"
    dimension = "distribution"
    compares_values = False
    # Adding a `where` also changes the baseline.
    parameter_roles: ClassVar[Roles] = {"sigma": Role.MAXIMUM, "where": Role.UNKNOWN}

    sigma: Amount = Field(Decimal(3), description="How many standard deviations away a value may be.")
    baseline_where: Scope | None = Field(
        None, description="The baseline's rows. By default those outside `where`, or all."
    )

    @model_validator(mode="after")
    def _has_one_baseline(self) -> Anomaly:
        if self.group_by:
            raise ValueError("has one baseline, so it takes no groupBy. Write a rule with `where` for each group")
        return self

    def written_sql(self) -> tuple[str | None, ...]:
        return self.where, self.baseline_where

    def reads_other_rows(self, own: Sequence[TableName]) -> bool:
        return True

    def requirement(self) -> str:
        return f"within {self.sigma:f} deviations of the baseline's mean"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        [field] = fields
        value = _value(subject, field)

        def bound(plus_or_minus: type[exp.Add | exp.Sub]) -> Sql:
            distance = exp.Mul(this=build.number(self.sigma), expression=subject.dialect.deviation(value))
            # The mean of equal floats can differ from them in the last digit, with no deviation to absorb it.
            constant = exp.EQ(this=exp.Min(this=value), expression=exp.Max(this=value))
            limit = build.when(
                constant, exp.Min(this=value), plus_or_minus(this=exp.Avg(this=value), expression=distance)
            )
            return exp.Subquery(this=self._of_baseline(limit, subject, field))

        outside = [exp.LT(this=value, expression=bound(exp.Sub)), exp.GT(this=value, expression=bound(exp.Add))]
        nan = literals.is_nan(field, subject.dialect)
        return build.any_of(outside if nan is None else [*outside, nan])

    def extra_measures(
        self, subject: Subject, fields: Sequence[TableField], bad_rows: BadRows
    ) -> Mapping[str, Measure]:
        if fields[0].lists:
            values = self._of_baseline(build.named(build.number(1), "dq_one"), subject, fields[0])
            return {"baseline": Measure(source=build.derived(values, "dq_baseline"))}
        source = None if subject.existing is None else subject.whole()
        return {"baseline": Measure(scope=self._baseline(subject, fields[0]), source=source)}

    def verdict(self, values: Values) -> Verdict:
        if values["baseline"] < 2:
            raise Unmeasurable(f"The baseline has {values['baseline']} values and needs two. Widen baselineWhere.")
        return super().verdict(values)

    def _of_baseline(self, value: Sql, subject: Subject, field: TableField) -> exp.Select:
        joins = joined_elements([field], subject.dialect)
        return build.select([value], subject.whole(), self._baseline(subject, field), joins=joins)

    def _baseline(self, subject: Subject, field: TableField) -> Sql | None:
        finite = literals.is_finite(_value(subject, field), subject.dialect)
        if self.baseline_where:
            return build.both(subject.scope_of(self.baseline_where, subject.relation), finite)
        if (scope := subject.scope(self.where)) is not None:
            return build.both(build.is_null(build.when(scope, build.number(1))), finite)
        return finite


def _value(subject: Subject, field: TableField) -> Sql:
    return subject.dialect.double(literals.as_number(field, subject.dialect))
