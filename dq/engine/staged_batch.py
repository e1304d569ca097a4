"""A staging table under audit. It is read as any table is, and its bad rows move to scratch tables beside it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from sqlglot import exp

from dq.backends.publisher import LABEL
from dq.core import options, settings
from dq.core.report import TableRef
from dq.engine.flags import flags_for
from dq.engine.job import Evaluation, Job
from dq.engine.run import run_contract
from dq.engine.staging import Stage
from dq.rules.probe import BadRows
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation


class StagedBatch:
    def __init__(self, stage: Stage, table: Relation, existing: Sql | None, place: TableRef) -> None:
        """`place` is the table that reports are about."""
        self._stage, self._table, self._existing, self._place = stage, table, existing, place
        self._names = [column.name for column in table.columns]
        self._moved: list[Sql] = []
        self.sensitive: frozenset[str] = frozenset()
        stage.publisher.analyze(table.name)

    def evaluate(self, job: Job) -> Evaluation:
        history, own = job.history, job.own_dataset.name
        job = replace(
            job,
            table=self._table.name,
            existing=self._existing,
            history=lambda report: history(replace(report, table=self._place) if report.dataset == own else report),
        )
        found = run_contract(self._stage.session.backend, job)
        self.sensitive |= found.sensitive
        return replace(found, report=replace(found.report, table=self._place))

    def set_apart(self, found: Evaluation, subject: Subject, bad_rows: Mapping[str, BadRows]) -> int:
        into, publisher = self._stage.new_name(), self._stage.publisher
        with timed(self._stage):
            publisher.move_rows(self._table, *labelled(subject, bad_rows), into)
        self._moved.append(build.table(into))
        return publisher.count(build.table(into))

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
            self._stage.publisher.insert(
                self._table.name, self._names, build.select(map(build.column, self._names), table)
            )
        self._moved.clear()


def labelled(subject: Subject, bad_rows: Mapping[str, BadRows]) -> tuple[exp.Select, Sql]:
    """A query for every row with LABEL, a JSON list of the checks that it broke, and the condition that it has one."""
    flags = flags_for(subject.relation, list(bad_rows.values()))
    parts = [
        build.when(build.not_null(flag), build.text(f", {listed(name)}"), build.text(""))
        for flag, name in zip(flags.values, bad_rows, strict=True)
    ]
    names = exp.Substring(this=build.concatenated(*parts), start=build.number(3))
    label = build.when(flags.any(), build.concatenated(build.text("["), names, build.text("]")))
    values = [*(column.sql for column in subject.relation.columns), build.named(label, LABEL)]
    return build.select(values, subject.source, joins=flags.joins), flags.any()


def listed(check_name: str) -> str:
    """A check's name as it stands in LABEL."""
    return json.dumps(check_name, ensure_ascii=False)


@contextmanager
def timed(stage: Stage) -> Iterator[None]:
    """A rule's SQL gets no more time in a writing session than in a reading one."""
    stage.session.timeout_s = settings.get(options.STATEMENT_TIMEOUT_S)
    try:
        yield
    finally:
        stage.session.timeout_s = 0
