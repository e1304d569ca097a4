"""DuckDB: a database file, or an in-memory database for checking frames and files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.backends.connections import ConnectionInfo
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.backends.duckdb.opening import MEMORY, open_database
from dq.backends.duckdb.session import AttachedData, DuckDBSession
from dq.core import options, settings
from dq.core.names import TableName


class DuckDBBackend(Backend):
    kind = "duckdb"
    dialect = DuckDBDialect()

    def __init__(self, name: str | None, path: str | None, sources: Mapping[str, AttachedData] | None = None) -> None:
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

    def with_sources(self, sources: Mapping[str, AttachedData]) -> DuckDBBackend:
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
