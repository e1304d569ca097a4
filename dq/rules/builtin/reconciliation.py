from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar, Literal

from pydantic import Field

from dq.core.names import TableName
from dq.rules.base import Rule
from dq.rules.measures import Measure, Probe, Values, Verdict
from dq.rules.params import Amount, ColumnName, DatasetName, Scope, to_instant
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NUMBERS, Relation
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField

# A sum of floats depends on the order of its rows, so equal tables can differ in the last digits.
_FLOAT_NOISE = Fraction(1, 10**12)


class Reconciliation(Rule):
    """The table fails when an aggregate of it differs from the other table's by more than the tolerance."""

    rule_name = "reconciliation"
    dimension = "consistency"
    takes_column = "optional"
    parameter_roles: ClassVar[Roles] = {"column": Role.COLUMNS, "tolerance_percent": Role.MAXIMUM}

    against: DatasetName = Field(description="The other table.")
    metric: Literal["rowCount", "sum", "avg", "min", "max"] = Field("rowCount", description="What is compared.")
    column: ColumnName | None = Field(None, description="The column, in both tables.")
    tolerance_percent: Amount = Field(
        Decimal(0), description="The difference allowed, as a percentage of the other's value."
    )
    against_where: Scope | None = Field(None, description="The other table's rows. By default `where` filters both.")

    def judged_columns(self, column: str | None) -> tuple[str, ...]:
        name = self.column or column
        if self.metric != "rowCount" and not name:
            raise ValueError(f"needs a column to take the {self.metric} of. Add `column` under `params`")
        return (name,) if name else ()

    def other_datasets(self) -> tuple[str, ...]:
        return (self.against,)

    def written_sql(self) -> tuple[str | None, ...]:
        return self.where, self.against_where

    def reads_other_rows(self, own: Sequence[TableName]) -> bool:
        return False  # It gives no row a verdict.

    def expected(self) -> str:
        closeness = f"within {self.tolerance_percent:f}% of" if self.tolerance_percent else "equal to"
        return f"{self.metric} {closeness} that of {self.against}"

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        remote = subject.remote(self.against)
        there = remote.subject if remote else subject
        other, source = (there.relation, there.source) if remote else subject.other(self.against)
        stated = [self.against_where] if self.against_where else [subject.where, self.where]
        their_scope = build.both(*(there.scope_of(text, other) for text in stated if text))
        ours = self._side(subject, subject.relation, fields, subject.scope(self.where), None)
        theirs = self._side(there, other, fields, their_scope, source)
        if remote:
            theirs = {name: replace(measure, remote=self.against) for name, measure in theirs.items()}
        return Probe(ours | {f"their {name}": measure for name, measure in theirs.items()}, self._verdict)

    def _side(
        self, subject: Subject, relation: Relation, fields: Sequence[TableField], scope: Sql | None, source: Sql | None
    ) -> dict[str, Measure]:
        groups = tuple(subject.dialect.key(subject.field(name, relation)) for name in self.group_by or ())
        measures = {"rows": Measure(scope=scope, source=source, group_by=groups)}
        if self.metric == "rowCount":
            return measures
        field = subject.field(fields[0].path, relation)
        if field.json is not None and fields[0].declared_type not in ("string", "date", "timestamp", "time"):
            # As text, 9 would be greater than 10.
            field = replace(field, kind="float", expression=subject.dialect.double(field.sql))
        if self.metric in ("min", "max"):
            function: Literal["min", "max"] = "min" if self.metric == "min" else "max"
            return measures | {"figure": Measure(function, subject.dialect.numeric(field), None, scope, source, groups)}
        if field.kind not in NUMBERS | {"null"}:
            raise Unmeasurable(f"{relation.name.name}.{field.name} is {field.type}, which has no {self.metric}.")
        return measures | {
            "figure": Measure("sum", subject.dialect.summable(field), None, scope, source, groups),
            "values": Measure("count", field.sql, None, scope, source, groups),
        }

    def _verdict(self, values: Values) -> Verdict:
        ours, theirs = self._figure(values, ""), self._figure(values, "their ")
        observed = f"{self.metric} {_shown(ours)} against {_shown(theirs)}"
        if not (_is_finite(ours) and _is_finite(theirs)):
            are_moments = isinstance(ours, date) and isinstance(theirs, date)
            equal = to_instant(ours) == to_instant(theirs) if are_moments else ours == theirs
            return Verdict.of_table(equal, observed, values["rows"])
        gap, base = abs(Fraction(ours) - Fraction(theirs)), abs(Fraction(theirs))
        floats = any(isinstance(values.get(name), float) for name in ("figure", "their figure"))
        # A float rarely equals a decimal to the last digit.
        inexact = floats and (self.metric in ("sum", "avg") or type(ours) is not type(theirs))
        allowed = max(Fraction(self.tolerance_percent) / 100, _FLOAT_NOISE if inexact else Fraction(0))
        observed += f" ({float(100 * gap / base):.4g}% apart)" if gap and base else ""
        return Verdict.of_table(gap <= base * allowed, observed, values["rows"])

    def _figure(self, values: Values, side: str) -> Any:
        if self.metric == "rowCount":
            return values[f"{side}rows"]
        figure = values[f"{side}figure"]
        if self.metric == "sum":
            return figure or 0
        if self.metric == "avg" and _is_finite(figure):
            # Divided here, because engines round an average of decimals each in its own way.
            return Fraction(figure) / values[f"{side}values"]
        return figure


def _is_finite(figure: object) -> bool:
    return isinstance(figure, int | float | Decimal | Fraction) and math.isfinite(figure)


def _shown(figure: object) -> str:
    return "none" if figure is None else f"{float(figure):.15g}" if isinstance(figure, Fraction) else str(figure)
