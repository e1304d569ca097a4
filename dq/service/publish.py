"""A publish, by which every task of dq's writes a table: stage, check, hold, commit, record."""

from __future__ import annotations

import logging
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.lookup import located
from dq.checks.implied import declared_keys, schema_changes_result, shape_of, with_slice_check
from dq.checks.request import CheckRequest, ResolvedTable
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, ContractViolation
from dq.core.names import TableName
from dq.core.report import Report
from dq.core.run import RunContext
from dq.core.table import Table
from dq.quarantine.earlier_tries import report_id_of
from dq.quarantine.hold import Hold
from dq.quarantine.origin import Origin
from dq.quarantine.refused import RefusedBatch
from dq.quarantine.split import check_and_split, recheck
from dq.quarantine.staged_batch import StagedBatch
from dq.quarantine.stored_rows import StoredRowsCheck
from dq.quarantine.supersede import Superseded
from dq.quarantine.table import QuarantineTable, refuse_reserved_names
from dq.service.failures import Attempted, under_contract
from dq.service.inputs import CheckInput, history
from dq.service.outcome import conclude
from dq.service.report_identity import known_by
from dq.sql.build import Sql
from dq.sql.shape import Shape
from dq.writes.commit import PendingWrite, commit, prepare
from dq.writes.ledger.attempt import Identity
from dq.writes.ledger.write_id import WriteId
from dq.writes.modes.base import WriteMode
from dq.writes.request import Write
from dq.writes.stage import Fill, Stage, staged, whole_table

log = logging.getLogger(__name__)

_OUTSIDE_AIRFLOW = RunContext()


@dataclass(frozen=True)
class Published:
    table: Table
    """With its backend and schema filled in."""
    report: Report | None
    rows: int
    """How many of the batch's rows are in the table."""


def publish(
    backend: Backend,
    write: Write,
    fill: Fill,
    *,
    contract: Any = None,
    options: CheckOptions | None = None,
    run: RunContext = _OUTSIDE_AIRFLOW,
    write_id: WriteId | None = None,
) -> Published:
    """Have `fill` create a staging table, check it if there is a contract, and publish it in one transaction.

    `write_id` is what all tries of this write share; by default the task instance.
    The report is recorded, and so is any failure.
    Raises `ContractViolation` or `CheckError` as the policy says, with the target as it was.
    """
    attempted = Attempted(options or CheckOptions(), run, write.replace_where, backend)
    with nullcontext() if contract is None else under_contract(write.table, contract, lambda: attempted):
        return _publish(backend, write, fill, contract, attempted.options, run, write_id)


def _publish(
    backend: Backend,
    write: Write,
    fill: Fill,
    contract: Any,
    options: CheckOptions,
    run: RunContext,
    write_id: WriteId | None,
) -> Published:
    mode = write.mode
    identity = Identity(write_id or WriteId.of_task(run), write.on_rerun)
    backend = backend.for_database(write.table.metadata.database)
    data = None if contract is None else CheckInput.staged_for(write.table, backend, contract, options)
    backend = data.backend if data else backend
    backend.require_write_mode(mode.name)

    with (
        backend.writing() as session,
        staged(session, write.destination(session), checked=bool(data), part=write.replace_where) as stage,
    ):
        if stage.target:
            stage.writer.require_writable(stage.target, replacing=mode.replaces_rows)
        fill(stage)
        with whole_table(stage):
            if data:
                run = known_by(write_id, run, write, stage) if write_id else run
                report, rows = check_and_commit(stage, mode, data.request(run), data.resolve(session), identity)
            else:
                report, rows = None, commit_unchecked(stage, mode, identity, run)

    table = located(write.table, session, stage.destination)
    if report:
        if mode.replaces_table and options.where:
            report = _with_warning_of_where(report, stage.destination)
        report = conclude(report, table, options, run).report
    log.info("Published %s rows to %s in %s", f"{rows:,}", stage.destination, backend.description)
    return Published(table, report, rows)


