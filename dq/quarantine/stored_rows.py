"""Checking what the target will really have: rows that triggers changed, and keys that row security hides."""

from __future__ import annotations

from dataclasses import replace

from dq.checks.bad_rows_sql import without_sql
from dq.checks.request import CheckRequest, ResolvedTable
from dq.checks.runner import evaluate
from dq.core.errors import CheckError, ContractViolation, UsageError
from dq.core.report import Report, Result, worst
from dq.sql.columns import Relation
from dq.writes.commit import PendingWrite
from dq.writes.stage import Stage
from dq.writes.triggers import StoredRows


class StoredRowsCheck:
    """For `commit`, which calls it in its transaction if the target has triggers. Raising rolls the write back."""

    def __init__(self, stage: Stage, request: CheckRequest, table: ResolvedTable) -> None:
        self._stage = stage
        self._request = replace(request, options=replace(request.options, causes=False))
        self._table = table
        self._worse: dict[str, Result] = {}

    def __call__(self, rows: StoredRows) -> None:
        stored = self._check(rows.stored, rows)
        if not stored.problems:
            return
        # The checks have let these rows through once, so only what the triggers made worse counts.
        planned = {result.check_name: result for result in self._check(rows.planned, rows).results}
        self._worse = {
            result.check_name: without_sql(
                result, "The check read the rows as triggers left them, in a table that is gone."
            )
            for result in stored.problems
            if _is_worse(result, planned.get(result.check_name))
        }
        status = worst(result.status for result in self._worse.values()) if self._worse else "pass"
        if status == "error" or (status == "fail" and self._request.options.on_fail != "warn"):
            report = replace(self.added_to(stored), published=False)
            raise (CheckError if status == "error" else ContractViolation)(report)

    @property
    def note(self) -> str:
        return f"Triggers of {self._stage.destination} changed the rows, which then broke {', '.join(self._worse)}."

    def added_to(self, report: Report) -> Report:
        """The report, with the results that got worse in place of the batch's."""
        if not self._worse:
            return report
        results = {result.check_name: result for result in report.results} | self._worse
        return replace(report, results=list(results.values()), notes=[*report.notes, self.note])

    def _check(self, table: Relation, rows: StoredRows) -> Report:
        with self._stage.session.reading_own_writes() as session:
            resolved = replace(self._table, name=table.name, existing=rows.existing)
            return evaluate(session, self._request, resolved).report


def refuse_hidden_keys(pending: PendingWrite, request: CheckRequest, report: Report) -> None:
    target = pending.stage.target
    if not (target and target.may_hide_rows):
        return
    ran = {result.check_name for result in report.results}
    for check in request.own_dataset.checks:
        if check.name in ran and check.rule and check.rule.compares_keys:
            raise UsageError(
                f"Row security may hide rows of {target.name} from this role, so {check.name} cannot be checked and "
                "nothing was written. Write as a role that sees every row, such as the table's owner."
            )


def _is_worse(stored: Result, planned: Result | None) -> bool:
    if planned is None or stored.status != planned.status:
        return planned is None or worst([stored.status, planned.status]) == stored.status
    return (stored.rows_failed or 0) > (planned.rows_failed or 0)
