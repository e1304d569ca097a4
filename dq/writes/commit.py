"""From a filled stage to a committed write. `prepare` comes before the checks, and `commit` after them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlglot import exp

from dq.backends.base.writer import BATCH
from dq.sql import build
from dq.sql.build import Sql
from dq.writes.batch import Batch
from dq.writes.ledger import Entry, Ledger
from dq.writes.modes.base import WriteMode
from dq.writes.retry import AddedEarlier, HeldEarlier
from dq.writes.stage import Stage

_NOTHING_HELD = HeldEarlier()


@dataclass(frozen=True)
class PendingWrite:
    """A batch that is ready to be checked. Rows may be taken out of its table until it is committed."""

    stage: Stage
    mode: WriteMode
    batch: Batch
    ledger: Ledger
    write_id: str | None
    digest: str
    added_earlier: AddedEarlier | None

    @property
    def existing(self) -> Sql | None:
        """A query for the target's rows that will stand beside the batch's."""
        return self.mode.existing(self.batch, self.target_rows)

    @property
    def target_rows(self) -> Sql | None:
        """The target's rows, less those of an earlier try, with the batch's columns."""
        target, writer = self.stage.target, self.stage.writer
        if target is None:
            return None
        values = [
            column.sql if target.find(column.name) else build.named(writer.cast(exp.Null(), column), column.name)
            for column in self.batch.table.columns
        ]
        if self.added_earlier:
            return self.added_earlier.select_others(values, target.name, "dq_all")
        return build.select(values, build.table(target.name))


def prepare(
    stage: Stage,
    mode: WriteMode,
    write_id: str | None = None,
    *,
    held: HeldEarlier = _NOTHING_HELD,
    carried: str | None = None,
) -> PendingWrite:
    """Give the staged rows the target's shape, and find out whether this write was tried before.

    Args:
        stage: Filled with the rows.
        mode: How they become part of the target.
        write_id: What every try of this write shares; None if it cannot be retried.
        held: What earlier tries held back.
        carried: A staged column that stays with the rows, and is not written.
    """
    mode, ledger = mode.resolved(stage), Ledger(stage)
    if mode.replaces_rows:
        write_id = None
    digest = stage.writer.digest(stage.filled) if write_id and not mode.is_idempotent else ""
    batch = mode.conform(stage, carried)
    # Casts and defaults have read times in the server's zone, as an INSERT would. Checks and row ids read UTC.
    stage.session.use_utc()
    added_earlier = None
    if write_id and stage.target and (earlier := ledger.find(write_id)):
        added_earlier = AddedEarlier(stage, batch, held)
        if digest:
            added_earlier.require_accounted_for(ledger, earlier, digest)
    pending = PendingWrite(stage, mode, batch, ledger, write_id, digest, added_earlier)
    return replace(pending, batch=mode.without_ignored(stage, batch, pending.target_rows))


def commit(
    pending: PendingWrite, *, before: Callable[[], None] | None = None, after: Callable[[], None] | None = None
) -> int:
    """Publish the batch in one transaction, and return how many of its rows the target now has.

    `before` and `after` run in that transaction. On an engine that has none, the order is what lets a retry finish
    the work: rows are held before the others are published, and marked as released only once they are published.
    """
    stage, mode, ledger = pending.stage, pending.mode, pending.ledger
    batch = mode.validated(stage, pending.batch, pending.target_rows)
    rows = stage.writer.count(batch.source())
    batch = replace(batch, table=stage.constrained(batch.table))
    if pending.write_id:
        ledger.create()
    with stage.writer.atomically():
        if before:
            before()
        if mode.replaces_rows or stage.target is None:
            ledger.clear()
        if pending.write_id:
            ledger.record(Entry(pending.write_id, pending.digest, rows))
        if stage.target is None:
            stage.writer.rename(batch.table.name, stage.destination)
        else:
            mode.apply(stage, stage.target, batch, _new_rows(batch, pending.added_earlier))
        if after:
            after()
    return rows


def _new_rows(batch: Batch, added_earlier: AddedEarlier | None) -> Sql:
    values: list[Sql] = [build.column(name) for name in batch.written]
    if added_earlier:
        return added_earlier.select_others(values, batch.table.name, BATCH)
    return build.select(values, batch.source())
