"""An incremental check's high-water mark: read from the store before the run, and moved after it."""

from __future__ import annotations

import logging
from dataclasses import replace

from dq.backends.base.session import Session
from dq.checks.incremental import Increment, IncrementalColumn
from dq.checks.request import CheckRequest, ResolvedTable
from dq.checks.runner import own_subject
from dq.core.errors import BackendError, StoreError
from dq.core.high_water import MarkKey
from dq.core.report import Report
from dq.sql.errors import Unmeasurable
from dq.store.marks import advance_mark, read_mark

log = logging.getLogger(__name__)


class IncrementalRun:
    """Pass the table through `narrowed` and the report through `described`; `advance` unless the run failed."""

    def __init__(self, request: CheckRequest) -> None:
        self._request = request
        self._key: MarkKey | None = None
        self._increment: Increment | None = None

    def narrowed(self, session: Session, table: ResolvedTable) -> ResolvedTable:
        """The table with the rows that are past the mark."""
        try:
            if subject := own_subject(session, self._request, table):
                column = IncrementalColumn(session, self._request, subject)
                self._key = column.mark_key()
                self._increment = _increment(column, self._key)
        except (Unmeasurable, BackendError) as error:
            return replace(table, problem=str(error))
        return replace(table, new_rows=self._increment.rows if self._increment else None)

    def described(self, report: Report) -> Report:
        if self._increment is None:
            return report
        if self._increment.rows is None:
            return replace(report, notes=[*report.notes, self._increment.description])
        return replace(report, scope=", ".join(filter(None, [report.scope, self._increment.description])))

    def advance(self) -> None:
        if self._key and self._increment and (reached := self._increment.reached):
            try:
                advance_mark(self._key, reached.value, reached.rows_at, restart=self._increment.rows is None)
            except StoreError as error:
                log.warning("The high-water mark stays where it was, so these rows will be checked again. %s", error)


def _increment(column: IncrementalColumn, key: MarkKey) -> Increment:
    try:
        mark = read_mark(key)
    except StoreError:
        return column.all_rows("the store, which keeps the high-water mark, cannot be read")
    return column.rows_past(mark) if mark else column.all_rows("this contract version has no earlier run that passed")
