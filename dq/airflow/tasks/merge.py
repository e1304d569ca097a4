"""`dq.merge`: one table's rows added to another, or put over the rows with the same key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from dq.airflow.tasks.append import AppendOperator, Columns
from dq.airflow.tasks.base import choice, with_task_id
from dq.core.errors import UsageError

if TYPE_CHECKING:
    from dq.airflow.compat import XComArg


class MergeOperator(AppendOperator):
    if_exists = "merge"

    def __init__(self, *, target_conflict_columns: Sequence[str], if_conflicts: str, **kwargs: Any) -> None:
        if isinstance(target_conflict_columns, str) or not target_conflict_columns:
            raise UsageError("target_conflict_columns must be a list of the target's key columns, as in ['id'].")
        self.target_conflict_columns = target_conflict_columns
        self.if_conflicts = choice("if_conflicts", if_conflicts, ("ignore", "update", "exception"))
        super().__init__(**kwargs)

    def how(self) -> dict[str, Any]:
        key = tuple(self.target_conflict_columns)
        return super().how() | {"keys": key, "if_conflicts": self.if_conflicts}


def merge(
    *,
    target_table: Any,
    source_table: Any,
    columns: Columns,
    target_conflict_columns: Sequence[str],
    if_conflicts: str,
    on_rerun: str = "refuse",
    **kwargs: Any,
) -> XComArg:
    """Add one table's rows to another, matching them with the target's rows by a key.

    Args:
        target_table: The table to write. If it has a contract, the rows are checked before they are published.
        source_table: The table to read, or the output of a task that writes one.
        columns: The columns to copy, as a list or as a dict from source to target names. None copies all.
        target_conflict_columns: The target's columns that make up the key. They need no unique constraint.
        if_conflicts: For a row whose key the target already has: "update" the old row, "ignore" the new one, or fail
            with "exception".
        on_rerun: What to do if a rerun cannot tell whether its earlier rows are still there: "refuse", "add" or "skip".
        **kwargs: Airflow's arguments for the task, such as `task_id` and `retries`, and `upstream_tasks`.
    """
    return MergeOperator(
        target_table=target_table,
        source_table=source_table,
        columns=columns,
        target_conflict_columns=target_conflict_columns,
        if_conflicts=if_conflicts,
        on_rerun=on_rerun,
        **with_task_id("merge", kwargs),
    ).output
