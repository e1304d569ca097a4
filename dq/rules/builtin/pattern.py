from __future__ import annotations

from collections.abc import Mapping, Sequence

from pydantic import Field

from dq.rules.base import RowRule
from dq.rules.measures import BadRows, Measure
from dq.rules.params import Regex
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class Pattern(RowRule):
    """A row fails when the regex is not found in its value. Anchor it with ^ and $ for a full match."""

    rule_name = "pattern"
    compares_values = False

    pattern: Regex = Field(description="A regex in RE2's syntax.")

    def requirement(self) -> str:
        return f"matches {self.pattern}"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        return mismatch(fields[0], self.pattern, subject)

    def extra_measures(
        self, subject: Subject, fields: Sequence[TableField], bad_rows: BadRows
    ) -> Mapping[str, Measure]:
        [field] = fields
        if not (subject.tuned and field.few_values and field.kind == "text") or self.group_by:
            return {}
        # One more pass costs less than a regex for each row.
        value = subject.dialect.exact(subject.dialect.text(field))
        counted = [build.named(value, "dq_value"), build.named(build.count_rows(), "dq_rows")]
        values = build.derived(build.select(counted, subject.source, bad_rows.scope, group_by=[value]), "dq_values")
        bad = build.negated(subject.dialect.matches(build.column("dq_value"), self.pattern))
        return {"failed": Measure("sum", build.column("dq_rows"), bad, source=values)}


def mismatch(field: TableField, pattern: str, subject: Subject) -> Sql:
    matches = subject.dialect.quickly_matches if subject.tuned else subject.dialect.matches
    return build.negated(matches(subject.dialect.text(field), pattern))
