from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pydantic import model_validator

from dq.rules.base import RowRule
from dq.rules.measures import BadRows, Measure, Probe, Values, Verdict
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import TableField


class MalformedLine(RowRule):
    """A file's line fails when it is not a row. Every contract implies it; state it for a tolerance."""

    rule_name = "malformedLine"
    takes_column = "never"

    @model_validator(mode="after")
    def _covers_every_line(self) -> MalformedLine:
        if self.where or self.group_by:
            raise ValueError("takes no `where` and no groupBy, because such a line has no values. Leave them out")
        return self

    def requirement(self) -> str:
        return "every line is a row"

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql:
        raw = subject.relation.raw_line
        return build.not_null(raw.sql) if raw else build.never()

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        def verdict(values: Values) -> Verdict:
            found = self.verdict(values)
            return replace(found, outcome="fail") if values["failed"] and subject.hands_rows_on else found

        # No filter can say that such a line is out of its scope.
        bad_rows = BadRows(self.test(subject, fields), None)
        return Probe({"scanned": Measure(), "failed": Measure(when=bad_rows.test)}, verdict, bad_rows)
