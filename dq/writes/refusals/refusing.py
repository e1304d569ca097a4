"""What the ledger is told when a batch is refused, and when its write is published after all."""

from __future__ import annotations

from dataclasses import asdict, replace

from dq.core.names import TableName
from dq.core.report import Report
from dq.writes.commit import PendingWrite, restrict_readers
from dq.writes.ledger.attempt import Identity
from dq.writes.modes.stored import mode_as_json
from dq.writes.refusals.notes import ApprovedBatch, Refusal, shape_as_json
from dq.writes.refusals.overtaking import count_of_target, digest_of_target, key_of
from dq.writes.refusals.same_batch import digest_of_batch, load_stamps


def describe_refusal(
    pending: PendingWrite,
    identity: Identity,
    report: Report,
    kept_in: TableName,
    *,
    has_held_rows: bool,
    has_sensitive_columns: bool,
) -> Refusal:
    """For a batch that is whole again, and still in its staging table."""
    stage, batch, mode = pending.stage, pending.batch, pending.mode
    stamps = load_stamps(stage, batch, [column for result in report.problems for column in result.columns])
    digest, key = digest_of_batch(stage, batch, stamps), key_of(pending, identity.keys)
    is_kept_as_given = not (stamps or batch.with_ignored)
    return Refusal(
        report_id=report.id,
        write_id=pending.attempt.write_id,
        digest=digest,
        stamps=stamps,
        checked_at=report.executed_at.isoformat(),
        table=kept_in.name,
        schema=kept_in.schema,
        kept_digest=digest if is_kept_as_given else digest_of_batch(stage, replace(batch, with_ignored=None), ()),
        given=[column.name for column in (*batch.given, *batch.table.raw_columns)],
        carried=batch.carried,
        constraints=[asdict(spec) for spec in stage.constraints],
        mode=mode_as_json(mode),
        shape=shape_as_json(batch.shape),
        on_rerun=identity.on_rerun,
        keys=identity.keys,
        after_entry=pending.attempt.ledger.last_number() if stage.target else 0,
        target_rows=None if key or mode.replaces_rows else count_of_target(pending),
        target_digest=digest_of_target(pending, key),
        has_sensitive_columns=has_sensitive_columns,
        has_held_rows=has_held_rows,
    )


def note_refusal(pending: PendingWrite, refusal: Refusal, dropped: list[TableName]) -> None:
    """In place of the notes of the batches that were dropped for this one."""
    ledger = pending.attempt.ledger
    ledger.make_ready()
    restrict_readers(pending.stage, ledger.name)
    for earlier in Refusal.all_in(ledger):
        if any(earlier.table == table.name for table in dropped):
            earlier.drop_from(ledger)
    refusal.add_to(ledger)


def forget_earlier_tries(pending: PendingWrite, dropped: TableName) -> None:
    """For a write that was published. What was refused or approved before it no longer stands."""
    ledger, write_id = pending.attempt.ledger, pending.attempt.write_id
    refused = [note for note in Refusal.all_in(ledger) if note.table == dropped.name]
    approved = [note for note in ApprovedBatch.all_in(ledger) if note.write_id == write_id] if write_id else []
    for note in (*refused, *approved):
        note.drop_from(ledger)
