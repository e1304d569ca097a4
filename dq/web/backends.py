"""Over the API a backend is a configured name, never a URL."""

from __future__ import annotations

from fastapi import HTTPException

from dq.backends.resolve import configured_backends
from dq.core import options, settings

# What airflow-dq's clients mean when they name none.
_AIRFLOW_DQ_DEFAULT = "postgres_dwh"
# Stands for `default_backend` where that is a URL, which may contain a password.
_UNNAMED_DEFAULT = "default"


def backend_named(name: str | None) -> str:
    """What to hand to `resolve_backend`."""
    if name and "://" in name:
        raise HTTPException(400, "A backend must be a configured name, not a URL. GET backends lists the names.")
    if name and not (name == _UNNAMED_DEFAULT == default_name()):
        return name
    return _default()


def default_name() -> str:
    default = _default()
    return _UNNAMED_DEFAULT if "://" in default else default


def _default() -> str:
    stated = settings.lookup(options.DEFAULT_BACKEND)
    if stated.source == settings.DEFAULT and _AIRFLOW_DQ_DEFAULT in configured_backends():
        return _AIRFLOW_DQ_DEFAULT
    return stated.value
