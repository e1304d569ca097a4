"""`dq.cleanup`: dropping what a DAG run made for its own use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from dq.airflow.attempt import attempt_of
from dq.airflow.compat import BaseOperator
from dq.airflow.operator import DqOperator, class_of
from dq.airflow.tasks.base import Task, with_task_id
from dq.airflow.writing import TEMPORARY_TABLES_KEY
from dq.core.errors import BackendError, DqError
from dq.core.secrets import redact
from dq.core.table import Table, as_table

if TYPE_CHECKING:
    from dq.airflow.compat import Context


class CleanupOperator(BaseOperator):
    """A teardown of the whole DAG. So it occupies no worker while it waits, and a failed run stays failed."""

    template_fields: Sequence[str] = ("tables_to_cleanup",)

    def __init__(
        self,
        *,
        tables_to_cleanup: Any = None,
        run_sync_mode: bool = False,
        skip_on_failure: bool = False,
        retries: int = 3,
        retry_delay: timedelta | float = timedelta(seconds=10),
        **kwargs: Any,
    ) -> None:
        self.tables_to_cleanup = tables_to_cleanup or []
        self.run_sync_mode = run_sync_mode
        self.skip_on_failure = skip_on_failure
        self._everything = not tables_to_cleanup
        is_teardown = not skip_on_failure and "trigger_rule" not in kwargs
        kwargs.setdefault("trigger_rule", "none_failed")
        super().__init__(retries=retries, retry_delay=retry_delay, **kwargs)
        if is_teardown:
            self.as_teardown()
        # Other operators are linked once the DAG is complete, since the user may still put one after this task.
        self._follow(task for task in self._others() if issubclass(class_of(task), DqOperator))

    def prepare_template(self) -> None:
        """Airflow calls this once the DAG file is read, when tasks that were written after this one exist too."""
        self._follow(self._others())

    def _others(self) -> list[Any]:
        tasks = self.dag.tasks if self.get_dag() else []
        return [task for task in tasks if not isinstance(task, CleanupOperator)]

    def _follow(self, tasks: Iterable[Any]) -> None:
        if self.run_sync_mode or not self.get_dag():
            return
        settled = self.get_flat_relative_ids(upstream=False) | self.upstream_task_ids
        for task in tasks:
            # A setup would take this task as its teardown and a branch would skip it, so follow their children.
            steers = task.is_setup or hasattr(class_of(task), "skip_all_except")
            if task.task_id not in settled and not (steers and task.downstream_task_ids):
                task.set_downstream(self)

    def execute(self, context: Context) -> None:
        from dq.service import xcom_frames
        from dq.writes.drop import drop_table

        found = self._left_by_tasks(context) if self._everything else self.tables_to_cleanup
        problems = []
        for table in dict.fromkeys(table for table in _tables_in(found) if table.temp):
            try:
                drop_table(table)
                self.log.info("Dropped %s.", table.name)
            except DqError as error:
                problems.append(f"{table.name}: {error}")
        if self._everything:
            xcom_frames.remove_stored(attempt_of(self).run_context(context))
        if problems:
            raise BackendError(redact("These temporary tables could not be dropped:\n" + "\n".join(problems)))

    def _left_by_tasks(self, context: Context) -> Iterator[Any]:
        for task in self._others():
            kind = class_of(task)
            # Any task may have called dq.publish.
            yield context["ti"].xcom_pull(task_ids=task.task_id, key=TEMPORARY_TABLES_KEY)
            if issubclass(kind, DqOperator) and not issubclass(kind, Task):
                yield context["ti"].xcom_pull(task_ids=task.task_id, key="return_value")


def _tables_in(value: Any) -> Iterator[Table]:
    if table := as_table(value):
        yield table
    elif isinstance(value, Mapping):
        yield from _tables_in(list(value.values()))
    elif isinstance(value, Sequence | Iterator) and not isinstance(value, str | bytes):
        for item in value:
            yield from _tables_in(item)


def cleanup(tables_to_cleanup: Any = None, **kwargs: Any) -> CleanupOperator:
    """Drop the DAG run's temporary tables and stored frames, once all other tasks have ended.

    Args:
        tables_to_cleanup: Tables or task outputs. If given, only the temporary tables among them are dropped.
        **kwargs: Airflow's arguments for the task. Also `skip_on_failure`, to keep everything after a task has failed,
            and `run_sync_mode`, to wait only for the tasks that you put before this one.
    """
    return CleanupOperator(tables_to_cleanup=tables_to_cleanup, **with_task_id("cleanup", kwargs))
