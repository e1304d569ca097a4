"""Reading Airflow's own database: which DAGs and tasks use which Assets, and the numbers of DAG versions.

Plain SQL serves the API server, `dq serve` and the command alike, without the seconds that importing Airflow takes.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import UUID

import sqlalchemy as sa
from sqlalchemy.engine import Connection, make_url

from dq.core import secrets, settings
from dq.core.errors import DqError, SettingsError

_CONNECT_TIMEOUT_S = 5
_ASSET_USES = """
    SELECT uses.* FROM (
        SELECT uri, dag_id, NULL AS task_id, 0 AS writes FROM dag_schedule_asset_reference JOIN asset ON id = asset_id
        UNION ALL SELECT uri, dag_id, NULL, 0 FROM dag_schedule_asset_uri_reference
        UNION ALL SELECT uri, dag_id, NULL, 0 FROM dag_schedule_asset_name_reference JOIN asset USING (name)
        UNION ALL SELECT uri, dag_id, task_id, 0 FROM task_inlet_asset_reference JOIN asset ON id = asset_id
        UNION ALL SELECT uri, dag_id, task_id, 1 FROM task_outlet_asset_reference JOIN asset ON id = asset_id
    ) uses JOIN dag ON dag.dag_id = uses.dag_id WHERE NOT dag.is_stale"""


class AirflowUnreadable(DqError):
    """Airflow's database cannot be read from this process."""


@dataclass(frozen=True)
class AssetUse:
    uri: str
    dag_id: str
    task_id: str | None
    """None where the whole DAG is scheduled on the Asset."""
    writes: bool


def asset_uses() -> list[AssetUse]:
    """The schedules, inlets and outlets of the DAGs that exist now, as Airflow last parsed them."""
    with _connected() as connection:
        rows = connection.execute(sa.text(_ASSET_USES))
        return [AssetUse(uri, dag_id, task_id, bool(writes)) for uri, dag_id, task_id, writes in rows]


def dag_version_numbers(dag_id: str, version_ids: Collection[str]) -> dict[str, int]:
    """The numbers that Airflow's pages show for these versions. A task knows only the id."""
    query = sa.text("SELECT id, version_number FROM dag_version WHERE dag_id = :dag_id")
    with _connected() as connection:
        numbers = {str(UUID(str(id))): number for id, number in connection.execute(query, {"dag_id": dag_id})}
    return {id: numbers[id] for id in version_ids if id in numbers}


@contextmanager
def _connected() -> Iterator[Connection]:
    try:
        stated = settings.airflow_option("database", "sql_alchemy_conn", sensitive=True)
        url = make_url(stated or f"sqlite:///{settings.airflow_home() / 'airflow.db'}")
        secrets.remember(url.password)
        is_sqlite = url.get_backend_name() == "sqlite"
        # Connecting would create the file.
        if is_sqlite and not Path(str(url.database)).is_file():
            raise AirflowUnreadable(
                "Airflow's database was not found. Set AIRFLOW_HOME, or [database] sql_alchemy_conn."
            )
        waits = {} if is_sqlite else {"connect_timeout": _CONNECT_TIMEOUT_S}
        with sa.create_engine(url, future=True, poolclass=sa.pool.NullPool, connect_args=waits).connect() as connection:
            yield connection
    except (sa.exc.SQLAlchemyError, SettingsError, ImportError, ValueError) as error:
        kind = type(getattr(error, "orig", None) or error).__name__
        raise AirflowUnreadable(
            f"Airflow's database could not be read ({kind}). It takes Airflow 3, and access to [database] "
            "sql_alchemy_conn."
        ) from None
