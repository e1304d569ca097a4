"""Fitting a plain write to its table. What the catalog shows may still rule the staged form out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from dq.backends.base.session import Session
from dq.core.errors import UsageError
from dq.core.names import TableName
from dq.core.table import Metadata, Table
from dq.sql import build
from dq.sql.columns import Column, Relation
from dq.writes.existing_sql.definitions import may_write, mentions, reached_definitions
from dq.writes.existing_sql.modes import DeleteThenInsert, Recreate
from dq.writes.existing_sql.plain_write import PlainWrite
from dq.writes.existing_sql.unstageable import Unstageable
from dq.writes.existing_sql.upserts import Upsert
from dq.writes.modes.append import Append
from dq.writes.modes.base import WriteMode
from dq.writes.modes.merge import Merge
from dq.writes.modes.replace import Refill
from dq.writes.open_stage import OpenStage
from dq.writes.request import Write

_CALLED = re.compile(r'(\w+)"?\s*\(')


@dataclass(frozen=True)
class _SqlWrite(Write):
    own_mode: WriteMode | None = None

    @property
    def mode(self) -> WriteMode:
        return self.own_mode or super().mode


class StagedWrite:
    """Making one raises `Unstageable`. The session must look names up as the SQL's own connection does."""

    def __init__(self, session: Session, plain: PlainWrite) -> None:
        self._plain = plain
        self._target = self._find_target(session)
        created = replace(plain.table, schema=plain.table.schema or session.writer.own_schema())
        self.destination = self._target.name if self._target else created
        self._columns: Sequence[Column] = ()
        self._mode: WriteMode = Recreate()
        if self._target and not plain.creates:
            self._columns = self._given_columns(session, self._target)
            self._mode = self._mode_for(session, self._target)
        elif self._target and not (plain.replaces_table and created.could_be(self.destination)):
            raise Unstageable(f"{self.destination} exists already")
        if self._target:
            self._require_no_side_effects(session, self._target)
        self._require_target_unread(session)

    def open_stage(self, session: Session) -> OpenStage:
        """The table for the SQL to fill. SQL that creates its table creates this one."""
        stage, plain, target = OpenStage.beside(session, self.destination), self._plain, self._target
        if target and plain.creates and plain.deletes:
            stage.create_like(session, target, target.columns)
        elif target and not plain.creates:
            stage.create_like(session, target, self._columns)
        if target and not plain.creates and (plain.columns is None or "DEFAULT" in plain.statement.words):
            stage.copy_defaults(session, target, self._columns)
        return stage

    def write(self, conn_id: str) -> Write:
        table = Table(self.destination.name, conn_id, Metadata(self.destination.schema, self.destination.catalog))
        within = self._mode.within if isinstance(self._mode, Append) else None
        # A rerun adds nothing if its rows are there. Where that cannot be told, it does what the SQL would do.
        return _SqlWrite(table, assume_schema_exists=True, replace_where=within, on_rerun="add", own_mode=self._mode)

    def require_same_outcome(self, session: Session, stage: OpenStage) -> None:
        """Once the stage is filled. Of several new rows with one key, only the SQL knows which it would keep."""
        if isinstance(self._mode, Merge) and not self._mode.updates_rows:
            keys = list(map(build.column, self._mode.keys))
            several = exp.GT(this=build.count_rows(), expression=build.number(1))
            has_key = build.all_of(map(build.not_null, keys))
            repeated = build.select(keys, build.table(stage.name), has_key, group_by=keys, having=several)
            if session.writer.count(build.derived(repeated, "dq_keys")):
                raise Unstageable("its query gives several rows for one key")

    def _find_target(self, session: Session) -> Relation | None:
        name, means = self._plain.table, self._plain.script.means
        target = session.find(name)
        if target is None and self._plain.needs_table:
            raise Unstageable(f"{name} does not exist yet")
        if target and not all(map(means, [name.name, *filter(None, [name.schema])], reversed(target.name.parts))):
            raise Unstageable(f"{name} and {target.name} differ in letter case")
        return target

    def _given_columns(self, session: Session, target: Relation) -> Sequence[Column]:
        plain, defaults = self._plain, session.writer.defaults(target)
        columns = target.columns if plain.columns is None else self._resolved(target, plain.columns)
        if any(defaults[column.name].generated for column in columns if column.name in defaults):
            raise Unstageable(f"{target.name} has a generated column, which the SQL does not leave out")
        by_name = plain.statement.tree and plain.statement.tree.args.get("by_name")
        uses_defaults = len(columns) < len(target.columns) or by_name or "DEFAULT" in plain.statement.words
        if uses_defaults and not session.capabilities.guards_any_sql:
            raise Unstageable(f"it leaves columns to their defaults, which dq cannot copy on {session.backend.kind}")
        left_out = [default for name, default in defaults.items() if target.find(name) not in columns]
        if plain.upsert and any(default.is_serial for default in left_out):
            raise Unstageable("its upsert leaves a serial column to be numbered")
        return columns

    def _resolved(self, target: Relation, names: Sequence[str]) -> list[Column]:
        columns = []
        for name in names:
            if not ((column := target.find(name)) and self._plain.script.means(name, column.name)) or column in columns:
                raise Unstageable(f"{target.name} has no column {name}, or it is named twice")
            columns.append(column)
        return columns

    def _mode_for(self, session: Session, target: Relation) -> WriteMode:
        plain = self._plain
        if plain.upsert:
            return self._merge(session, target, plain.upsert)
        if plain.condition is None:
            return Refill() if plain.deletes else Append()
        names = {plain.script.folded(column.this) for column in plain.condition.find_all(exp.Column)}
        if not all(column in self._columns for name in names for column in self._resolved(target, [name])):
            raise Unstageable("its DELETE goes by a column that its INSERT leaves out")
        return DeleteThenInsert(plain.condition.sql(plain.script.dialect, comments=False))

    def _merge(self, session: Session, target: Relation, upsert: Upsert) -> Merge:
        keys = [column.name for column in self._resolved(target, upsert.keys)]
        if set(keys) not in map(set, session.writer.enforced_keys(target)):
            raise Unstageable(f"no constraint keeps {'+'.join(keys)} unique and NOT NULL")
        given = {column.name for column in self._columns}
        updated = given if upsert.updated is None else {c.name for c in self._resolved(target, upsert.updated)}
        if updated | set(keys) != given:
            raise Unstageable("its upsert does not update the same columns as it inserts")
        return Merge(tuple(keys), "ignore" if upsert.updated is None else "update")

    def _require_no_side_effects(self, session: Session, target: Relation) -> None:
        effects = session.writer.side_effects(target)
        changes_rows = self._mode.replaces_rows or self._mode.updates_rows
        if effects.has_triggers or target.may_hide_rows:
            raise Unstageable(f"{target.name} has triggers, rules or row security")
        if effects.inheriting or (changes_rows and effects.cascades):
            raise Unstageable(f"other tables inherit from {target.name} or refer to it")
        try:
            session.writer.require_writable(target, replacing=self._mode.replaces_rows)
        except UsageError as error:
            raise Unstageable(f"dq could not write the table itself ({error})") from None

    def _require_target_unread(self, session: Session) -> None:
        """The query would see rows that the SQL had deleted, and a retry would not give the same batch."""
        plain = self._plain
        tables = list(filter(None, map(plain.script.name_of, plain.sources)))
        namesakes = [session.find(name) for name in tables if name.could_be(self.destination)]
        reads_itself = any(found and found.name == self.destination for found in namesakes)
        called = {name.lower() for name in _CALLED.findall(plain.statement.text)} - {self.destination.name.lower()}
        texts = reached_definitions(session, [*tables, *map(TableName, called)])
        if reads_itself or any(mentions(text, self.destination) for text in texts or ()):
            raise Unstageable(f"its query reads {self.destination} itself")
        if any(map(may_write, texts or ())) or called & {"query", "query_table"}:
            raise Unstageable("its query calls a function that may write, or that runs SQL of its own")
        if texts is None and plain.deletes:
            found = filter(None, map(session.find, tables))
            has_function = plain.statement.tree and plain.statement.tree.find(exp.Anonymous)
            if has_function or any(session.writer.may_be_view(table.name) for table in found):
                raise Unstageable(f"its query uses a view or a function, which may read {self.destination}")
