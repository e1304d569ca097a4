"""`dq.check_all`: at once in a script or a running task, and as one task in a DAG's body."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from dq.airflow.contracts.running import building_dag, check_all_now, refuse_while_parsing
from dq.core.check_options import CheckOptions, OnSkipped
from dq.core.errors import UsageError


def check_all(
    select: Sequence[str] | str | None = None,
    *,
    exclude: Sequence[str] | str | None = None,
    backend: str | None = None,
    on_fail: Literal["fail", "warn"] = "fail",
    on_skipped: OnSkipped = "allow",
    as_of: datetime | None = None,
    record: bool = True,
    **task_arguments: Any,
) -> Any:
    """Check the newest version of every contract in the contracts folder, each on its own table.

    In a script, a notebook or a running task it runs now and returns a list of `dq.Report`. A contract that fails, or
    does not load, does not stop the others. Once all have run, it raises `dq.CheckError` or `dq.ContractViolation` as
    `dq.check` would for the worst, and the error's `reports` has them all. In a DAG's body it adds one task, which
    reads the folder when it runs, and whose output is each contract's status by its ref.

    Args:
        select: Globs over the contracts' ids or tables, such as "sales.*". One that matches nothing is an error.
        exclude: Globs of the same kind, for the contracts to leave out.
        backend: An Airflow Connection's id, a configured name or a SQLAlchemy URL. By default the setting
            `default_backend`.
        on_fail: What a failed check does: "fail" raises, and "warn" only records it.
        on_skipped: What to do if something in a contract is not checked: "allow", "warn" or "fail".
        as_of: The time that ages are measured from. By default as in `dq.check`.
        record: False writes nothing to the results store and sends no alert.
        **task_arguments: Only in a DAG's body: Airflow's arguments for the task, such as `task_id` and `retries`.
    """
    if on_fail not in ("fail", "warn"):
        raise UsageError(f'dq.check_all takes on_fail="fail" or "warn", not {on_fail!r}. To hold rows, use dq.check.')
    options = CheckOptions(backend, on_fail, select, as_of=as_of, record=record, exclude=exclude, on_skipped=on_skipped)
    if "dag" in task_arguments or building_dag():
        from dq.airflow.contracts.check_all_task import check_all_task

        return check_all_task(options, task_arguments)
    refuse_while_parsing("dq.check_all", "Move it into the DAG's body, where it adds a task, or into a task.")
    if task_arguments:
        raise UsageError(f"dq.check_all runs at once here, so it takes no task argument such as {min(task_arguments)}.")
    return check_all_now(options)
