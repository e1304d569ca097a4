"""Quarantine for what someone else wrote. The source is never changed, and the next task gets its good rows."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace

from sqlglot import exp

from dq.backends.base.session import Session
from dq.backends.base.writer import LABEL
from dq.checks.request import Evaluation, Job
from dq.checks.runner import evaluate
from dq.core.errors import BackendError, UsageError
from dq.core.file import File
from dq.core.report import Report
from dq.core.table import TEMP_PREFIX, Metadata, Table
from dq.quarantine.frame_batch import FrameBatch, sampled
from dq.quarantine.hold import audit, beyond_holding
from dq.quarantine.labels import labelled
from dq.quarantine.staged_batch import timed
from dq.quarantine.table import CONTRACT, REPORT_ID, HeldTable, equals, refuse_our_names
from dq.rules.subject import Subject
from dq.service.auditing import origin_of, publish_audited, run_id_of, with_held
from dq.service.policy import Outcome
from dq.service.targets import Target
from dq.sql import build
from dq.sql.build import Sql
from dq.writes.commit import Landing, Write
from dq.writes.row_ids import CONTENT_ID, fingerprint, fingerprint_in, with_ids
from dq.writes.stage import staged


def check_and_hold(target: Target, job: Job) -> Outcome:
    """The report is not yet recorded."""
    if target.is_local:
        return _hold_local(target, job)
    report_id = run_id_of(job)
    with target.backend.reading() as session:
        job = _with_earlier_try(target.located(session, job), report_id)
        found = evaluate(session, job)
        report = replace(found.report, id=report_id)
        if found.subject is None:
            return Outcome(replace(report, published=False), target.value)
        held_before = _held_outside_scope(session, found.subject, job)
        tried_before = _has_rows(session, found.subject, equals(REPORT_ID, report_id))
        if job.options.copy_only:
            report = replace(report, held=sampled(session, found))
    name = found.subject.relation.name
    source = (
        target.value
        if isinstance(target.value, Table)
        else Table(name.name, target.backend.name, Metadata(name.schema, name.catalog))
    )
    if job.options.copy_only:
        copies = found.bad_rows or (tried_before and report.status != "error")
        return Outcome(_copy(target, job, found, found.subject, report) if copies else report, source)
    if report.status in ("fail", "error") and (refusal := beyond_holding(replace(found, report=report), job)):
        return Outcome(refusal, source)
    if found.bad_rows or held_before is not None:
        return _hand_on_good_rows(target, job, found.subject, report, held_before)
    if tried_before:
        with target.backend.writing() as session:
            HeldTable.beside(session, name).put(None, report, job.run, origin_of(job, found.sensitive))
    return Outcome(replace(report, published=True), source)


def _hand_on_good_rows(target: Target, job: Job, subject: Subject, first: Report, left_out: Sql | None) -> Outcome:
    """A copy is checked anew, since the source may change at any moment, and a view would stand in its owner's way."""
    source, options = subject.relation.name, job.options
    with target.backend.writing() as session:
        # What only part of the contract or of the rows was checked for is good for this run alone.
        partial = options.where or options.select is not None
        name = session.writer.beside(source, f"__good_{job.contract.id}"[:40])
        name = replace(name, name=session.dialect.stored_name(TEMP_PREFIX + first.id)) if partial else name
        with staged(session, name) as stage:
            session.use_utc()
            stage.create_as(build.select([exp.Star()], subject.source, left_out and exp.Not(this=left_out)))
            where = Metadata(source.schema, source.catalog)
            good = Table(name.name, getattr(target.value, "conn_id", None) or target.backend.name, where)
            report = publish_audited(stage, Landing(stage, Write(good)), job, source)
    checked = {result.dataset for result in report.results}
    others = [result for result in first.results if result.dataset not in checked]
    skipped = [item for item in report.skipped if item.name not in {result.dataset for result in others}]
    notes = [*report.notes, *([f"The good rows are in {name}."] if report.published else [])]
    return Outcome(replace(report, results=report.results + others, skipped=skipped, notes=notes), good)


