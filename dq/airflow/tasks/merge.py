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
    def __init__(self, *, target_conflict_columns: Sequence[str], if_conflicts: str, **kwargs: Any) -> None:
        if isinstance(target_conflict_columns, str) or not target_conflict_columns:
            raise UsageError("target_conflict_columns must be a list of the target's key columns, as in ['id'].")
        self.target_conflict_columns = target_conflict_columns
        self.if_conflicts = choice("if_conflicts", if_conflicts, ("ignore", "update", "exception"))
        super().__init__(**kwargs)

    def how(self) -> dict[str, Any]:
        key = tuple(self.target_conflict_columns)
        return {"if_exists": "merge", "keys": key, "if_conflicts": self.if_conflicts}


def merge(
    *,
    target_table: Any,
    source_table: Any,
    columns: Columns,
    target_conflict_columns: Sequence[str],
    if_conflicts: str,
    **kwargs: Any,
) -> XComArg:
    """As `append`, but a row whose key the target has is an "update", is left out ("ignore") or is an "exception"."""
    return MergeOperator(
        target_table=target_table,
        source_table=source_table,
        columns=columns,
        target_conflict_columns=target_conflict_columns,
        if_conflicts=if_conflicts,
        **with_task_id("merge", kwargs),
    ).output
