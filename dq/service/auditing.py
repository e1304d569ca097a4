"""A staged batch under a contract: it is published with its bad rows held, or refused and kept."""

from __future__ import annotations

import uuid
from dataclasses import replace

from sqlglot import exp

from dq.backends.base.writer import LABEL
from dq.checks.request import Job
from dq.core.errors import BackendError
from dq.core.names import TableName
from dq.core.report import Report
from dq.quarantine.hold import audit
from dq.quarantine.labels import broke
from dq.quarantine.staged_batch import StagedBatch
from dq.quarantine.table import (
    REPORT_ID,
    STATE,
    HeldTable,
    Origin,
    equals,
    for_the_store,
    own_columns,
    refuse_our_names,
)
from dq.sql import build
from dq.sql.columns import Relation
from dq.store.identity import digest, stable_id
from dq.writes.commit import Landing
from dq.writes.conform import as_type_of
from dq.writes.ledger import write_id
from dq.writes.row_ids import CONTENT_ID, among, with_ids
from dq.writes.stage import Stage


def publish_audited(stage: Stage, landing: Landing, job: Job, source: TableName | None = None) -> Report:
    """`source` is the table that someone else wrote, if the batch is a copy of one. The report is not yet recorded."""
    session, writer = stage.session, stage.writer
    about = source or replace(landing.batch.name, name=stage.destination.name)
    report_id, holds = run_id_of(job), job.options.on_fail == "quarantine"
    if holds:
        refuse_our_names(landing.batch)
    held_table = HeldTable.beside(session, about)
    landing.recall(report_id, held_table.ids(equals(REPORT_ID, report_id)))
    batch = StagedBatch(stage, landing.batch, landing.existing, session.backend.ref(about))
    report = replace(audit(batch, job, keys_shift=landing.updates), id=report_id)
    rows, refused = None, _Refused(stage, job)
    if report.published and (held := batch.held) is not None:
        names = [*(column.name for column in landing.batch.columns), LABEL]
        rows = stage.scratch(with_ids(writer, build.derived(held, "dq_held"), names, landing.given, report_id))
        held_table.make_room(rows)
        if landing.replaces and _add_released(stage, held_table, rows, landing.batch, report_id):
            report = _unless_broken(report, batch.evaluate(replace(job, only="rows", samples=False)).report)
    if not report.published:
        report, table = replace(report, rows_held=0), landing.batch.name
        return _pointing_at(report, stage, table, source) if source else refused.keep(batch, table, report)
    landing.prepare()
    origin = origin_of(job, batch.sensitive)
    origin = replace(origin, table=stage.destination.name, keys=landing.keys, if_conflicts=landing.if_conflicts)
    with writer.atomically():
        held_table.put(rows, report, job.run, origin)
        landing.land()
    refused.forget()
    if rows:
        report = with_held(report, stage, held_table, rows, batch.sensitive)
    return _pointing_at(report, stage, landing.batch.name, about, held_table.name if rows and not source else None)


def run_id_of(job: Job) -> str:
    """The id that the report will be stored under."""
    return stable_id(Report(job.contract.id, job.contract.version, job.own_dataset.name, []), job.run)


def origin_of(job: Job, sensitive: frozenset[str]) -> Origin:
    return Origin(
        job.own_dataset.name,
        contract_path=str(job.contract.path) if job.contract.path else None,
        select=job.options.globs or (),
        sensitive=sorted(sensitive),
        moments={name: moment for name, moment in job.run.tokens().items() if name != "ds"},
    )


def with_held(report: Report, stage: Stage, table: HeldTable, rows: Relation, sensitive: frozenset[str]) -> Report:
    checks = [result.check_name for result in report.problems if result.row_level]
    return replace(
        report,
        held=for_the_store(stage.session, stage.scratch(table.with_row_ids(rows)), checks, sensitive),
        quarantine_table=stage.session.backend.ref(table.name),
        notes=[*report.notes, f"The held rows are in {table.name}."],
    )


def _add_released(stage: Stage, table: HeldTable, rows: Relation, batch: Relation, report_id: str) -> bool:
    """A retry replaces the table once more, which must not take away the rows that were released into it."""
    held_again = among(build.select([build.column(CONTENT_ID)], build.table(rows.name)), table.name.name)
    theirs = {column.name.casefold(): column for column in own_columns(table.relation or rows)}
    values = [as_type_of(stage.writer, theirs[column.name.casefold()], column) for column in batch.columns]
    still_released = equals(REPORT_ID, report_id), equals(STATE, "released"), held_again
    if not stage.writer.count(build.table(table.name), build.all_of(still_released)):
        return False
    stage.writer.insert(batch.name, [column.name for column in batch.columns], table.select(values, *still_released))
    return True


def _unless_broken(report: Report, with_released: Report) -> Report:
    """The batch may have changed since those rows were checked against it."""
    if with_released.status in ("pass", "warn"):
        return report
    broken = with_released.problems[0].check_name
    note = f"With the rows that were released from an earlier try, {broken} does not hold. Mend the batch."
    return replace(report, published=False, notes=[*report.notes, note])


def _pointing_at(
    report: Report, stage: Stage, staging: TableName, table: TableName, held: TableName | None = None
) -> Report:
    """Each result's query for its bad rows, on the table where those now are."""
    render, results = stage.session.dialect.render, []
    for result in report.results:
        sql = result.sql and result.sql.replace(render(build.table(staging)), render(build.table(table)))
        if held and result.status == "fail":
            own = build.both(equals(REPORT_ID, report.id), broke(result.check_name))
            sql = render(build.select([exp.Star()], build.table(held), own))
        results.append(replace(result, sql=sql))
    return replace(report, results=results)


class _Refused:
    """`<table>__refused_<task>_<run>`. A task's last refused batch stays until that run is published after all."""

    def __init__(self, stage: Stage, job: Job) -> None:
        run, self._stage = job.run, stage
        task, this_run = digest(run.dag_id, run.task_id, run.map_index)[:6], (write_id(run) or uuid.uuid4().hex)[:6]
        self._name = stage.writer.beside(stage.destination, f"__refused_{task}_{this_run}")

    def keep(self, batch: StagedBatch, table: TableName, report: Report) -> Report:
        writer = self._stage.writer
        try:
            batch.make_whole()
            for other in writer.tables_beside(self._name):
                if other.name[:-6] == self._name.name[:-6]:
                    writer.drop(other)
            writer.rename(table, self._name)
        except BackendError as error:
            return replace(report, notes=[*report.notes, f"The refused batch could not be kept: {error}"])
        note = f"{self._stage.destination} is as it was. The refused batch is in {self._name}."
        return _pointing_at(replace(report, notes=[*report.notes, note]), self._stage, table, self._name)

    def forget(self) -> None:
        self._stage.writer.drop(self._name)
