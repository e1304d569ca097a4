"""`dq.append`: one table's rows added to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.tasks.base import Task, table_argument, with_task_id
from dq.core.errors import UsageError
from dq.core.table import Table

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg

Columns = list[str] | tuple[str, ...] | dict[str, str] | None


class AppendOperator(Task):
    template_fields: Sequence[str] = ("source_table", "target_table")
    input_fields = ("source_table",)
    output_fields = ("target_table",)
    follows_input_backend = True
    if_exists = "append"

    def __init__(
        self, *, source_table: Any, target_table: Any, columns: Columns = None, on_rerun: str = "refuse", **kwargs: Any
    ) -> None:
        if not isinstance(columns, dict | list | tuple | None):
            raise UsageError(
                f"columns must be a list of names, or a dict from source to target names, not {columns!r}."
            )
        self.source_table = source_table
        self.target_table = target_table
        self.columns = columns
        self.on_rerun = on_rerun
        super().__init__(**kwargs)

    def run(self, context: Context) -> Table:
        from dq.service.sources import table_fill

        source = table_argument("source_table", self.source_table)
        write, guard = self.destination(table_argument("target_table", self.target_table), context, source.conn_id)
        return self.write(write, guard, table_fill(source, self.note_read, self.columns or None), context).table


def append(
    *, source_table: Any, target_table: Any, columns: Columns = None, on_rerun: str = "refuse", **kwargs: Any
) -> XComArg:
    """Add one table's rows to another. A retry of the task does not add them twice.

    Args:
        source_table: The table to read, or the output of a task that writes one.
        target_table: The table to write. If it has a contract, the rows are checked before they are published.
        columns: The columns to copy, as a list or as a dict from source to target names. None copies all.
        on_rerun: What to do if a rerun cannot tell whether its earlier rows are still there: "refuse", "add" or "skip".
        **kwargs: Airflow's arguments for the task, such as `task_id` and `retries`, and `upstream_tasks`.
    """
    arguments = with_task_id("append_table", kwargs | {"on_rerun": on_rerun})
    return AppendOperator(source_table=source_table, target_table=target_table, columns=columns, **arguments).output
