from __future__ import annotations

from collections.abc import Sequence

from dq.rules.base import RowRule
from dq.rules.elements import is_missing
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class NotNull(RowRule):
    """A row fails when its value is NULL."""

    rule_name = "notNull"
    dimension = "completeness"
    counts_nulls = True
    compares_values = False

    def requirement(self) -> str:
        return "not NULL"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        [field] = fields
        if raw := subject.relation.raw_of(field.name):
            # A cell that could not be read has a value, and breaks `type`.
            return build.all_of([is_missing(field, subject.dialect), build.is_null(raw.sql)])
        is_ruled_out = field.never_null and field.kind != "json"  # NOT NULL lets JSON's null in.
        return build.never() if subject.tuned and is_ruled_out else is_missing(field, subject.dialect)


class Required(NotNull):
    """What `required` means for a field inside a column: an object that is NULL itself need not have it."""

    counts_nulls = False

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        is_null, parent = super().test(subject, fields), fields[0].parent
        return is_null if parent is None else build.all_of([is_null, build.negated(parent.is_null)])
