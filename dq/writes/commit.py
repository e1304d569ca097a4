"""How a staged batch becomes part of its target: in place of its rows, added to them, or merged with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from sqlglot import exp

from dq.backends.base.writer import BATCH, TARGET, has_key
from dq.core.errors import UsageError, suggest
from dq.core.names import unused
from dq.core.table import Table
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation
from dq.writes.conform import conform
from dq.writes.ledger import Appends, EarlierTry
from dq.writes.row_ids import CONTENT_ID, among, with_ids
from dq.writes.stage import Stage

Mode = Literal["replace", "append", "merge"]
IfConflicts = Literal["exception", "ignore", "update"]


@dataclass(frozen=True)
class Write:
    table: Table
    mode: Mode = "replace"
    conflict_columns: Sequence[str] = ()
    if_conflicts: IfConflicts = "exception"
    assume_schema_exists: bool | None = None
    """None goes by the option of that name."""

    def __post_init__(self) -> None:
        for what, value, kind in (("if_exists", self.mode, Mode), ("if_conflicts", self.if_conflicts, IfConflicts)):
            if value not in get_args(kind):
                raise UsageError(f"{what} cannot be {value!r}. {suggest(str(value), get_args(kind))}")
        if self.mode == "merge" and not self.conflict_columns and self.if_conflicts != "exception":
            raise UsageError("A merge needs target_conflict_columns, the columns that make a row's key.")


class Landing:
    """Make one once the stage is filled, check `batch` against `existing`, then `prepare` and, atomically, `land`."""

    def __init__(self, stage: Stage, write: Write, write_id: str | None = None, *, carried: str | None = None) -> None:
        self._stage, self._writer = stage, stage.writer
        self.replaces = write.mode == "replace"
        staging = stage.described(stage.name)
        self.keys = [_key(name, staging, stage.target) for name in write.conflict_columns if write.mode == "merge"]
        self.if_conflicts = write.if_conflicts if self.keys else None
        self.updates, self._ignores = self.if_conflicts == "update", self.if_conflicts == "ignore"
        self._appends = Appends(stage, None if self.replaces else write_id)
        adds_blindly = write_id and not (self.replaces or self.updates or self._ignores)
        self._digest = self._writer.digest(staging) if adds_blindly else ""
        updates_on = self.keys if self.updates else ()
        self._shape = conform(stage, staging, replacing=self.replaces, updates_on=updates_on, carried=carried)
        self.batch, self.given = self._shape.table, self._shape.given
        self._names = [column.name for column in self.batch.columns]
        self._id = unused(CONTENT_ID, self._names)
        self._own: Sql | None = None
        self._run = ""
        self.rows = 0
        # Casts and defaults have read times in the server's zone, as an INSERT would. Checks and ids read UTC.
        stage.session.use_utc()

    def recall(self, run: str, held_before: Sql | None) -> None:
        """Find the rows that an earlier try published, and leave out those that the merge ignores."""
        self._run = run
        if (earlier := self._appends.earlier_try()) and self._stage.target:
            there = with_ids(self._writer, build.table(self._stage.target.name), [], self.given, run)
            published = among(there, BATCH, self._id), held_before and self._not_among(held_before, BATCH)
            ids = build.named(build.column(self._id), CONTENT_ID)
            own = build.select([ids], self._with_ids(self.batch, BATCH), build.both(*published))
            table = build.table(self._stage.scratch(own).name)
            self._own = build.select([build.column(CONTENT_ID)], table)
            if self._digest:
                self._require_accounted_for(earlier, self._writer.count(table), self._stage.target)
        if self._ignores and self._stage.target:
            known = build.derived(self._others(self._stage.target), TARGET)
            table = build.table(self.batch.name, BATCH)
            new = build.select(map(build.column, self._names), table, exp.Not(this=has_key(known, self.keys)))
            self.batch = self._stage.scratch(new)

    @property
    def existing(self) -> Sql | None:
        """The target's rows that will stand beside the batch's."""
        if self.replaces or self._stage.target is None:
            return None
        others = self._others(self._stage.target)
        if not self.updates:
            return others
        stays = exp.Not(this=has_key(build.table(self.batch.name, BATCH), self.keys))
        return build.select(map(build.column, self._names), build.derived(others, TARGET), stays)

    def prepare(self) -> None:
        if self.keys:
            self._settle_keys()
        self.rows = self._writer.count(build.table(self.batch.name))
        self._ready = self._stage.constrained(self.batch)
        self._appends.prepare()

    def land(self) -> None:
        target, shape = self._stage.target, self._shape
        if self.replaces or target is None:
            self._appends.forget_all()
        self._appends.note(self._digest, self.rows)
        if target is None:
            self._writer.rename(self._ready.name, self._stage.destination)
        elif self.replaces:
            self._writer.replace(target, self._ready, shape.written, shape.retyped)
        elif self.updates:
            updated = [c.name for c in self.given if c.name in shape.written and c.name not in self.keys]
            self._writer.merge(target.name, self._new_rows(), self.keys, shape.written, updated)
        else:
            self._writer.insert(target.name, shape.written, self._new_rows())

    def _new_rows(self) -> Sql:
        columns = map(build.column, self._shape.written)
        if self._own is None:
            return build.select(columns, build.table(self.batch.name))
        return build.select(columns, self._with_ids(self.batch, BATCH), self._not_among(self._own, BATCH))

    def _others(self, target: Relation) -> Sql:
        """The target's rows, less those of an earlier try, with the batch's columns."""
        blank = {c.name: self._writer.cast(exp.Null(), c) for c in self.batch.columns if not target.find(c.name)}
        columns = [build.named(blank[name], name) if name in blank else build.column(name) for name in self._names]
        if self._own is None:
            return build.select(columns, build.table(target.name))
        return build.select(columns, self._with_ids(target, "dq_all"), self._not_among(self._own, "dq_all"))

    def _not_among(self, ids: Sql, alias: str) -> Sql:
        return exp.Not(this=among(ids, alias, self._id))

    def _with_ids(self, table: Relation, alias: str) -> Sql:
        rows = with_ids(self._writer, build.table(table.name), self._names, self.given, self._run, self._id)
        return build.derived(rows, alias)

    def _require_accounted_for(self, earlier: EarlierTry, found: int, target: Relation) -> None:
        """Either the earlier try's rows are all there and in this batch too, or they have plainly been removed."""
        if found >= earlier.rows:
            return
        if not found and (earlier.digest == self._digest or not self._writer.count(build.table(target.name))):
            return
        raise UsageError(
            f"An earlier try of this task added {earlier.rows:,} rows to {target.name}, and only {found:,} of this "
            "batch are the same as those, so adding it could double them. Nothing was added. Use dq.merge, or "
            f"delete the earlier rows and then this try's note in {self._appends.name} (digest '{earlier.digest}')."
        )

    def _settle_keys(self) -> None:
        keys, table, what = list(map(build.column, self.keys)), build.table(self.batch.name), "+".join(self.keys)
        whole_key = build.all_of(map(build.not_null, keys))
        several = exp.GT(this=build.count_rows(), expression=build.number(1))
        repeats = build.select(keys, table, whole_key, group_by=keys, having=several)
        repeated = self._writer.count(build.derived(repeats, "dq_keys"))
        if repeated and not self._ignores:
            raise UsageError(
                f"The batch has {repeated:,} values of {what} more than once, so nothing was merged. "
                "Keep one row for each, or have a `unique` rule hold them."
            )
        if repeated:
            turn = exp.Window(this=exp.RowNumber(), partition_by=keys, order=exp.Order(expressions=keys))
            name = unused("dq_turn", self._names)
            turns = build.derived(build.select([exp.Star(), build.named(turn, name)], table), "dq_turns")
            first = exp.EQ(this=build.column(name), expression=build.number(1))
            kept = build.any_of([first, build.negated(whole_key)])
            self.batch = self._stage.scratch(build.select(map(build.column, self._names), turns, kept))
        if self.if_conflicts == "exception" and (target := self._stage.target):
            known = has_key(build.derived(self._others(target), TARGET), self.keys)
            if conflicts := self._writer.count(build.table(self.batch.name, BATCH), known):
                raise UsageError(
                    f"{conflicts:,} rows of the batch have a {what} that {target.name} has already, so nothing was "
                    'merged. Pass if_conflicts="update" or "ignore".'
                )


def _key(name: str, batch: Relation, target: Relation | None) -> str:
    if not (column := batch.find(name)):
        names = [column.name for column in batch.columns]
        raise UsageError(f"The conflict column {name!r} is not among the merged columns. {suggest(name, names)}")
    return ((target and target.find(column.name)) or column).name
