"""The base class of a lake's backend."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

from dq.backends.base.backend import AttachedData, Backend
from dq.backends.base.capabilities import Capabilities
from dq.backends.base.session import Session, first_line
from dq.backends.duckdb.backend import DuckDBBackend, open_database
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.core import options, settings
from dq.core.errors import BackendError, ConnectionLost, DqError
from dq.core.names import TableName

if TYPE_CHECKING:
    from dq.backends.lake.catalog import Catalog
    from dq.backends.lake.session import LakeSession

_DUCKDB = DuckDBBackend.capabilities


class LakeBackend(Backend):
    capabilities = Capabilities(
        transactions=True,
        transactional_ddl=True,
        locks=True,
        attaches_frames=True,
        nested_access=_DUCKDB.nested_access,
        max_name_bytes=200,
        row_position=_DUCKDB.row_position,
        paramstyle=_DUCKDB.paramstyle,
        planner=_DUCKDB.planner,
    )
    dialect = DuckDBDialect(capabilities.planner)
    library: ClassVar[str]
    lacking_types: ClassVar[Mapping[str, str]]
    """The types of DuckDB's that this format lacks and the other has, each with the one that is used in its place."""

    def __init__(self, name: str | None, address: str, own_schema: str) -> None:
        super().__init__(name, address)
        self.own_schema = own_schema
        self._sources: Mapping[str, AttachedData] = {}
        self._writing: LakeSession | None = None

    @abstractmethod
    def open_catalog(self) -> Catalog: ...

    def with_sources(self, sources: Mapping[str, AttachedData]) -> LakeBackend:
        backend = copy.copy(self)
        backend._sources, backend._writing = {**self._sources, **sources}, None
        return backend

    def reading(self) -> AbstractContextManager[Session]:
        return self._writing.for_reading() if self._writing else self._session(writes=False)

    def writing(self) -> AbstractContextManager[Session]:
        return self._session(writes=True)

    def reaches(self, database: str | None) -> bool:
        return database is None

    def default_schema(self) -> str | None:
        stated = settings.lookup(options.SQL_SCHEMA)
        return None if stated.source == settings.DEFAULT else stated.value

    def is_attached(self, table: TableName) -> bool:
        return table.catalog == "temp"

    @contextmanager
    def _session(self, *, writes: bool) -> Iterator[Session]:
        from dq.backends.lake.session import LakeSession
        from dq.backends.lake.workspace import Workspace

        with closing(self._catalog()) as catalog, closing(open_database(None, writes=writes)) as connection:
            # Scratch tables exist only in this session, so checks that are given its backend must run within it.
            own = copy.copy(self)
            workspace = Workspace(connection, catalog, self.own_schema, self.lacking_types)
            session = LakeSession(own, workspace, writes=writes)
            session.begin(self._sources)
            own._writing = session if writes else None
            try:
                yield session
            finally:
                own._writing = None

    def _catalog(self) -> Catalog:
        try:
            import_module(self.library)
        except ImportError as error:
            raise BackendError(
                f"{self.description} needs {self.library} ({error}). "
                f"Install it with: pip install 'airflow-dq-toolkit[{self.kind}]'"
            ) from None
        try:
            return self.open_catalog()
        except DqError:
            raise
        except Exception as error:
            raise ConnectionLost(f"{self.description} cannot be opened: {first_line(error)}") from None
