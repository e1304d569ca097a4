from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field, model_validator

from dq.rules.base import RowRule
from dq.rules.elements import typed_test
from dq.rules.measures import BadRows, Measure, Values, Verdict
from dq.rules.subject import Subject
from dq.sql import build, logical_types
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.dialect import Dialect
from dq.sql.fields import TableField

LogicalType = Literal["string", "integer", "number", "boolean", "date", "timestamp", "time", "array", "object"]
_WRITTEN_AS_TEXT = ("string", "date", "timestamp", "time")


class OfType(RowRule):
    """A row fails when its value is not of the declared type. A `logicalType` implies it; state it for a tolerance."""

    rule_name = "type"
    compares_values = False

    logical_type: LogicalType | None = Field(None, description="The type; by default, the one that is declared.")
    format: str | None = Field(None, description="Such as dd/MM/yyyy or email; by default, the one that is declared.")

    @model_validator(mode="after")
    def _knows_the_format(self) -> OfType:
        if self.format and not logical_types.understands(self.logical_type, self.format):
            raise ValueError(f"cannot check the format {self.format!r} of a {self.logical_type or 'string'}")
        return self

    def requirement(self) -> str:
        in_format = f" in the format {self.format}" if self.format else ""
        return f"of the type {self._type}{in_format}" if self._type else "a value that its column can store unchanged"

    @property
    def _type(self) -> str | None:
        return self.logical_type or ("string" if self.format else None)

    def is_proven(self, subject: Subject, field: TableField) -> bool:
        stored = _own_type(field)
        is_of_type = not self._type or bool(stored and logical_types.is_proven(stored, self._type, self.format))
        return is_of_type and not subject.relation.raw_of(field.name)

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        [field] = fields
        if self._type and field.path.steps:
            return build.never() if self.is_proven(subject, field) else self._inside(field, self._type, subject.dialect)
        misfit = logical_types.misfit(field, self._type, self.format, subject.dialect) if self._type else None
        tests = [test for test in (misfit, _is_unread(subject, field)) if test is not None]
        return build.any_of(tests) if tests else build.never()

    def _inside(self, field: TableField, type: str, dialect: Dialect) -> Sql:
        """Inside a column no text is converted, so `"7"` is no integer. Dates are text, as JSON has no other way."""

        def misfit(value: TableField) -> Sql:
            if value.kind == "text" and type not in _WRITTEN_AS_TEXT:
                return build.not_null(value.sql)
            test = logical_types.misfit(value, type, self.format, dialect)
            return build.never() if test is None else test

        if field.json is None:
            return misfit(field)
        if type in ("object", "array"):
            is_of_type = dialect.nested.json_is(field.json, "object" if type == "object" else "array")
            return build.all_of([build.negated(field.is_null), build.negated(is_of_type)])
        if field.stored and field.stored.family == "temporal" and not logical_types.in_family(field.stored, type):
            return build.negated(field.is_null)
        return typed_test(field, misfit, dialect)

    def extra_measures(
        self, subject: Subject, fields: Sequence[TableField], bad_rows: BadRows
    ) -> Mapping[str, Measure]:
        is_unread = _is_unread(subject, fields[0])
        if is_unread is None or not subject.hands_rows_on:
            return {}
        return {"unread": Measure(when=is_unread, scope=bad_rows.scope)}

    def verdict(self, values: Values) -> Verdict:
        """A cell that could not be read cannot be published, whatever the severity or the tolerance."""
        verdict = super().verdict(values)
        return replace(verdict, outcome="fail") if values.get("unread") else verdict


def _own_type(field: TableField) -> Column | None:
    """None where only the JSON that is read can tell."""
    if field.json is None:
        return field
    return None if field.stored and field.stored.is_composite else field.stored


def _is_unread(subject: Subject, field: TableField) -> Sql | None:
    raw = subject.relation.raw_of(field.name)
    return build.not_null(raw.sql) if raw else None
