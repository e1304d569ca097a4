"""Airflow's private names, and all that differs between Airflow 2.11, 3.1 and later.

Importing this module imports nothing of Airflow's; each name in `_HOMES` loads on first use.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow.sdk import Asset as Asset
    from airflow.sdk import BaseOperator as BaseOperator
    from airflow.sdk import Context as Context
    from airflow.sdk import XComArg as XComArg
    from airflow.sdk.bases.decorator import DecoratedOperator as DecoratedOperator
    from airflow.sdk.bases.decorator import get_unique_task_id as get_unique_task_id
    from airflow.sdk.bases.decorator import task_decorator_factory as task_decorator_factory
    from airflow.sdk.definitions.mappedoperator import MappedOperator as MappedOperator
    from airflow.sdk.exceptions import AirflowFailException as AirflowFailException

# Newest release first.
_HOMES = {
    "AirflowFailException": ("airflow.sdk.exceptions", "airflow.exceptions"),
    "Asset": ("airflow.sdk", "airflow.datasets:Dataset"),
    "BaseHook": ("airflow.sdk.bases.hook", "airflow.hooks.base"),
    "BaseOperator": ("airflow.sdk", "airflow.models.baseoperator"),
    "Connection": ("airflow.sdk", "airflow.models"),
    "Context": ("airflow.sdk", "airflow.utils.context"),
    "DagBag": ("airflow.dag_processing.dagbag", "airflow.models.dagbag"),
    "DecoratedOperator": ("airflow.sdk.bases.decorator", "airflow.decorators.base"),
    "MappedOperator": ("airflow.sdk.definitions.mappedoperator", "airflow.models.mappedoperator"),
    # What `schedule=[...]` accepts without asking for a `name`, which a table has its own use for.
    "Schedulable": ("airflow.sdk:AssetAll", "airflow.datasets:Dataset"),
    "XComArg": ("airflow.sdk", "airflow.models.xcom_arg"),
    "get_fs": ("airflow.sdk.io", "airflow.io"),
    "get_unique_task_id": ("airflow.sdk.bases.decorator", "airflow.decorators.base"),
    "task_decorator_factory": ("airflow.sdk.bases.decorator", "airflow.decorators.base"),
    "_extra_allowed": ("airflow.sdk.serde", "airflow.serialization.serde"),
    "_mask_secret": ("airflow.sdk.log:mask_secret", "airflow.utils.log.secrets_masker:mask_secret"),
}
_SDK_CONTEXTS = "airflow.sdk.definitions._internal.contextmanager"
# Before 3.2, and in `dag.test()`, a task's line to its supervisor carries one request at a time.
_supervisor_line = threading.RLock()


def __getattr__(name: str) -> Any:
    for home in _HOMES.get(name, ()):
        module, _, spelling = home.partition(":")
        with suppress(ModuleNotFoundError, AttributeError):
            return getattr(import_module(module), spelling or name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _loaded(name: str, *modules: str) -> Any:
    """The name from the first of these modules that is imported already and has it, else None."""
    found = (getattr(sys.modules.get(module), "__dict__", {}).get(name) for module in modules)
    return next((value for value in found if value is not None), None)


def is_airflow_2() -> bool:
    return str(import_module("airflow").__version__).startswith("2.")


def task_context() -> Context | None:
    """The context of the task that this process is running, in any of its threads."""
    stack = _loaded("_CURRENT_CONTEXT", _SDK_CONTEXTS, "airflow.models.taskinstance")
    return stack[-1] if stack else None


def _dag_context() -> Any:
    return _loaded("DagContext", _SDK_CONTEXTS, "airflow.models.dag")


def can_build_dags() -> bool:
    return _dag_context() is not None


def in_dag_body() -> bool:
    return can_build_dags() and _dag_context().get_current_dag() is not None


def parsing_dag_file() -> bool:
    return can_build_dags() and _dag_context().current_autoregister_module_name is not None


def is_task_output(value: object) -> bool:
    kind = _loaded("XComArg", "airflow.sdk.definitions.xcom_arg", "airflow.models.xcom_arg")
    return kind is not None and isinstance(value, kind)


def task_behind(value: object) -> Any:
    """The operator whose return value this stands for, else None."""
    is_return_value = is_task_output(value) and getattr(value, "key", None) == "return_value"
    return getattr(value, "operator", None) if is_return_value else None


def may_end_well(error: BaseException) -> bool:
    """Whether a task that raises this can still succeed: that is how Airflow 3 skips tasks and starts DAG runs."""
    if isinstance(error, SystemExit):
        return not error.code and is_airflow_2()
    return any(kind.__name__ in ("DownstreamTasksSkipped", "DagRunTriggerException") for kind in type(error).__mro__)


def is_task_decorator(value: object) -> bool:
    return getattr(value, "_airflow_is_task_decorator", False) is True


def with_operator_class(decorator: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a `@task` decorator that builds another class of operator."""
    import attr

    return attr.evolve(decorator, operator_class=change(decorator.operator_class), kwargs=dict(decorator.kwargs))


