"""Backends that others add, in airflow-dq's way: an object with `query(sql)` is enough.

This module is imported by DAG files that register one, so it stays light.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any

from dq.core.errors import UsageError

if TYPE_CHECKING:
    from dq.backends.base.backend import Backend

Factory = Callable[..., Any]

ENTRY_POINT_GROUPS = ("dq.executors", "airflow_dq.executors")
_registered: dict[str, Factory] = {}


def register_executor(prefix: str, factory: Factory) -> None:
    """Send backends whose name starts with `prefix` to `factory(name)`.

    It returns an object whose `query(sql)` gives `(column names, row tuples)`. The object may also have `dialect`,
    sqlglot's name for its SQL, `cancel()` and `close()`.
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
    return _backend(name, points[prefix].load()) if prefix else None


def prefixes() -> list[str]:
    return [*_registered, *_entry_points()]


def _entry_points() -> dict[str, EntryPoint]:
    return _entry_points_on(tuple(sys.path))


@lru_cache(maxsize=1)
def _entry_points_on(_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    """Remembered, since finding them reads a file of every installed package."""
    return {point.name: point for group in reversed(ENTRY_POINT_GROUPS) for point in entry_points(group=group)}


def _longest(name: str, candidates: list[str]) -> str | None:
    return max((prefix for prefix in candidates if name.startswith(prefix)), key=len, default=None)


def _backend(name: str, factory: Factory) -> Backend:
    from dq.backends.executor_backend import ExecutorBackend

    return ExecutorBackend(name, factory)
