"""From `results_dsn` to a connection, and from a driver's errors to ours."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import URL, Connection, Engine, make_url

from dq.core import options, secrets, settings
from dq.core.errors import SettingsError, StoreError
from dq.core.isolation import is_isolated
from dq.store.tables import SCHEMA

LOCK_WAIT_S = 20
_POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "tcp_user_timeout": "30000",
    "application_name": "dq store",
    "client_encoding": "utf8",
}
_PAST_A_LIMIT = "54"  # a class of PostgreSQL's error codes


class StoreUnavailable(StoreError):
    """The store is down, locked or full, which may be temporary."""


class StoreRefused(StoreError):
    """The database is not one that this release may use, until someone changes the set-up."""


def store_url(dsn: str | None = None) -> URL:
    """The address of the configured store, or of the one given."""
    source = "The store's address"
    if dsn is None:
        try:
            setting = settings.lookup(options.RESULTS_DSN)
        except SettingsError as error:
            raise StoreRefused(str(error)) from None
        dsn = setting.value
        source = f"The option results_dsn (from {setting.source})"
    wanted = "Use sqlite:////path/to/results.db or postgresql://user@host/database."
    try:
        url = make_url(dsn)
    except (sa.exc.ArgumentError, ValueError):
        raise StoreRefused(f"{source} is not a URL. {wanted}") from None
    secrets.remember(url.password)
    if "@" in (url.host or ""):
        raise StoreRefused(f"{source} has an @ in its password. Write it as %40.")
    backend = url.get_backend_name()
    if backend in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")
    if backend != "sqlite":
        raise StoreRefused(f"{source} names {backend}, but the store is SQLite or PostgreSQL. {wanted}")
    if url.database in (None, "", ":memory:"):
        raise StoreRefused(f"{source} names no file, so nothing would be kept. {wanted}")
    return url.set(drivername="sqlite", database=str(Path(str(url.database)).expanduser().absolute()))


def describe(url: URL) -> str:
    """The address without its password."""
    return str(url.database) if url.drivername == "sqlite" else url.set(query={}).render_as_string(hide_password=True)


def schema_of(connection: Connection) -> str | None:
    return None if connection.dialect.name == "sqlite" else SCHEMA


@contextmanager
def connected(url: URL, *, write: bool) -> Iterator[Connection]:
    """One transaction, without checking that the store is migrated."""
    if is_isolated():
        raise StoreRefused("The results store cannot be used inside dq.testing.")
    try:
        if url.drivername == "sqlite":
            Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
        with _engine(url, os.getpid()).begin() as connection:
            _begin(connection, write)
            yield connection
    except (sa.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
        raise _explained(error, url) from None


def _begin(connection: Connection, write: bool) -> None:
    if connection.dialect.name == "sqlite":
        # A writer takes the lock first: SQLite does not wait when a reader asks to become one.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
    else:
        # Local to the transaction, so that a pooler in between does no harm. The user's own time-out is kept.
        connection.exec_driver_sql(
            f"SELECT set_config('jit', 'off', true), CASE current_setting('lock_timeout') "
            f"WHEN '0' THEN set_config('lock_timeout', '{LOCK_WAIT_S}s', true) END"
        )


# Keyed by process too, because a forked worker must not share its parent's sockets.
@lru_cache(maxsize=16)
def _engine(url: URL, _process: int) -> Engine:
    common: dict[str, Any] = {"future": True, "hide_parameters": True}
    if url.drivername != "sqlite":
        defaults = {name: value for name, value in _POSTGRES_DEFAULTS.items() if name not in url.query}
        return sa.create_engine(
            url, connect_args=defaults, pool_pre_ping=True, isolation_level="READ COMMITTED", **common
        )
    try:
        engine = sa.create_engine(
            url.set(query={"timeout": str(LOCK_WAIT_S), **url.query}),
            connect_args={"isolation_level": None},
            poolclass=sa.pool.NullPool,
            execution_options={"schema_translate_map": {SCHEMA: None}},
            **common,
        )
    except ValueError as error:
        raise StoreRefused(f"The results store's address has a bad option: {error}.") from None
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    return engine


def _explained(error: Exception, url: URL) -> StoreError:
    cause = secrets.redact(" ".join(str(getattr(error, "orig", None) or error).split()))
    if _is_caused_by_a_value(error):
        return StoreError(f"The results store {describe(url)} cannot take this value: {cause}")
    outages = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError, sqlite3.OperationalError, OSError)
    if isinstance(error, outages):
        return StoreUnavailable(f"The results store {describe(url)} is unavailable: {cause}")
    return StoreRefused(f"The results store {describe(url)} cannot be used: {cause}. Check results_dsn.")


def _is_caused_by_a_value(error: Exception) -> bool:
    """Such a report can never be stored, so it must not look like an outage and block the others."""
    if not isinstance(error, sa.exc.DBAPIError):
        return isinstance(error, sa.exc.StatementError)
    code = getattr(error.orig, "pgcode", None) or ""
    return isinstance(error, (sa.exc.DataError, sa.exc.IntegrityError)) or code.startswith(_PAST_A_LIMIT)
