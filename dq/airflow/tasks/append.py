"""`dq.append`: one table's rows added to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.tasks.base import Task, table_argument, with_task_id
from dq.core.errors import UsageError
from dq.core.table import Table

if TYPE_CHECKING:
    from dq.airflow.compat import Context, XComArg
    from dq.writes.stage import Stage

Columns = list[str] | tuple[str, ...] | dict[str, str] | None


class AppendOperator(Task):
    template_fields: Sequence[str] = ("source_table", "target_table")
    input_fields = ("source_table",)
    output_fields = ("target_table",)

    def __init__(self, *, source_table: Any, target_table: Any, columns: Columns = None, **kwargs: Any) -> None:
        if not isinstance(columns, dict | list | tuple | None):
            raise UsageError(
                f"columns must be a list of names, or a dict from source to target names, not {columns!r}."
            )
        self.source_table = source_table
        self.target_table = target_table
        self.columns = columns
        super().__init__(**kwargs)

    def how(self) -> dict[str, Any]:
        return {"if_exists": "append"}

    def run(self, context: Context) -> Table:
        from dq.backends.lookup import locate_input
        from dq.writes.from_table import from_table

        source = table_argument("source_table", self.source_table)
        target, guard = self.destination(table_argument("target_table", self.target_table), context, source.conn_id)

        def fill(stage: Stage) -> None:
            self.note_read(found := locate_input(stage.session, source))
            from_table(found, self.columns or None)(stage)

        return self.write(target, guard, fill, context, **self.how()).table


def append(*, source_table: Any, target_table: Any, columns: Columns = None, **kwargs: Any) -> XComArg:
    """Add one table's rows to another. A retry of the task does not add them twice.

    Args:
        source_table: The table to read, or the output of a task that writes one.
        target_table: The table to write. If it has a contract, the rows are checked before they are published.
        columns: The columns to copy, as a list or as a dict from source to target names. None copies all.
        **kwargs: Airflow's arguments for the task, such as `task_id` and `retries`, and `upstream_tasks`.
    """
    arguments = with_task_id("append_table", kwargs)
    return AppendOperator(source_table=source_table, target_table=target_table, columns=columns, **arguments).output
