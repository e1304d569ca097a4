"""A staging table under audit. It is read as any table is, and its bad rows move to scratch tables beside it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from sqlglot import exp

from dq.backends.base.writer import LABEL
from dq.checks.request import Evaluation, Job
from dq.checks.row_hints import RowHint, standing_at
from dq.checks.runner import run_contract
from dq.core import options, settings
from dq.core.errors import BackendError
from dq.core.report import TableRef
from dq.quarantine.labels import broke, labelled
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation
from dq.writes.stage import Stage


class StagedBatch:
    def __init__(self, stage: Stage, table: Relation, existing: Sql | None, place: TableRef) -> None:
        """`place` is the table that reports are about."""
        self._stage, self._table, self._existing, self._place = stage, table, existing, place
        self._names = [column.name for column in table.columns]
        self._position = stage.writer.position_in(table)
        self._moved: list[Sql] = []
        self.sensitive: frozenset[str] = frozenset()
        stage.writer.analyze(table.name)

    def evaluate(self, job: Job) -> Evaluation:
        history, own = job.history, job.own_dataset.name
        job = replace(
            job,
            table=self._table.name,
            existing=self._existing,
            position=self._position if job.tuned and job.options.on_fail == "quarantine" else None,
            history=lambda report: history(replace(report, table=self._place) if report.dataset == own else report),
        )
        found = run_contract(self._stage.session.backend, job)
        self.sensitive |= found.sensitive
        return replace(found, report=replace(found.report, table=self._place))

    def set_apart(self, found: Evaluation, subject: Subject, bad_rows: Mapping[str, BadRows]) -> int:
        hints = dict(islice(found.row_hints.items(), subject.dialect.max_columns))
        moved = (hints and self._follow(subject, bad_rows, hints)) or self._move(subject, bad_rows, {})
        self._moved.append(moved)
        return self._stage.writer.count(moved)

    @property
    def held(self) -> Sql | None:
        """A query for the rows that were set apart, with LABEL."""
        rows: Sql | None = None
        for table in self._moved:
            part = build.select(map(build.column, [*self._names, LABEL]), table)
            rows = part if rows is None else exp.Union(this=rows, expression=part, distinct=False)
        return rows

    def make_whole(self) -> None:
        for table in self._moved:
            self._put_back(table)
        self._moved.clear()

    def _follow(self, subject: Subject, bad_rows: Mapping[str, BadRows], hints: Mapping[str, RowHint]) -> Sql | None:
        """None, with the batch whole, if the leads miss a row: SQL may not spell a key, or VACUUM FULL moved it."""
        session = self._stage.session
        try:
            moved = self._move(subject, bad_rows, hints)
        except BackendError as error:
            if type(error) is not BackendError:
                raise
            return None
        [counts] = session.query(build.select((session.dialect.count_if(broke(name)) for name in hints), moved)).rows
        if list(counts) == [hint.count for hint in hints.values()]:
            return moved
        self._put_back(moved)
        return None

    def _move(self, subject: Subject, bad_rows: Mapping[str, BadRows], hints: Mapping[str, RowHint]) -> Sql:
        into, writer = self._stage.new_name(), self._stage.writer
        tests = {name: hints[name].rows if name in hints else rows for name, rows in bad_rows.items()}
        located = {name: hint.positions for name, hint in hints.items() if hint.positions}
        suspects = None
        if located and self._position:
            position = build.column(self._position, subject.alias)
            suspects = standing_at(dict.fromkeys(located.values()), position, writer.position_type)
        with timed(self._stage):
            writer.move_rows(self._table, *labelled(subject, tests, suspects, located), into, LABEL)
        return build.table(into)

    def _put_back(self, moved: Sql) -> None:
        self._stage.writer.insert(self._table.name, self._names, build.select(map(build.column, self._names), moved))


@contextmanager
def timed(stage: Stage) -> Iterator[None]:
    """A rule's SQL gets no more time in a writing session than in a reading one."""
    stage.session.timeout_s = settings.get(options.STATEMENT_TIMEOUT_S)
    try:
        yield
    finally:
        stage.session.timeout_s = 0
