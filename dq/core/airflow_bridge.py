"""All that the lower layers need from Airflow: Connections, object storage, templates, log masking and metrics.

Importing this module imports nothing of Airflow's. Each function imports what it needs, on Airflow 2.11 or 3.
"""

from __future__ import annotations

import copy
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")

# Before Airflow 3.2, and in `dag.test()`, a task can have only one request to its supervisor under way at a time.
_supervisor_lock = threading.RLock()


def first_available(name: str, *modules: str) -> Any:
    """`name` from the first of these modules that has it, else None. Write `module:other` if it was renamed."""
    for home in modules:
        module, _, other_name = home.partition(":")
        with suppress(ModuleNotFoundError, AttributeError):
            return getattr(import_module(module), other_name or name)
    return None


def already_imported(name: str, *modules: str) -> Any:
    """`name` from the first of these modules that is already imported and has it, else None."""
    found = (getattr(sys.modules.get(module), "__dict__", {}).get(name) for module in modules)
    return next((value for value in found if value is not None), None)


def filesystem(protocol: str, conn_id: str) -> Any:
    """The fsspec filesystem for a protocol such as `s3`, logged in with that Connection."""
    # Raises if the Connection is missing. The providers would silently use the machine's own credentials.
    first_available("BaseHook", "airflow.sdk.bases.hook", "airflow.hooks.base").get_connection(conn_id)
    return first_available("get_fs", "airflow.sdk.io", "airflow.io")(protocol, conn_id)


def new_connection(**fields: Any) -> Any:
    """An Airflow Connection object that is not stored anywhere."""
    return first_available("Connection", "airflow.sdk", "airflow.models")(**fields)


def rendered_copy(value: T, context: Any) -> T:
    """With its `template_fields` filled in. Airflow would change the object itself, which the next run shares."""
    rendered = copy.copy(value)
    for name in getattr(value, "template_fields", ()):
        written = getattr(value, name)
        if not isinstance(written, str | None) or "{" in (written or ""):
            filled = context["task"].render_template(written, context)
            setattr(rendered, name, str(filled) if isinstance(written, str) else filled)
    return rendered


def mask_secret(secret: str) -> None:
    """Have Airflow hide a value in its logs, if Airflow is in this process."""
    if "airflow.settings" in sys.modules:
        with _supervisor_lock:
            first_available("mask_secret", "airflow.sdk.log", "airflow.utils.log.secrets_masker")(secret)


def stats() -> Any:
    """Airflow's sender of metrics, if Airflow is in this process, else None."""
    if "airflow.settings" not in sys.modules:
        return None
    return first_available("Stats", "airflow.sdk.observability.stats", "airflow.stats")


def on_worker() -> bool:
    """Whether this process reaches Airflow through a supervisor, and so may not open its database."""
    with _supervisor_lock:
        return already_imported("SUPERVISOR_COMMS", "airflow.sdk.execution_time.task_runner") is not None


def loaded_database_url() -> str | None:
    url: str | None = already_imported("SQL_ALCHEMY_CONN", "airflow.settings")
    return url


def connection_sources(*, with_database: bool) -> Iterator[Callable[[str], Any]]:
    """A look-up function for each place where Airflow keeps Connections, in Airflow's order.

    Airflow's own look-up is not used, because it reports a place that fails as "not defined".
    """
    if on_worker():
        from airflow.sdk.execution_time.supervisor import ensure_secrets_backend_loaded

        with _supervisor_lock:
            backends: list[Any] = ensure_secrets_backend_loaded()
    else:
        from airflow.configuration import ensure_secrets_loaded

        backends = ensure_secrets_loaded()
    left_out = {"ExecutionAPISecretsBackend"} if with_database else {"ExecutionAPISecretsBackend", "MetastoreBackend"}
    yield from (partial(_ask_backend, backend) for backend in backends if type(backend).__name__ not in left_out)
    if on_worker():
        yield _ask_supervisor


def _ask_backend(backend: Any, conn_id: str) -> Any:
    with _supervisor_lock:
        return backend.get_connection(conn_id=conn_id)


def _ask_supervisor(conn_id: str) -> Any:
    from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.execution_time.comms import GetConnection
    from airflow.sdk.execution_time.context import _process_connection_result_conn

    try:
        with _supervisor_lock:
            return _process_connection_result_conn(task_runner.SUPERVISOR_COMMS.send(GetConnection(conn_id=conn_id)))
    except AirflowRuntimeError as error:
        if error.error.error == ErrorType.CONNECTION_NOT_FOUND:
            return None
        raise


def stored_connections() -> dict[str, str]:
    """The type of each Connection in Airflow's database, by id."""
    from airflow.models.connection import Connection
    from airflow.utils.session import create_session

    with create_session() as session:
        return {conn_id: kind for conn_id, kind in session.query(Connection.conn_id, Connection.conn_type)}  # noqa: C416
