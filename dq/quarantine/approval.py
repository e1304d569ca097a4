"""Publishing a refused batch as it is, on a person's word."""

from __future__ import annotations

import logging
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime

from dq.backends.base.session import Session
from dq.backends.base.writer import ColumnSpec
from dq.core.errors import BackendError, DqError
from dq.core.names import TableName
from dq.core.report import Approval, Report
from dq.core.run import RunContext
from dq.core.sensitive import masking
from dq.quarantine.supersede import Superseded
from dq.quarantine.table import QuarantineTable
from dq.sql import build
from dq.sql.columns import RAW_LINE
from dq.writes.commit import PendingWrite, commit, prepare
from dq.writes.ledger.attempt import Identity
from dq.writes.ledger.table import Ledger
from dq.writes.ledger.write_id import WriteId
from dq.writes.modes.stored import mode_from_json
from dq.writes.refusals.notes import ApprovedBatch, Refusal, shape_from_json
from dq.writes.refusals.overtaking import overtaken_how
from dq.writes.stage import Stage, staged

log = logging.getLogger(__name__)

_WAY_OUT = "To write its rows all the same, mute the checks with --let-through and clear the task."


class NotApprovable(DqError):
    """The batch cannot be published any more, or never could."""


def publish_refused(
    session: Session, destination: TableName, report: Report, run: RunContext, approval: Approval
) -> ApprovedBatch:
    """The rows and the note of their approval commit together. A batch that has such a note is not written again."""
    with staged(session, destination) as stage:
        ledger = Ledger(stage)
        if (refusal := Refusal.find(ledger, report.id)) is None:
            if earlier := ApprovedBatch.find(ledger, report.id):
                return earlier
            raise _no_longer_noted(stage, report)
        if datetime.fromisoformat(refusal.checked_at) != report.executed_at:
            raise NotApprovable(
                "Another try of this write was refused since, and is not recorded yet, so nothing was written. "
                "Look at the run again once it is."
            )
        with masking({destination.name, *refusal.given}) if refusal.has_sensitive_columns else nullcontext():
            return _publish(stage, refusal, run, approval)


def _publish(stage: Stage, refusal: Refusal, run: RunContext, approval: Approval) -> ApprovedBatch:
    pending = _staged_again(stage, refusal)
    ledger = pending.attempt.ledger
    if how := overtaken_how(pending, refusal):
        raise _overtaken(stage, how)
    rows = stage.writer.count(pending.batch.source())
    same = refusal.report_id, refusal.write_id, refusal.digest, refusal.stamps
    approved = ApprovedBatch(*same, approval.at, approval.by, approval.reason, rows)
    superseded = Superseded(QuarantineTable.beside(stage.session, stage.destination), pending)

    def note_approval() -> None:
        refusal.drop_from(ledger)
        approved.add_to(ledger)

    commit(pending, before=lambda: superseded.mark(run, refusal.report_id), after=note_approval)
    try:
        stage.writer.drop(refusal.kept_in(stage))
    except BackendError as error:
        log.warning("The batch is published, and its copy in %s can be dropped. %s", refusal.table, error)
    return approved


def _staged_again(stage: Stage, refusal: Refusal) -> PendingWrite:
    """Only the columns that the task gave, so that defaults and a merge's other columns are as they would be now."""
    mode, name = mode_from_json(refusal.mode), refusal.kept_in(stage)
    if refusal.has_held_rows and not mode.replaces_rows:
        raise NotApprovable(
            f"An earlier try of this write was published to {stage.destination}, and its bad rows are in quarantine. "
            f"This batch could double them, so nothing was written. Release those rows instead. {_WAY_OUT}"
        )
    kept = stage.session.find(name)
    if kept is None:
        raise _dropped(name)
    columns = [column for given in (*refusal.given, *refusal.carried) if (column := kept.find(given))]
    if stage.target:
        stage.writer.require_writable(stage.target, replacing=mode.replaces_rows)
    stage.carried = refusal.carried
    stage.constraints = [ColumnSpec(**spec) for spec in refusal.constraints]
    stage.create_as(build.select([column.sql for column in columns], build.table(kept.name)))
    write_id = WriteId(refusal.write_id) if refusal.write_id else None
    identity = Identity(write_id, refusal.on_rerun, refusal.keys, refusal.report_id)
    pending = prepare(stage, mode, identity, shape_from_json(refusal.shape))
    own = tuple(column for column in columns if column.name in refusal.given or column.name.lower() == RAW_LINE)
    if stage.writer.digest(replace(kept, columns=own)) != refusal.kept_digest:
        raise NotApprovable(
            f"{name} was edited since its rows were checked, so nothing was written. Fix the rows at their source "
            "and clear the task, or publish that table with dq.publish, which checks it."
        )
    return pending


def _no_longer_noted(stage: Stage, report: Report) -> NotApprovable:
    if report.refused_table is None:
        return NotApprovable(f"This batch was approved already, so nothing was written to {stage.destination}.")
    name = replace(stage.destination, name=report.refused_table.name, schema=report.refused_table.schema)
    if stage.session.find(name) is None:
        return _dropped(name)
    return _overtaken(stage, "the table was replaced since, or the batch's slice or keys were written again")


def _dropped(name: TableName) -> NotApprovable:
    return NotApprovable(
        f"The refused batch is no longer in {name}: a later batch has overtaken it, or the table was dropped. "
        "Nothing was written. Clear the task to have it stage its rows again."
    )


def _overtaken(stage: Stage, how: str) -> NotApprovable:
    return NotApprovable(
        f"A later write to {stage.destination} has overtaken this batch: {how}. Publishing it could undo that write or "
        f"double its rows, so nothing was written. {_WAY_OUT}"
    )