def _copy(target: Target, job: Job, found: Evaluation, subject: Subject, report: Report) -> Report:
    """airflow-dq's quarantine, which needed no right to write in the warehouse: without it, the samples stand."""
    report = replace(report, published=True, rows_held=max((held.total for held in report.held), default=0))
    try:
        refuse_our_names(subject.relation)
        with target.backend.writing() as session, staged(session, subject.relation.name) as stage:
            session.use_utc()
            table, rows = HeldTable.beside(session, subject.relation.name), None
            if found.bad_rows:
                every_row, is_bad = labelled(subject, found.bad_rows)
                columns, bad = subject.relation.columns, build.derived(every_row.where(is_bad), "dq_held")
                with timed(stage):
                    rows = stage.scratch(
                        with_ids(stage.writer, bad, [*(c.name for c in columns), LABEL], columns, report.id)
                    )
                table.make_room(rows)
            with stage.writer.atomically():
                table.put(rows, report, job.run, origin_of(job, found.sensitive))
            if rows:
                counted = replace(report, rows_held=stage.writer.count(build.table(rows.name)))
                report = with_held(counted, stage, table, rows, found.sensitive)
    except (BackendError, UsageError) as error:
        return replace(report, notes=[*report.notes, f"Only the store keeps bad rows, up to quarantine_limit: {error}"])
    return report


def _with_earlier_try(job: Job, report_id: str) -> Job:
    """An earlier try has moved an incremental run's mark past the rows that it held. This one must hold them too."""
    if (new_rows := job.new_rows) is None:
        return job

    def widened(session: Session, subject: Subject) -> Sql | None:
        if not known:
            new, own = new_rows(session, subject), equals(REPORT_ID, report_id)
            retried = new is not None and _has_rows(session, subject, own)
            known.append(build.any_of([new, _was_held(session, subject, own)]) if new and retried else new)
        return known[0]

    known: list[Sql | None] = []
    return replace(job, new_rows=widened)


def _held_outside_scope(session: Session, subject: Subject, job: Job) -> Sql | None:
    """In an incremental run: the rows that earlier runs held, which are still in the source and no longer judged."""
    start = exp.Substring(
        this=build.column(CONTRACT), start=build.number(1), length=build.number(len(job.contract.id) + 1)
    )
    of_contract = exp.EQ(this=start, expression=build.text(f"{job.contract.id}@"))
    if subject.new_rows is None or not _has_rows(session, subject, of_contract):
        return None
    is_old = build.is_null(build.when(subject.new_rows, build.number(1)))
    return exp.Paren(this=build.all_of([is_old, _was_held(session, subject, of_contract)]))


def _has_rows(session: Session, subject: Subject, condition: Sql) -> bool:
    return HeldTable.beside(session, subject.relation.name).first(condition) is not None


def _was_held(session: Session, subject: Subject, condition: Sql) -> Sql:
    held = HeldTable.beside(session, subject.relation.name).select(
        [fingerprint_in(build.column(CONTENT_ID))], condition
    )
    return exp.In(this=fingerprint(session.writer, subject.relation.columns), query=exp.Subquery(this=held))


def _hold_local(target: Target, job: Job) -> Outcome:
    with ExitStack() as sessions:
        session = sessions.enter_context(target.backend.reading())
        # With no quarantine table to remember earlier runs' bad rows by, every row has to be judged.
        job = replace(target.located(session, job), new_rows=None)
        batch = FrameBatch(sessions, session, target.value)
        report = audit(batch, job)
    if not (report.published and report.rows_held):
        return Outcome(replace(report, rows_held=0), target.value)
    report = replace(report, held=list(batch.held.values()))
    if not isinstance(target.value, File):
        return Outcome(report, batch.rows)

    from dq.files.writer import write
    from dq.service.xcom_frames import in_storage

    good = in_storage(job.run, f"good-{run_id_of(job)}.parquet")
    write(batch.rows.to_reader(), good)
    return Outcome(replace(report, notes=[*report.notes, f"The good rows are in {good.label}."]), good)
