"""The statements behind write, audit, publish, each in a step of its own that a warehouse can override.

Where there are no transactions, callers order the steps so that a retry mends whatever was left half done. Only
`replace` and `merge` must then be overridden, with one statement each.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from sqlglot import exp

from dq.core.errors import BackendError
from dq.core.names import TableName, matching, unused
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Relation

if TYPE_CHECKING:
    from dq.backends.base.session import Session

BATCH, TARGET = "dq_batch", "dq_target"


@dataclass(frozen=True)
class Default:
    """How a table fills a column by itself."""

    value: Sql
    generated: bool = False
    """Worked out from the row's other columns, and never written."""


@dataclass(frozen=True)
class ColumnSpec:
    """A column whose type is given, in the warehouse's own spelling, and not inferred."""

    name: str
    type: str
    not_null: bool = False
    unique: bool = False
    primary_key: bool = False
    optional: bool = False
    """Whether the table goes without it if the rows lack it."""

    @property
    def is_constrained(self) -> bool:
        return self.not_null or self.unique or self.primary_key


class Writer:
    insert_words: ClassVar[str] = ""
    """What stands between an INSERT's columns and its query."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.capabilities = session.capabilities

    def atomically(self) -> AbstractContextManager[None]:
        return self.session.transaction()

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Wait until no one else publishes under this key of 15 hex digits."""
        yield

    def sweep(self, table: TableName, key: str, age: timedelta) -> None:
        """Drop a scratch table that was made under `key`, unless its publish may still be running."""
        if age > timedelta(days=2):
            self.drop(table)

    def beside(self, table: TableName, suffix: str, prefix: str = "") -> TableName:
        """A name that is too long is cut, and kept apart from others like it by a digest."""
        stem, room = table.name, self.capabilities.max_name_bytes - len((prefix + suffix).encode())
        if len(stem.encode()) > room:
            digest = hashlib.sha256(stem.encode()).hexdigest()[:8]
            stem = f"{stem.encode()[: room - 9].decode(errors='ignore')}_{digest}"
        return TableName(self.session.dialect.stored_name(prefix + stem + suffix), table.schema, table.catalog)

    def own_schema(self) -> str | None:
        return self.session.query(build.select([exp.CurrentSchema()])).rows[0][0] or None

    def schemas(self, catalog: str | None) -> list[str]:
        view = exp.table_("SCHEMATA", db="INFORMATION_SCHEMA", catalog=build.identifier(catalog) if catalog else None)
        return [name for (name,) in self.session.query(build.select([exp.column("schema_name")], view)).rows]

    def ensure_schema(self, schema: str, catalog: str | None) -> str:
        """Returns the catalog's spelling. It looks first, since creating takes a right that writers may lack."""
        if not (found := matching(schema, self.schemas(catalog))):
            found = [self.session.dialect.stored_name(schema)]
            try:
                self.session.execute(f"CREATE SCHEMA IF NOT EXISTS {self._named(TableName(found[0], catalog))}")
            except BackendError:
                # Another task may have been creating it at the same moment.
                if found[0] not in self.schemas(catalog):
                    raise
        return found[0]

    def tables_beside(self, table: TableName) -> list[TableName]:
        return [
            other
            for other in self.session.tables()
            if table.could_be(TableName(table.name, other.schema, other.catalog))
        ]

    def require_writable(self, target: Relation, *, replacing: bool) -> None:
        """Raise if publishing to it would change other tables."""

    def defaults(self, target: Relation) -> dict[str, Default]:
        """By column. Where the catalog does not say, a column that a batch lacks is published as NULL."""
        return {}

    def create_words(self, *, lasting: bool) -> str:
        return "CREATE TABLE"

    def create_as(self, table: TableName, query: Sql | str, parameters: Any = None, *, lasting: bool = False) -> None:
        """Unless `lasting`, the table need not outlive a crash of the server."""
        head = f"{self.create_words(lasting=lasting)} {self._named(table)} AS "
        body = query if isinstance(query, str) else self._sql(query)
        self.session.execute((head if parameters is None else self.session.loader.escaped(head)) + body, parameters)

    def analyze(self, table: TableName) -> None:
        """Tell the planner about a table that was just filled."""

    def drop(self, table: TableName) -> None:
        self.session.execute(f"DROP TABLE IF EXISTS {self._named(table)}")

    def rename(self, table: TableName, to: TableName) -> None:
        """Within its schema. A scratch table becomes a lasting one."""
        self._alter(table, f"RENAME TO {self._named(TableName(to.name))}")

    def add_column(self, table: TableName, column: Column) -> None:
        self._alter(table, f"ADD COLUMN {self._sql(column.sql)} {column.type}")

    def drop_column(self, table: TableName, column: Column) -> None:
        self._alter(table, f"DROP COLUMN {self._sql(column.sql)}")

    def retype(self, table: TableName, column: Column, value: Sql) -> None:
        """Give the column of that name this type, and each row that value."""
        self._alter(table, f"ALTER COLUMN {self._sql(column.sql)} TYPE {column.type} USING {self._sql(value)}")

    def cast(self, value: Sql, like: Column) -> Sql:
        return build.cast(value, like.type)

    def count(self, source: Sql, where: Sql | None = None) -> int:
        return int(self.session.query(build.select([build.count_rows()], source, where)).rows[0][0])

    def insert(self, table: TableName, columns: Sequence[str], query: Sql) -> None:
        names = ", ".join(self._sql(build.identifier(name)) for name in columns)
        self.session.execute(f"INSERT INTO {self._named(table)} ({names}) {self.insert_words}{self._sql(query)}")

    def delete(self, table: TableName, where: Sql | None = None) -> None:
        self.session.execute(exp.Delete(this=build.table(table), where=where and exp.Where(this=where)))

    def update(self, table: TableName, values: Mapping[str, Sql], where: Sql | None = None) -> None:
        changes = _assignments(values)
        self.session.execute(
            exp.Update(this=build.table(table), expressions=changes, where=where and exp.Where(this=where))
        )

    def replace(self, target: Relation, staging: Relation, columns: Sequence[str], retyped: Collection[str]) -> None:
        """Give the target the rows of `staging`, writing `columns`, and its shape. Called within `atomically`."""
        self.delete(target.name)
        self.reshape(target, staging, retyped)
        self.insert(target.name, columns, build.select(map(build.column, columns), build.table(staging.name)))

    def reshape(self, target: Relation, staging: Relation, retyped: Collection[str]) -> None:
        for column in staging.columns:
            if not target.find(column.name):
                self.add_column(target.name, column)
            elif column.name in retyped:
                self.retype(target.name, column, self.cast(exp.Null(), column))
        for column in target.columns:
            if not staging.find(column.name):
                self.drop_column(target.name, column)

    def merge(
        self, target: TableName, rows: Sql, keys: Sequence[str], columns: Sequence[str], updated: Sequence[str]
    ) -> None:
        """Set `updated` where a key is known, and insert the other rows. `rows` is a query with each key once."""
        source = build.derived(rows, BATCH)
        if updated:
            changes = _assignments({name: build.column(name, BATCH) for name in updated})
            known = exp.Where(this=same_key(keys))
            self.session.execute(
                exp.Update(
                    this=build.table(target, TARGET), expressions=changes, from_=exp.From(this=source), where=known
                )
            )
        is_new = exp.Not(this=has_key(build.table(target, TARGET), keys))
        self.insert(target, columns, build.select(map(build.column, columns), source, is_new))

    def position_in(self, table: Relation) -> str | None:
        """The pseudo-column that identifies the table's rows. None if there is none, or a real column hides it."""
        position = self.capabilities.row_position
        return position.column if position and not table.find(position.column) else None

    @property
    def position_type(self) -> str:
        """The SQL type of the column that `position_in` names."""
        position = self.capabilities.row_position
        return position.type if position else "BIGINT"

    def move_rows(self, table: Relation, labelled: exp.Select, bad: Sql, into: TableName, label: str) -> None:
        """Move the rows for which `bad` is true. `labelled` selects each row, with a `label` that is NULL if good.

        The condition is worked out once, so that no row is lost or doubled even if it reads the clock.
        """
        if position := self.position_in(table):
            own = build.column(position, labelled.args["from_"].alias_or_name)
            name = unused("dq_position", (column.name for column in table.columns))
            with self.atomically():
                self.create_as(into, labelled.select(build.named(own, name)).where(bad))
                moved = build.select([build.column(name)], build.table(into))
                self.delete(table.name, exp.In(this=exp.column(position), query=exp.Subquery(this=moved)))
            return
        names = [column.name for column in table.columns]
        is_good = build.is_null(build.column(label))
        self.create_as(into, labelled)
        self.delete(table.name)
        self.insert(table.name, names, build.select(map(build.column, names), build.table(into), is_good))
        self.delete(into, is_good)

    def fingerprint(self, columns: Sequence[Column]) -> Sql:
        """32 hex digits for a row's values. They are stored, so they must be the same in every release."""
        parts: list[Sql] = []
        for text in map(self.session.dialect.text, columns):
            sized = build.concatenated(
                build.cast(self.session.dialect.length(text), exp.DType.TEXT), build.text(":"), text
            )
            parts.append(build.when(build.not_null(text), sized, build.text("-")))
        return exp.MD5(this=build.concatenated(*parts))

    def digest(self, table: Relation) -> str:
        """Text that is the same for the same rows, in any order."""
        found = self.session.query(build.select([build.count_rows(), self._summary(table)], build.table(table.name)))
        return ":".join(map(str, found.rows[0]))

    def _summary(self, table: Relation) -> Sql:
        return exp.Min(this=self.fingerprint(table.columns))

    def _alter(self, table: TableName, change: str) -> None:
        self.session.execute(f"ALTER TABLE {self._named(table)} {change}")

    def _named(self, table: TableName) -> str:
        return self._sql(build.table(table))

    def _sql(self, tree: Sql) -> str:
        return self.session.dialect.render(tree)


def same_key(keys: Sequence[str]) -> Sql:
    """Between the tables that go by BATCH and TARGET."""
    return build.all_of(exp.EQ(this=build.column(key, TARGET), expression=build.column(key, BATCH)) for key in keys)


def has_key(source: Sql, keys: Sequence[str]) -> Sql:
    """Whether `source`, which goes by one of BATCH and TARGET, has the key of the other's row."""
    return exp.Exists(this=build.select([build.number(1)], source, same_key(keys)))


def _assignments(values: Mapping[str, Sql]) -> list[Sql]:
    return [exp.EQ(this=build.column(name), expression=value) for name, value in values.items()]
