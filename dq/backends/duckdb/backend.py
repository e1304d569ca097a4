from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from dq.backends.base import Backend
from dq.backends.connections import ConnectionInfo
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.backends.duckdb.opening import MEMORY, open_database
from dq.backends.session import Rows, Session
from dq.core import options, settings
from dq.core.file import File
from dq.core.names import TableName
from dq.sql import build
from dq.sql.columns import Relation

if TYPE_CHECKING:
    from dq.backends.loader import Loader
    from dq.backends.publisher import Publisher

_BEGIN_READING = "BEGIN TRANSACTION READ ONLY"
_IS_READ_ONLY = "SELECT current_setting('access_mode') = 'read_only'"
_TABLES = """
    SELECT name, schema_name, database_name, schema_name = current_schema(), database_name = current_database() FROM (
        SELECT table_name AS name, schema_name, database_name FROM duckdb_tables() WHERE NOT internal
        UNION ALL SELECT view_name, schema_name, database_name FROM duckdb_views() WHERE NOT internal)
    ORDER BY database_name <> 'temp', database_name <> current_database(), schema_name, name"""


@dataclass(frozen=True)
class Source:
    """A frame or a `dq.File` that sessions see as a temporary table."""

    data: Any
    declared: Mapping[str, str] = field(default_factory=dict)
    """The contract's columns and their logical types, which guide the reading of a file."""


class DuckDBSession(Session):
    def __init__(self, backend: Backend, connection: duckdb.DuckDBPyConnection, *, writes: bool) -> None:
        super().__init__(backend, writes=writes)
        self.connection = connection
        self._attached: set[TableName] = set()
        self._untyped: set[tuple[str, str]] = set()
        """Frames' columns that hold nothing, which DuckDB before 2.0 describes as integers."""

    def begin(self, sources: Mapping[str, Source]) -> None:
        self.query("SET SESSION enable_progress_bar = false")
        if not self.writes or sources:
            self.use_utc()
        for name, source in sources.items():
            self.attach(name, source)
        if not self.writes:
            self.query(_BEGIN_READING)

    def attach(self, name: str, source: Source) -> None:
        self._attached.add(TableName(name, "main", "temp"))
        if isinstance(source.data, File):
            from dq.files.reader import attach

            self.watched(lambda: attach(self.connection, name, source.data, source.declared))
        else:
            from dq.backends.duckdb.frames import to_arrow

            table = to_arrow(source.data)
            self._untyped |= {(name, column.name) for column in table.schema if str(column.type) == "null"}
            self.watched(lambda: self.connection.register(name, table))

    def sibling(self) -> AbstractContextManager[Session] | None:
        # Cursors share no snapshot and no temporary table, but nobody can change a file that is open read-only.
        if self.writes or self._attached or self.query(_IS_READ_ONLY).rows != [(True,)]:
            return None
        return self._on_cursor(self.connection.cursor())

    @contextmanager
    def _on_cursor(self, cursor: duckdb.DuckDBPyConnection) -> Iterator[Session]:
        with closing(cursor):
            session = DuckDBSession(self.backend, cursor, writes=False)
            session.begin({})
            yield session

    def use_utc(self) -> None:
        self.query("SET SESSION TimeZone = 'UTC'")

    @property
    def loader(self) -> Loader:
        from dq.backends.duckdb.loader import DuckDBLoader

        return DuckDBLoader(self)

    @property
    def publisher(self) -> Publisher:
        from dq.backends.duckdb.publisher import DuckDBPublisher

        return DuckDBPublisher(self)

    def tables(self, like: TableName | None = None) -> list[TableName]:
        if like and not like.schema and (attached := TableName(like.name, "main", "temp")) in self._attached:
            return [attached]
        found = []
        for name, schema, catalog, in_own_schema, in_own_catalog in self.query(_TABLES).rows:
            table = TableName(name, schema, catalog)
            near = like is None or like.schema or catalog == "temp" or (in_own_schema and in_own_catalog)
            if near and (like is None or like.could_be(table)):
                found.append(table)
        return found

    def describe(self, table: TableName) -> Relation:
        rows = self.query(f"DESCRIBE {self.dialect.render(build.table(table))}").rows
        untyped = self._untyped if table.catalog == "temp" else set()
        types = {name: '"NULL"' if (table.name, name) in untyped else type for name, type, *_ in rows}
        return Relation(table, tuple(self.dialect.column(name, type) for name, type in types.items()))

    def cancel(self) -> None:
        self.connection.interrupt()

    def _run(self, sql: str, parameters: Any, most: int | None) -> Rows:
        result = self.connection.execute(sql, parameters)
        names = [column[0] for column in result.description or ()]
        rows = result.fetchall() if most is None else result.fetchmany(most)
        return Rows(names, rows, rows[0][0] if names == ["Count"] and rows else -1)

    def _recover(self) -> None:
        if not self.writes:
            self.connection.execute(f"ROLLBACK; {_BEGIN_READING}")


class DuckDBBackend(Backend):
    kind = "duckdb"
    dialect = DuckDBDialect()

    def __init__(self, name: str | None, path: str | None, sources: Mapping[str, Source] | None = None) -> None:
        """With no path it is a scratch database that holds only its sources."""
        self.path = path if path in (None, MEMORY) else str(Path(str(path)).expanduser().absolute())
        super().__init__(name, f"duckdb:///{self.path}" if path else "DuckDB, in memory")
        self.sources = sources or {}
        self.is_scratch = path is None

    @classmethod
    def from_url(cls, name: str | None, url: str) -> DuckDBBackend:
        """Takes a bare path too."""
        return cls(name, url.removeprefix("duckdb://").removeprefix("/") or MEMORY if "://" in url else url)

    @classmethod
    def from_connection(cls, connection: ConnectionInfo) -> DuckDBBackend:
        stated = connection.host or connection.extra.get("file") or connection.schema
        return cls(connection.conn_id, stated or settings.get(options.DUCKDB_PATH))

    def with_sources(self, sources: Mapping[str, Source]) -> DuckDBBackend:
        return DuckDBBackend(self.name, self.path, {**self.sources, **sources})

    def reading(self) -> AbstractContextManager[Session]:
        return self._session(writes=False)

    def writing(self) -> AbstractContextManager[Session]:
        return self._session(writes=True)

    def default_schema(self) -> str | None:
        stated = settings.lookup(options.SQL_SCHEMA)
        return None if stated.source == settings.DEFAULT else stated.value

    def is_attached(self, table: TableName) -> bool:
        return table.catalog == "temp"

    def lineage_name(self, table: TableName) -> tuple[str, str]:
        catalog = table.catalog or (Path(self.path).stem if self.path and self.path != MEMORY else "memory")
        return f"duckdb://{self.path or MEMORY}", f"{catalog}.{table.schema or 'main'}.{table.name}"

    @contextmanager
    def _session(self, *, writes: bool) -> Iterator[Session]:
        with closing(open_database(self.path, writes=writes)) as connection:
            session = DuckDBSession(self, connection, writes=writes)
            session.begin(self.sources)
            yield session
