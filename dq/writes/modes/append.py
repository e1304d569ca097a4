"""Append: the batch's rows are added to the target's."""

from __future__ import annotations

from dataclasses import dataclass, replace

from sqlglot import exp

from dq.sql.build import Sql
from dq.sql.columns import Relation
from dq.sql.shape import Shape
from dq.writes.batch import Batch
from dq.writes.conform import conform
from dq.writes.modes.base import WriteMode
from dq.writes.slice import Slice
from dq.writes.stage import Stage


@dataclass(frozen=True)
class Append(WriteMode):
    name = "append"

    within: str | None = None
    """A SQL condition that every row must meet."""

    def conform(self, stage: Stage, shape: Shape) -> Batch:
        batch = conform(stage, shape, replacing=False)
        return replace(batch, slice=Slice.of(self.within, stage, batch.table)) if self.within else batch

    def existing(self, batch: Batch, target_rows: Sql | None) -> Sql | None:
        return target_rows

    def validated(self, stage: Stage, batch: Batch, target_rows: Sql | None) -> Batch:
        if batch.slice and batch.slice.limits_batch:
            batch.slice.refuse_rows_outside(stage, batch.table)
        return batch

    def apply(self, stage: Stage, target: Relation, batch: Batch, new_rows: exp.Select) -> None:
        stage.writer.insert(target.name, batch.written, new_rows)

    def for_release(self) -> WriteMode:
        return self
