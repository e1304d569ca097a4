from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator
from sqlglot import exp

from dq.rules.base import Level, Rule, Tolerances
from dq.rules.clock import Clock, Zone, age_text, span, span_text, unit_named
from dq.rules.elements import in_any_element
from dq.rules.measures import BadRows, Measure, Probe, Values, Verdict
from dq.rules.params import Amount, Moment
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.fields import TableField

Unit = Annotated[Literal["second", "minute", "hour", "day", "week", "month", "year"], BeforeValidator(unit_named)]


class Freshness(Tolerances, Rule):
    """The table fails when its newest value is too old, or there is none. With `mode: row_age`, each row must pass."""

    rule_name = "freshness"
    dimension = "freshness"
    parameter_roles: ClassVar[Roles] = {
        "must_be_less_than": Role.EXCLUSIVE_MAXIMUM,
        "must_be_at_least": Role.MINIMUM,
        "unit": Role.TIME_UNIT,
    }

    must_be_less_than: Amount | None = Field(None, description="The age must be under this; 1 if no bound is given.")
    must_be_at_least: Amount | None = Field(None, description="The age must be this or more.")
    unit: Unit = Field("day", description="The bounds' unit. A month is 30 days and a year 365.")
    mode: Literal["max_age", "row_age"] = Field("max_age", description="Check the age of the table, or of each row.")
    aggregate: Literal["max", "min"] = Field("max", description="Check the newest value, or the oldest.")
    timezone: Zone | None = Field(None, description="The time zone of values that have none. By default UTC.")
    as_of_date: Moment | None = Field(None, description="Measure from this moment, not from the run's.")

    @model_validator(mode="after")
    def _is_measurable(self) -> Freshness:
        if self.has_tolerance and self.mode != "row_age":
            raise ValueError("counts bad rows only with `mode: row_age`. Add that, or remove the tolerance")
        self._ages()
        return self

    @property
    def level(self) -> Level:  # type: ignore[override]
        return "row" if self.mode == "row_age" else "table"

    @property
    def checks_elements(self) -> bool:
        return self.mode == "row_age"

    def effective_parameters(self) -> dict[str, Any]:
        return super().effective_parameters() | ({} if self._max_age is None else {"mustBeLessThan": self._max_age})

    @property
    def _max_age(self) -> Decimal | None:
        unbounded = self.must_be_less_than is None and self.must_be_at_least is None
        return Decimal(1) if unbounded else self.must_be_less_than

    def _ages(self) -> tuple[timedelta | None, timedelta | None]:
        min_age, max_age = (None if n is None else span(n, self.unit) for n in (self.must_be_at_least, self._max_age))
        return min_age, max_age

    @property
    def _what_is_checked(self) -> str:
        return "each row" if self.mode == "row_age" else "newest" if self.aggregate == "max" else "oldest"

    def expected(self) -> str:
        bounds = (("at least", self.must_be_at_least), ("under", self._max_age))
        stated = " and ".join(f"{words} {span_text(n, self.unit)}" for words, n in bounds if n is not None)
        return self.with_tolerances(f"{self._what_is_checked} {stated} old")

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        clock = Clock(subject, fields[0], self.timezone, self.as_of_date)
        scope = subject.scope(self.where, new_only=self.mode == "row_age")
        # An incremental run's column is likely indexed, and then its newest value needs no scan.
        incremental_columns = (
            [] if subject.new_rows is None else [column.name for column in subject.new_rows.find_all(exp.Column)]
        )
        alone = subject.tuned and self.mode == "max_age" and fields[0].name in incremental_columns
        measures = {
            **clock.measures(scope),
            "ahead": Measure(when=build.negated(clock.believable()), scope=scope, alone=alone),
        }
        if fields[0].lists:
            measures = {name: _of_elements(measure, fields, subject) for name, measure in measures.items()}
        if self.mode == "max_age":
            if alone and not self.group_by:
                measures["scanned"], _ = subject.count_to(0, scope)
            measures["moment"] = Measure(self.aggregate, clock.value, clock.believable(), scope, alone=alone)
            return Probe(self.per_group(subject, measures), lambda values: self._of_table(values, clock))
        min_age, max_age = self._ages()
        wrong_age = [] if max_age is None else [clock.reached(max_age)]
        wrong_age += (
            [] if min_age is None else [build.all_of([build.negated(clock.reached(min_age)), clock.believable()])]
        )
        bad_rows = BadRows(in_any_element(fields, build.any_of(wrong_age), subject.dialect), scope)
        measures["failed"] = Measure(when=bad_rows.condition, scope=scope)
        return Probe(self.per_group(subject, measures), self._of_rows, bad_rows)

    def _of_table(self, values: Values, clock: Clock) -> Verdict:
        scanned = clock.scanned(values)
        if values["moment"] is None:
            return Verdict.of_table(False, f"no value to age{_ignored_note(values)}", scanned)
        age = clock.age(values["moment"])
        min_age, max_age = self._ages()
        passed = (min_age is None or age >= min_age) and (max_age is None or age < max_age)
        return Verdict.of_table(passed, f"{self._what_is_checked} is {age_text(age)}{_ignored_note(values)}", scanned)

    def _of_rows(self, values: Values) -> Verdict:
        failed, scanned = values["failed"], Clock.scanned(values)
        return Verdict(self.outcome(failed, scanned), f"{failed}{_ignored_note(values)}", scanned, failed)


def _of_elements(measure: Measure, fields: Sequence[TableField], subject: Subject) -> Measure:
    if measure.condition is None:
        return measure
    return replace(measure, when=in_any_element(fields, measure.condition, subject.dialect))


def _ignored_note(values: Values) -> str:
    return f" ({values['ahead']} over a day ahead left out)" if values["ahead"] else ""