def commit_unchecked(stage: Stage, mode: WriteMode, identity: Identity, run: RunContext) -> int:
    """The number of rows that were published. Rows that earlier writes held are superseded all the same."""
    pending = prepare(stage, mode, identity)
    superseded = Superseded(QuarantineTable.beside(stage.session, stage.destination), pending)
    return commit(pending, before=lambda: superseded.mark(run))


def check_and_commit(
    stage: Stage,
    mode: WriteMode,
    request: CheckRequest,
    table: ResolvedTable,
    identity: Identity,
    *,
    copy_of: TableName | None = None,
    left_out: Sql | None = None,
) -> tuple[Report, int]:
    """The report, not yet recorded, and the number of rows that were published.

    `copy_of` is the table that someone else wrote, if the staged rows are a copy of one. The report is then about it.
    `left_out` is the condition on the held rows of earlier runs that the copy lacks, which stay open.
    """
    about = copy_of or stage.target_name
    report_id = report_id_of(request)
    write_id = identity.write_id.value if identity.write_id else None
    hold = Hold(stage, about, request, report_id, write_id)
    refused = RefusedBatch(stage, request.run, identity.write_id)

    # Stage: give the rows the target's shape, so that what is checked is what is published.
    identity = replace(identity, keys=declared_keys(request), report_id=report_id, held_by=hold.held_by)
    pending = prepare(
        stage, mode, identity, Shape(request.own_dataset.declared_types) if copy_of else shape_of(request)
    )
    if within := pending.batch.slice:
        request = with_slice_check(request, within.text, within.outside)
    if request.options.on_fail == "quarantine":
        refuse_reserved_names(pending.batch.table)

    # Check: under quarantine, the bad rows leave the staging table.
    table = replace(table, reported_as=stage.session.backend.ref(about))
    of_columns = None if copy_of else schema_changes_result(request.own_dataset, pending.column_changes)
    batch = StagedBatch(pending, table, history, of_columns)
    report = replace(check_and_split(batch, request), id=report_id, slice=within.text if within else None)

    if report.published and pending.mode.drop_ignored_duplicates(stage, pending.batch):
        report = recheck(batch, request, report, "Without the duplicates that the merge ignores")

    # Hold: make them ready for the quarantine table.
    if report.published and (bad_rows := batch.bad_rows) is not None:
        hold.stage_rows(bad_rows, pending.batch)
        if hold.restore_released(pending):
            report = recheck(batch, request, report, "With the rows that were released from an earlier try")

    # Commit: the good rows, the held ones and the end of those that they supersede, in one transaction.
    if report.published:
        origin = Origin.of(request, batch.sensitive).written_by(pending, write_id, table)
        put_held_rows = partial(hold.put, report, origin, hold.superseding(pending, left_out))
        stored = StoredRowsCheck(stage, request, table)
        try:
            rows = commit(pending, before=put_held_rows, check_stored=stored)
        except (ContractViolation, CheckError):
            report = replace(report, published=False)
        report = stored.added_to(report)

    if not report.published:
        report = _with_column_changes(replace(report, rows_held=0), pending)
        return (batch.with_queries_on(copy_of, report) if copy_of else refused.keep(pending, batch, report)), 0
    refused.drop()

    report = batch.with_queries_on(about, hold.described(_with_column_changes(report, pending), batch.sensitive))
    return (report if copy_of else hold.with_queries_on_held_rows(report)), rows


def _with_column_changes(report: Report, pending: PendingWrite) -> Report:
    return replace(report, notes=[*report.notes, *(change.message for change in pending.column_changes)])


def _with_warning_of_where(report: Report, table: TableName) -> Report:
    warning = (
        f"`where` only chooses the rows that are checked: this write replaces all of {table}. "
        "To replace only the rows that meet a condition, pass it as replace_where."
    )
    log.warning("%s", warning)
    return replace(report, notes=[*report.notes, warning])
