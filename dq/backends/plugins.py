"""Finding and loading what other packages register by entry point."""

from __future__ import annotations

import sys
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from dq.core.errors import UnknownBackend
from dq.core.secrets import redact


def installed(group: str) -> tuple[EntryPoint, ...]:
    """The group's entry points. None of them is imported, so a broken one does not affect the others."""
    return _listed(group, tuple(sys.path))


@lru_cache(maxsize=8)
def _listed(group: str, _path: tuple[str, ...]) -> tuple[EntryPoint, ...]:
    # Cached, because listing reads a file of every installed package.
    return tuple(entry_points(group=group))


def load(point: EntryPoint) -> Any:
    try:
        return point.load()
    except Exception as error:
        cause = redact(str(error)).strip().partition("\n")[0].rstrip(".")
        raise broken(point, f"{type(error).__name__}: {cause}") from None


def broken(point: EntryPoint, cause: str) -> UnknownBackend:
    package = f"the package {point.dist.name}" if point.dist else "its package"
    return UnknownBackend(
        f"The backend plugin {point.name!r} ({point.value}) could not be loaded: {cause}. Fix or reinstall {package}."
    )
