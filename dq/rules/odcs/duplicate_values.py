from __future__ import annotations

from collections.abc import Mapping, Sequence

from pydantic import model_validator

from dq.rules.base import either_column_or_columns
from dq.rules.builtin.unique import COPIES, repeated_keys
from dq.rules.measures import BadRows, KeyLookup, Measure, Values
from dq.rules.odcs.metric import Metric
from dq.rules.params import ColumnNames
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.fields import TableField, lists_of


class DuplicateValues(Metric):
    """Counts non-NULL rows minus distinct values. `rows_failed` is every row of a repeated key."""

    rule_name = "duplicateValues"
    dimension = "uniqueness"
    takes_column = "optional"
    compares_keys = True

    properties: ColumnNames | None = None

    @model_validator(mode="after")
    def _is_ungrouped(self) -> DuplicateValues:
        if self.group_by:
            raise ValueError("takes no groupBy. Use the rule `unique`, which does")
        return self

    def judged_columns(self, column: str | None) -> tuple[str, ...]:
        return either_column_or_columns(column, self.properties)

    def requirement(self) -> str:
        return "surplus copies"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> KeyLookup:
        return repeated_keys(subject, fields, subject.scope(self.where))

    def extra_measures(
        self, subject: Subject, fields: Sequence[TableField], bad_rows: BadRows
    ) -> Mapping[str, Measure]:
        repeats = build.derived(self.test(subject, fields).listed, "dq_keys")
        measures = {"copies": Measure("sum", build.column(COPIES), source=repeats), "keys": Measure(source=repeats)}
        if subject.new_rows is None and subject.existing is None and not lists_of(fields):
            measures["failed"] = measures["copies"]
        return measures

    def count(self, values: Values) -> int:
        # In a batch or an incremental run, only the duplicates among the new rows count. In lists, a row counts once.
        return min(int(values["copies"] or 0) - int(values["keys"]), int(values["failed"] or 0))