def task_argument(task: Any, name: str) -> Any:
    """An operator's attribute; for a mapped one, the argument of that name that all its instances share."""
    if not isinstance(task, __getattr__("MappedOperator")):
        return getattr(task, name, None)
    return task.partial_kwargs.get(name, task.partial_kwargs.get("op_kwargs", {}).get(name))


def set_task_argument(task: Any, name: str, value: Any) -> None:
    (task.partial_kwargs if isinstance(task, __getattr__("MappedOperator")) else vars(task))[name] = value


def new_asset(uri: str) -> Asset:
    asset: Asset = __getattr__("Asset")(uri=uri)
    return asset


def allow_in_xcom() -> None:
    """Let dq's tables, files and frames be read from XCom without `allowed_deserialization_classes`."""
    names = {"dq.core.table.Table", "dq.core.file.File", "dq.service.xcom_frames.XComFrame"}
    __getattr__("_extra_allowed").update(names)


def show_to_astro_cleanup(operator_class: type) -> None:
    """`aql.cleanup` drops the temporary tables of only those operators that it has a list of."""
    cleanup: Any = sys.modules.get("astro.sql.operators.cleanup")
    if cleanup and operator_class not in cleanup.OPERATOR_CLASSES_WITH_TABLE_OUTPUT:
        cleanup.OPERATOR_CLASSES_WITH_TABLE_OUTPUT += (operator_class,)


def mask_secret(secret: str) -> None:
    """Have Airflow hide a value in its logs, if Airflow is in this process."""
    if "airflow.settings" in sys.modules:
        with _supervisor_line:
            __getattr__("_mask_secret")(secret)


def on_worker() -> bool:
    """Whether this process reaches Airflow through a supervisor, and so may not open its database."""
    with _supervisor_line:
        return _loaded("SUPERVISOR_COMMS", "airflow.sdk.execution_time.task_runner") is not None


def loaded_database_url() -> str | None:
    url: str | None = _loaded("SQL_ALCHEMY_CONN", "airflow.settings")
    return url


def connection_sources(*, with_database: bool) -> Iterator[Callable[[str], Any]]:
    """Airflow's places for Connections, in its order. Its own look-up would report a failing one as "not defined"."""
    if on_worker():
        from airflow.sdk.execution_time.supervisor import ensure_secrets_backend_loaded

        with _supervisor_line:
            backends: list[Any] = ensure_secrets_backend_loaded()
    else:
        from airflow.configuration import ensure_secrets_loaded

        backends = ensure_secrets_loaded()
    left_out = {"ExecutionAPISecretsBackend"} if with_database else {"ExecutionAPISecretsBackend", "MetastoreBackend"}
    yield from (partial(_ask_backend, backend) for backend in backends if type(backend).__name__ not in left_out)
    if on_worker():
        yield _ask_supervisor


def _ask_backend(backend: Any, conn_id: str) -> Any:
    with _supervisor_line:
        return backend.get_connection(conn_id=conn_id)


def _ask_supervisor(conn_id: str) -> Any:
    from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType
    from airflow.sdk.execution_time import task_runner
    from airflow.sdk.execution_time.comms import GetConnection
    from airflow.sdk.execution_time.context import _process_connection_result_conn

    try:
        with _supervisor_line:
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


def lineage_emitter() -> Callable[..., None] | None:
    """The OpenLineage provider's way to send datasets from inside a task, if this release has one."""
    try:
        from airflow.providers.openlineage.api import emit_dataset_lineage
    except ImportError:
        return None
    return emit_dataset_lineage


def fallback_lineage(task: Any, task_instance: Any) -> Any:
    """What OpenLineage's provider takes from hooks, inlets and outlets, unless the task reports a dataset."""
    from inspect import signature

    from airflow.providers.openlineage.extractors import ExtractorManager, OperatorLineage

    manager: Any = ExtractorManager()  # type: ignore[no-untyped-call]
    hooks = manager.get_hook_lineage(*[task_instance][: len(signature(manager.get_hook_lineage).parameters)])
    lineage: Any = OperatorLineage(*hooks) if isinstance(hooks, tuple) else hooks or OperatorLineage()
    manager.extract_inlets_and_outlets(lineage, task)
    return lineage
