"""An incremental check's high-water mark: read from the store before the run, and moved after it."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from dq.backends.base.session import Session
from dq.checks.incremental import Increment, IncrementalColumn
from dq.checks.request import CheckRequest, ResolvedTable
from dq.checks.runner import own_subject
from dq.core.errors import BackendError, StoreError
from dq.core.file import File
from dq.core.frames import frame_kind
from dq.core.high_water import MarkKey
from dq.core.report import Report
from dq.core.secrets import mask_url
from dq.core.table import Table
from dq.sql.errors import Unmeasurable
from dq.store.marks import advance_mark, read_mark

log = logging.getLogger(__name__)


class IncrementalRun:
    """Pass the table through `narrowed` and the report through `described`; `advance` unless the run failed."""

    def __init__(self, request: CheckRequest, target: object) -> None:
        self._target = target
        self._request = request
        self._key: MarkKey | None = None
        self._increment: Increment | None = None

    def narrowed(self, session: Session, table: ResolvedTable) -> ResolvedTable:
        """The table with the rows that are past the mark."""
        try:
            if subject := own_subject(session, self._request, table):
                column = IncrementalColumn(session, self._request, subject)
                if reason := self._reason_for_no_mark(column):
                    self._increment = Increment(None, f"All rows were checked: {reason}.", None)
                else:
                    self._key = column.mark_key(self._sources())
                    self._increment = _increment(column, self._key)
        except (Unmeasurable, BackendError) as error:
            return replace(table, problem=str(error))
        return replace(table, new_rows=self._increment.rows if self._increment else None, scope=self._scope)

    def described(self, report: Report) -> Report:
        if self._increment is None:
            return report
        if self._increment.rows is None:
            return replace(report, notes=[*report.notes, self._increment.description])
        return replace(report, scope=self._scope)

    def advance(self) -> None:
        if self._key and self._increment and (reached := self._increment.reached):
            try:
                advance_mark(self._key, reached.value, reached.rows_at, restart=self._increment.rows is None)
            except StoreError as error:
                log.warning("The high-water mark stays where it was, so these rows will be checked again. %s", error)

    @property
    def _scope(self) -> str | None:
        if self._increment is None or self._increment.rows is None:
            return None
        return ", ".join(filter(None, [self._request.options.where, self._increment.description]))

    def _reason_for_no_mark(self, column: IncrementalColumn) -> str | None:
        own = self._request.own_dataset
        given = self._request.options.tables or {}
        if any(map(frame_kind, (self._target, given.get(own.name), given.get(own.table)))):
            return "nothing tells one frame from another, so a frame has no high-water mark"
        return "the high-water mark would store a value of a sensitive column" if column.is_sensitive else None

    def _sources(self) -> list[object]:
        others = sorted((self._request.options.tables or {}).items())
        own = [_identity(self._target)] if isinstance(self._target, File) else []
        return [*own, *((name, _identity(other)) for name, other in others)]


def _identity(data: object) -> object:
    if isinstance(data, File):
        path = data.label if "://" in data.path else str(Path(data.path).expanduser().absolute())
        return path, sorted((name, value) for name, value in vars(data).items() if name != "path" and value is not None)
    if isinstance(data, Table):
        return mask_url(data.conn_id), data.metadata.database, data.metadata.schema, None if data.temp else data.name
    return data if isinstance(data, str) else None


def _increment(column: IncrementalColumn, key: MarkKey) -> Increment:
    try:
        mark = read_mark(key)
    except StoreError:
        return column.all_rows("the store, which keeps the high-water mark, cannot be read")
    return column.rows_past(mark) if mark else column.all_rows("this contract version has no earlier run that passed")
