"""`dq.drop_table`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.tasks.base import Task, table_argument, with_task_id
from dq.core.table import Table

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg


class DropTableOperator(Task):
    template_fields: Sequence[str] = ("table",)
    input_fields = ()

    def __init__(self, *, table: Any, **kwargs: Any) -> None:
        self.table = table
        super().__init__(**kwargs)

    def run(self, context: Context) -> Table:
        from dq.writes import drop

        return drop.drop_table(table_argument("table", self.table))


def drop_table(table: Any, **kwargs: Any) -> XComArg:
    """Drop the table, if it exists.

    Args:
        table: A `dq.Table`, or the output of a task that writes one.
        **kwargs: Airflow's arguments for the task, such as `task_id` and `retries`, and `upstream_tasks`.
    """
    return DropTableOperator(table=table, **with_task_id("drop", kwargs)).output
