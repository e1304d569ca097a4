"""Sending what a task read, wrote and checked to OpenLineage. Nothing here ever fails a task."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from dq.airflow import compat
from dq.airflow.attempt import Attempt, attempt_of
from dq.airflow.lineage.errors import errors_logged

if TYPE_CHECKING:
    from dq.core.file import File
    from dq.core.report import Report


def _is_on() -> bool:
    if not find_spec("airflow.providers.openlineage"):
        return False
    from airflow.providers.openlineage import conf

    return not conf.is_disabled()


def gather(attempt: Attempt, *, look_up: bool = False) -> None:
    """Describe the attempt while the task still runs: the provider asks later, from a forked process."""
    with errors_logged():
        if _is_on():
            from dq.airflow.lineage.facets import describe

            attempt.lineage = describe(attempt, look_up=look_up)


def with_own(task: Any, task_instance: Any, own_method: Callable[[Any], Any] | None) -> Any:
    """The gathered lineage, beside what the task would have reported without dq."""
    from dq.airflow.lineage.facets import merged

    ours = attempt_of(task).lineage
    own = None
    with errors_logged():
        own = own_method(task_instance) if own_method else None
    if ours is None or not (ours.inputs or ours.outputs):
        return merged(ours, own)
    if own is None or not (own.inputs or own.outputs):
        with errors_logged():
            own = merged(own, compat.fallback_lineage(task, task_instance))
    return merged(ours, own)


def send_inline(
    task: Any, report: Report | None, file: File | None, *, read: Sequence[Any] = (), written: Sequence[Any] = ()
) -> None:
    """Report a check or a write made inside someone else's task, on that task's run."""
    with errors_logged():
        if not _is_on():
            return
        from dq.airflow.lineage.facets import describe

        if emit := compat.lineage_emitter():
            lineage = describe(Attempt([(report, file)] if report else [], list(read), list(written)))
            emit(inputs=lineage.inputs, outputs=lineage.outputs, raise_on_error=True)
            return
        # An older provider sends no event on request, so the check goes into the task's last one.
        own = getattr(type(task), "get_openlineage_facets_on_complete", None)
        gather(attempt_of(task))
        task.get_openlineage_facets_on_complete = lambda instance: with_own(task, instance, own and own.__get__(task))
