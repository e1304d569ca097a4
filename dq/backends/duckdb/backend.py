"""What DuckDB can do, and how its databases are opened.

Only one process at a time can write to a DuckDB file, so each session opens it briefly and the others wait.
"""

from __future__ import annotations

import logging
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb

from dq.backends.base.backend import AttachedData, Backend
from dq.backends.base.capabilities import Capabilities, RowPosition
from dq.backends.base.session import Session, first_line
from dq.backends.connections import ConnectionInfo
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.backends.duckdb.session import DuckDBSession
from dq.core import options, settings
from dq.core.errors import BackendError, ConnectionLost
from dq.core.names import TableName
from dq.sql.columns import NESTED
from dq.sql.dialect import PlannerTraits

MEMORY = ":memory:"

log = logging.getLogger(__name__)

_MAX_PAUSE_S = 0.5


class DuckDBBackend(Backend):
    kind = "duckdb"
    capabilities = Capabilities(
        transactions=True,
        transactional_ddl=True,
        locks=True,
        guards_any_sql=True,
        parallel_reads=True,
        attaches_frames=True,
        nested_access=NESTED,
        max_name_bytes=255,
        row_position=RowPosition("rowid", "BIGINT"),
        paramstyle="qmark",
        planner=PlannerTraits(
            # Planning time grows with the square of this, and a statement reads only the columns that it names.
            max_columns=400,
            has_semi_joins=True,
            stops_early=True,
            uses_every_core=True,
            rows_in_sampled_block=2048,
        ),
    )
    dialect = DuckDBDialect(capabilities.planner)

    def __init__(self, name: str | None, path: str | None, sources: Mapping[str, AttachedData] | None = None) -> None:
        """With no path, this is a temporary database that has only its sources."""
        self.path = path if path in (None, MEMORY) else str(Path(str(path)).expanduser().absolute())
        super().__init__(name, f"duckdb:///{self.path}" if path else "DuckDB, in memory")
        self.sources = sources or {}
        self.is_scratch = path is None

    @classmethod
    def from_url(cls, name: str | None, url: str) -> DuckDBBackend:
        """Also accepts a plain file path."""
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

    def _kept_open(self) -> AbstractContextManager[object]:
        """Opening a file reads its whole catalog, unless this process has it open already."""
        with suppress(BackendError):
            return closing(open_database(self.path, writes=False))
        return nullcontext()

    def session_on(self, connection: Any) -> Session | None:
        if not isinstance(connection, duckdb.DuckDBPyConnection):
            return None
        path = DuckDBSession(self, connection, writes=True).file
        is_own = path and self.path and Path(path).resolve() == Path(self.path).resolve()
        return DuckDBSession(self if is_own else DuckDBBackend(None, path or MEMORY), connection, writes=True)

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


def open_database(path: str | None, *, writes: bool) -> duckdb.DuckDBPyConnection:
    """A `path` of None opens a database that ends with the connection; `MEMORY`, one that lasts for the process."""
    if path is None:
        return _scratch()
    if path == MEMORY:
        return _process_database().cursor()
    if writes:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    elif not Path(path).exists():
        raise BackendError(f"The DuckDB file {path} does not exist. Write a table to it first, or fix the path.")
    return _open_when_free(path, writes)


def _open_when_free(path: str, writes: bool) -> duckdb.DuckDBPyConnection:
    max_wait_s = settings.get(options.DUCKDB_LOCK_WAIT_S)
    deadline, pause, logged = time.monotonic() + max_wait_s, 0.01, False
    while True:
        try:
            return _connect(path, writes)
        except duckdb.Error as error:
            cause = first_line(error)
            if not (isinstance(error, duckdb.ConnectionException) or "lock" in cause or "handle conflict" in cause):
                raise BackendError(f"The DuckDB file {path} cannot be opened: {cause}") from None
            if time.monotonic() >= deadline:
                raise ConnectionLost(
                    f"The DuckDB file {path} was still in use after {max_wait_s:g} s (duckdb_lock_wait_s). "
                    f"Close the program that has it open. {cause}"
                ) from None
        if pause == _MAX_PAUSE_S and not logged:
            log.info("Waiting for %s, which another process is using.", path)
            logged = True
        time.sleep(random.uniform(0, pause))
        pause = min(2 * pause, _MAX_PAUSE_S)


def _connect(path: str, writes: bool) -> duckdb.DuckDBPyConnection:
    """If this process already has the file open, DuckDB requires the same settings, so each likely set is tried."""
    attempts: list[dict[str, Any]] = [] if writes else [{"read_only": True}]
    # SQLAlchemy's DuckDB dialect, which the Astro SDK uses, connects with this one extra setting.
    if engine := sys.modules.get("duckdb_engine"):
        agent = f"duckdb_engine/{engine.__version__}(sqlalchemy/{version('sqlalchemy')})"
        attempts.append({"config": {"custom_user_agent": agent}})
    for arguments in attempts:
        with suppress(duckdb.ConnectionException):
            return duckdb.connect(path, **arguments)
    return duckdb.connect(path)


def _scratch() -> duckdb.DuckDBPyConnection:
    # DuckDB makes this folder only when it spills, and removes it again.
    spill = Path(tempfile.gettempdir(), f"dq-{uuid.uuid4().hex}")
    return duckdb.connect(MEMORY, config={"temp_directory": str(spill), "autoinstall_known_extensions": False})


_process_database = cache(_scratch)
