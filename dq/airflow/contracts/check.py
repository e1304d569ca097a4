"""`dq.check`: at once in a script or a running task, and as one gate task in a DAG's body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

from dq.airflow import compat
from dq.airflow.contracts.guard import Guard, guard_of
from dq.airflow.contracts.running import building_dag, check_now, enclosing_guard, refuse_while_parsing
from dq.core.check_options import CheckOptions, Policy
from dq.core.errors import UsageError, suggest


def check(
    target: Any,
    contract: Any = None,
    *,
    backend: str | None = None,
    on_fail: Policy = "fail",
    select: Sequence[str] | str | None = None,
    where: str | None = None,
    as_of: datetime | None = None,
    record: bool = True,
    max_held: int | str | None = None,
    tables: Mapping[str, Any] | None = None,
    incremental: str | None = None,
    lookback: timedelta | float | None = None,
    **task_arguments: Any,
) -> Any:
    """Check a table, a file, a frame or a task's output against a contract.

    In a script, a notebook or a running task it runs now and returns a `dq.Report`. In a DAG's body it adds one
    task, which takes `task_arguments` and whose output is the target.
    """
    options = CheckOptions(backend, on_fail, select, where, as_of, record, max_held, tables, incremental, lookback)
    if compat.is_task_output(target) or "dag" in task_arguments or building_dag():
        from dq.airflow.contracts.gate import gate

        return gate(target, Guard(contract, options), task_arguments)
    refuse_while_parsing("dq.check", "Move it into the DAG's body, where it adds a task, or into a task.")
    if task_arguments:
        name = next(iter(task_arguments))
        known = [option.name for option in fields(CheckOptions)]
        raise UsageError(
            f"dq.check runs at once here, so it takes no task argument such as {name}. {suggest(name, known)}"
        )
    return check_now(target, Guard(contract, options).inheriting(guard_of(target), enclosing_guard())).report
