"""Bringing a store to this release's layout, safely when many workers start at once."""

from __future__ import annotations

import logging
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy.engine import URL, Connection, make_url

from dq.core import settings
from dq.core.errors import SettingsError
from dq.store import airflow_dq, tables
from dq.store.engines import LOCK_WAIT_S, StoreRefused, connected, describe, schema_of
from dq.store.statements import lock, revision_of

log = logging.getLogger(__name__)

_AIRFLOW_TABLES = {"alembic_version", "dag_run", "task_instance"}
# Alembic keeps its connection in module globals.
_ALEMBIC_IN_USE = threading.Lock()


def migrate(url: URL) -> str | None:
    """Returns the revision that the store had; None if it is new. All of it happens, or nothing."""
    if _is_configured_for_airflow(url):
        raise _airflows_own(url)
    if url.drivername == "sqlite":
        _use_write_ahead_log(Path(str(url.database)))
    with connected(url, write=True) as connection:
        lock(connection, "migrate")
        found = revision_of(connection)
        if found == tables.REVISION:
            return found
        _upgrade(connection, url, found)
        if found is None:
            airflow_dq.import_on_first_use(connection)
    log.info("The results store %s is now at revision %s.", describe(url), tables.REVISION)
    return found


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


def _upgrade(connection: Connection, url: URL, found: str | None) -> None:
    config = alembic_config(connection)
    inspector = sa.inspect(connection)
    schema = schema_of(connection)
    if found and found not in {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}:
        raise StoreRefused(
            f"The results store {describe(url)} was written by a newer release of dq (its revision is {found}, and "
            f"this release knows up to {tables.REVISION}). Upgrade airflow-dq-toolkit here. Nothing was changed."
        )
    if set(inspector.get_table_names()) >= _AIRFLOW_TABLES:
        raise _airflows_own(url)
    if not found and (
        taken := set(inspector.get_table_names(schema)) & {t.name for t in tables.metadata.sorted_tables}
    ):
        raise StoreRefused(
            f"{describe(url)} has tables that dq did not make ({', '.join(sorted(taken))}), and the results store "
            "needs their names. Point results_dsn at another database."
        )
    # Asked first, since IF NOT EXISTS still needs the right to create schemas.
    if schema and schema not in inspector.get_schema_names():
        connection.execute(sa.schema.CreateSchema(schema))
    with _ALEMBIC_IN_USE:
        command.upgrade(config, "head")


def _use_write_ahead_log(path: Path) -> None:
    """Lets the dashboard read while tasks write. The mode stays with the file, so only a new one is given it."""
    # Of two workers that try at once, one is refused and the other succeeds. Other faults show in the next step.
    with suppress(sqlite3.OperationalError, OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (path.exists() and path.stat().st_size):
            with closing(sqlite3.connect(path, timeout=LOCK_WAIT_S)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")


def _is_configured_for_airflow(url: URL) -> bool:
    """Catches a metadata database that is still empty. A worker may not know its address; then its tables tell."""
    try:
        dsn = settings.airflow_option("database", "sql_alchemy_conn", sensitive=True)
        airflow = make_url(dsn or f"sqlite:///{settings.airflow_home() / 'airflow.db'}")
    except (SettingsError, sa.exc.ArgumentError, ValueError):
        return False
    if url.drivername == "sqlite":
        return Path(airflow.database or "").resolve() == Path(str(url.database)).resolve()
    return (airflow.host, airflow.port or 5432, airflow.database) == (url.host, url.port or 5432, url.database)


def _airflows_own(url: URL) -> StoreRefused:
    return StoreRefused(
        f"{describe(url)} is Airflow's metadata database, which the results store must not share. Point results_dsn "
        "at a database of its own; `dq store import --from` brings airflow-dq's history along."
    )
