"""Executors, as in airflow-dq: any object with `query(sql)` can serve as a read-only backend.

DAG files that register one import this module, so it imports nothing heavy.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import EntryPoint
from typing import TYPE_CHECKING, Any

from dq.backends import plugins
from dq.core.errors import UsageError

if TYPE_CHECKING:
    from dq.backends.base.backend import Backend

Factory = Callable[..., Any]

ENTRY_POINT_GROUPS = ("dq.executors", "airflow_dq.executors")
_registered: dict[str, Factory] = {}


def register_executor(prefix: str, factory: Factory) -> None:
    """Let dq check tables in a database that it has no backend for. Such a database cannot be written to.

    Args:
        prefix: Every backend name that starts with this, such as "oracle" for `backend="oracle_prod"`, uses the
            executor. If several prefixes match a name, the longest wins.
        factory: A function or class that is called with the backend's name each time a connection is needed. It
            returns an object whose `query(sql)` returns `(column names, row tuples)`. That object may also have
            `dialect` (sqlglot's name for its SQL), `cancel()` (called at the time-out) and `close()`.

    Raises:
        UsageError: If `prefix` is empty or `factory` cannot be called.
    """
    if not prefix or not callable(factory):
        raise UsageError("register_executor takes a prefix such as 'oracle' and a function that makes the executor.")
    _registered[prefix] = factory


def registered(name: str) -> Backend | None:
    prefix = _longest(name, list(_registered))
    return _backend(name, _registered[prefix]) if prefix else None


def installed(name: str) -> Backend | None:
    points = _entry_points()
    prefix = _longest(name, list(points))
    return _backend(name, plugins.load(points[prefix])) if prefix else None


def prefixes() -> list[str]:
    return [*_registered, *_entry_points()]


def _entry_points() -> dict[str, EntryPoint]:
    return {point.name: point for group in reversed(ENTRY_POINT_GROUPS) for point in plugins.installed(group)}


def _longest(name: str, candidates: list[str]) -> str | None:
    return max((prefix for prefix in candidates if name.startswith(prefix)), key=len, default=None)


def _backend(name: str, factory: Factory) -> Backend:
    from dq.backends.executor_backend import ExecutorBackend

    return ExecutorBackend(name, factory)
