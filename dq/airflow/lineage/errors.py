"""An error in lineage is logged, and never fails the task."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dq.airflow.attempt import log
from dq.core.secrets import redact


@contextmanager
def errors_logged() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("Lineage was left out: %s: %s", type(error).__name__, redact(str(error)))
