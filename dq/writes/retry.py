"""Telling the rows that an earlier try of a write has added, so that a retry doubles none."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from dq.backends.base.writer import BATCH
from dq.core.errors import UsageError
from dq.core.names import TableName, unused
from dq.sql import build
from dq.sql.build import Sql
from dq.writes.batch import Batch
from dq.writes.ledger import Entry, Ledger
from dq.writes.row_ids import CONTENT_ID, among, with_ids
from dq.writes.stage import Stage


@dataclass(frozen=True)
class HeldEarlier:
    """The rows that earlier tries held back. If the target has one, a release put it there and not this write."""

    id_prefix: str = ""
    ids: Sql | None = None


class AddedEarlier:
    """The rows of the batch that are in the target already."""

    def __init__(self, stage: Stage, batch: Batch, held: HeldEarlier) -> None:
        self._stage = stage
        self._batch = batch
        self._prefix = held.id_prefix
        self._id = unused(CONTENT_ID, batch.names)
        in_target = with_ids(stage.writer, build.table(stage.destination), [], batch.given, self._prefix)
        was_added = build.both(among(in_target, BATCH, self._id), held.ids and self._not_among(held.ids, BATCH))
        ids = [build.named(build.column(self._id), CONTENT_ID)]
        found = build.select(ids, self._with_ids(batch.table.name, BATCH), was_added)
        self._ids = build.table(stage.scratch(found).name)

    def select_others(self, values: list[Sql], table: TableName, alias: str) -> Sql:
        """A query on the batch or the target that leaves these rows out."""
        ids = build.select([build.column(CONTENT_ID)], self._ids)
        return build.select(values, self._with_ids(table, alias), self._not_among(ids, alias))

    def require_accounted_for(self, ledger: Ledger, earlier: Entry, digest: str) -> None:
        """Either the earlier try's rows are all there and in this batch too, or they have plainly been removed."""
        writer, target = self._stage.writer, self._stage.destination
        found = writer.count(self._ids)
        if found >= earlier.rows:
            return
        if not found and (earlier.digest == digest or not writer.count(build.table(target))):
            return
        raise UsageError(
            f"An earlier try of this task added {earlier.rows:,} rows to {target}, and only {found:,} of this "
            "batch are the same as those, so adding it could double them. Nothing was added. Use dq.merge, or "
            f"delete the earlier rows and then this try's note in {ledger.name} (digest '{earlier.digest}')."
        )

    def _not_among(self, ids: Sql, alias: str) -> Sql:
        return exp.Not(this=among(ids, alias, self._id))

    def _with_ids(self, table: TableName, alias: str) -> Sql:
        batch = self._batch
        rows = with_ids(self._stage.writer, build.table(table), batch.names, batch.given, self._prefix, self._id)
        return build.derived(rows, alias)
