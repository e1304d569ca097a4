"""Warehouses that are reached through SQLAlchemy's drivers and pools, one pool for each DSN."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import Any, ClassVar

import sqlalchemy
from sqlalchemy.engine import URL, Engine, make_url

from dq.backends.base.backend import Backend
from dq.backends.base.session import Rows, Session, first_line
from dq.core import secrets
from dq.core.errors import ConnectionLost, UnknownBackend

_MAX_POOLS = 16
_pools: dict[tuple[str, str], Engine] = {}
_pools_lock = threading.Lock()


def _forget_pools() -> None:
    """A forked task must not speak on its parent's sockets, nor close them."""
    global _pools_lock
    _pools_lock = threading.Lock()
    for engine in _pools.values():
        engine.dispose(close=False)


os.register_at_fork(after_in_child=_forget_pools)


def parsed_url(url: str) -> URL:
    try:
        parsed = make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        parsed = None
    # With an @ left in a password, the rest of it would be taken for the host and so be shown.
    if parsed is None or "@" in f"{parsed.host}{parsed.database}":
        raise UnknownBackend(
            "The backend's URL cannot be read. Write it as scheme://user@host:port/database. "
            "A password follows the user after a colon, with its @, / and : percent-encoded."
        )
    return parsed


class PooledSession(Session):
    """A session on a DB-API connection."""

    def __init__(self, backend: Backend, connection: Any, *, writes: bool) -> None:
        super().__init__(backend, writes=writes)
        self.connection = connection
        self.cursor: Any = None
        """The one that is running, for drivers that cancel through it."""

    def begin(self) -> None:
        """Set the connection up as `Backend.reading` or `Backend.writing` promises."""

    def end(self) -> None:
        """Leave the connection as the pool's next user needs it. If this raises, it is closed instead."""

    def cancel(self) -> None:
        self.cursor.cancel()

    def _run(self, sql: str, parameters: Any, max_rows: int | None) -> Rows:
        with closing(self.connection.cursor()) as self.cursor:
            self.cursor.execute(*((sql,) if parameters is None else (sql, parameters)))
            if not self.cursor.description:
                return Rows(affected=self.cursor.rowcount)
            rows = self.cursor.fetchall() if max_rows is None else self.cursor.fetchmany(max_rows)
            return Rows([column[0] for column in self.cursor.description], list(map(tuple, rows)), self.cursor.rowcount)


class PooledBackend(Backend):
    session_class: ClassVar[type[PooledSession]] = PooledSession

    def __init__(self, name: str | None, url: URL, **engine_arguments: Any) -> None:
        secrets.remember(None if url.password is None else str(url.password))
        shown = URL.create(url.get_backend_name(), url.username, None, url.host, url.port, url.database)
        super().__init__(name, shown.render_as_string())
        self.url = url
        self._engine_arguments = engine_arguments

    def reading(self) -> AbstractContextManager[Session]:
        return self.session(self.session_class, writes=False)

    def writing(self) -> AbstractContextManager[Session]:
        return self.session(self.session_class, writes=True)

    @contextmanager
    def session(self, kind: type[PooledSession], **arguments: Any) -> Iterator[Session]:
        engine = self._pool()
        try:
            pooled = engine.raw_connection()
        except Exception as error:
            cause = first_line(getattr(error, "orig", None) or error)
            raise ConnectionLost(f"{self.description} cannot be reached: {cause}") from None
        sound = False
        try:
            session = kind(self, pooled.dbapi_connection, **arguments)
            session.begin()
            yield session
            with suppress(Exception):
                session.end()
                sound = True
        finally:
            # After an error the connection's state is unknown, and closing it ends whatever it still holds.
            pooled.close() if sound else pooled.invalidate()

    def create_engine(self, **pooling: Any) -> Engine:
        return sqlalchemy.create_engine(self.url, **(pooling | self._engine_arguments))

    def _pool(self) -> Engine:
        key = self.url.render_as_string(hide_password=False), repr(self._engine_arguments)
        with _pools_lock:
            engine = _pools.pop(key) if key in _pools else self.create_engine(pool_pre_ping=True, max_overflow=-1)
            # Put back last, so that the first is the one longest unused.
            _pools[key] = engine
            if len(_pools) > _MAX_POOLS:
                _pools.pop(next(iter(_pools))).dispose()
            return engine
