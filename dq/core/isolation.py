"""The switch by which `dq.testing` keeps a test's runs from the results store and from everyone's inbox."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

# Not a context variable, which a thread that the tested code starts would not inherit.
_open_blocks: list[None] = []


def is_isolated() -> bool:
    return bool(_open_blocks)


@contextmanager
def isolated() -> Iterator[None]:
    """Inside this block nothing in the process records a run, opens the results store or sends an alert."""
    _open_blocks.append(None)
    try:
        yield
    finally:
        _open_blocks.pop()
