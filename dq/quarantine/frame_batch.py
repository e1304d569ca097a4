"""A frame or a file under check. It has no table beside it, so its bad rows are kept only as the store's samples."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, cast

from sqlglot import exp

from dq.backends.base.backend import AttachedData
from dq.backends.base.session import Session
from dq.backends.duckdb.backend import DuckDBBackend
from dq.backends.duckdb.session import DuckDBSession
from dq.checks.request import CheckRequest, Evaluation, History, ResolvedTable
from dq.checks.runner import evaluate
from dq.checks.samples import Sampler, SampleRequest
from dq.core import options, settings
from dq.core.file import File
from dq.core.report import HeldRows
from dq.quarantine.frame_split import split_frame
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql import build


class FrameBatch:
    updates_rows = False

    def __init__(
        self, sessions: ExitStack, session: Session, rows: Any, table: ResolvedTable, history: History
    ) -> None:
        """`session` has `rows` attached. Each round opens a session on the remaining rows, which `sessions` closes."""
        self._sessions = sessions
        self._session = cast(DuckDBSession, session)
        self._table = table
        self._history = history
        self.rows = rows
        self.held: dict[str, HeldRows] = {}

    def evaluate(self, request: CheckRequest) -> Evaluation:
        return evaluate(self._session, request, self._table, self._history)

    def take_out(self, found: Evaluation, subject: Subject, bad_rows: Mapping[str, BadRows]) -> int:
        session, limit = self._session, settings.get(options.QUARANTINE_LIMIT)
        for more in sampled(session, found):
            before = self.held.get(more.check_name) or HeldRows(more.check_name, 0)
            total, rows = before.total + more.total, [*before.rows, *more.rows][:limit]
            self.held[more.check_name] = HeldRows(more.check_name, total, rows)
        if isinstance(self.rows, File):
            everything = session.dialect.render(build.select([exp.Star()], subject.source))
            self.rows = session.watched(lambda: session.connection.sql(everything).to_arrow_table())
        self.rows, bad = split_frame(session, subject, bad_rows, self.rows)
        backend = cast(DuckDBBackend, session.backend).with_sources(
            {subject.relation.name.name: AttachedData(self.rows)}
        )
        self._session = cast(DuckDBSession, self._sessions.enter_context(backend.reading()))
        return len(bad)


def sampled(session: Session, found: Evaluation) -> list[HeldRows]:
    """For each check, its total and as many of its bad rows as the store keeps."""
    totals = {result.check_name: result.rows_failed or 0 for result in found.report.results}
    limit = settings.get(options.QUARANTINE_LIMIT)
    samples = {
        name: SampleRequest(bad, min(limit, totals[name])) for name, bad in found.bad_rows.items() if totals[name]
    }
    if found.subject and limit:
        Sampler(session, found.subject, found.sensitive).fetch(list(samples.values()))
    return [HeldRows(name, totals[name], sample.rows) for name, sample in samples.items()]
