"""`dq.check`: at once in a script or a running task, and as one gate task in a DAG's body."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from dq.airflow import compat
from dq.airflow.contracts.bound_contract import Guard, guard_of
from dq.airflow.contracts.running import building_dag, check_now, enclosing_guard, refuse_while_parsing
from dq.core.check_options import CheckOptions, OnSkipped, Policy, public_option_names
from dq.core.errors import UsageError, suggest


def check(
    target: Any,
    contract: Any = None,
    *,
    backend: str | None = None,
    on_fail: Policy = "fail",
    select: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    on_skipped: OnSkipped = "allow",
    where: str | None = None,
    as_of: datetime | None = None,
    record: bool = True,
    max_held: int | str | None = None,
    tables: Mapping[str, Any] | None = None,
    incremental: str | None = None,
    lookback: timedelta | float | None = None,
    causes: bool | None = None,
    **task_arguments: Any,
) -> Any:
    """Check a table, a file, a frame or a task's output against a contract.

    In a script, a notebook or a running task it runs now and returns a `dq.Report`. It raises `dq.ContractViolation`
    if a failure stops the run, and `dq.CheckError` if a check could not be measured. In a DAG's body it adds one
    task, whose output is the target.

    Args:
        target: A `dq.Table`, a table's name, a `dq.File`, a pandas, Polars, Arrow or Spark frame, or a task's output.
            None means the contract's own dataset.
        contract: A ref such as "payments@v1", a path, or a `dq.Contract`. By default the contract bound to the table,
            then that of the enclosing `@dq.contract`, then the one whose dataset has the table's name.
        backend: An Airflow Connection's id, a configured name or a SQLAlchemy URL. By default the table's `conn_id`,
            else the setting `default_backend`.
        on_fail: What a failed check does: "fail" raises, "warn" records it and goes on, and "quarantine" holds the bad
            rows and goes on with the rest.
        select: Globs over check names, to run only those checks. One that matches nothing is an error.
        exclude: Globs over check names, to leave those checks out. One that matches nothing is an error.
        on_skipped: What to do if something in the contract is not checked, other than by `exclude`: "allow" only lists
            it, while "warn" and "fail" add the check `<dataset>.skipped` with that status.
        where: A SQL condition that limits which rows are checked. It may use templates such as `{{ ds }}`.
        as_of: The time that ages are measured from. By default now, the end of a backfill's data interval, or a
            partition's date.
        record: False writes nothing to the results store and sends no alert.
        max_held: How many rows quarantine may hold before the run fails instead: a count, or a share such as "5%". By
            default "10%".
        tables: Frames, files or tables, by dataset name, for the other datasets that the contract refers to.
        incremental: A number, date or timestamp column that only grows. Row rules then check only the new rows.
        lookback: How far before the last checked value an incremental check starts, to catch late rows.
        causes: Whether to look for where the bad rows of a failed check gather. By default, if the run is recorded.
        **task_arguments: Only in a DAG's body: Airflow's arguments for the task, such as `task_id` and `retries`.
    """
    options = CheckOptions(
        backend,
        on_fail,
        select,
        where,
        as_of,
        record,
        max_held,
        tables,
        incremental,
        lookback,
        exclude=exclude,
        on_skipped=on_skipped,
        causes=causes,
    )
    if compat.is_task_output(target) or "dag" in task_arguments or building_dag():
        from dq.airflow.contracts.gate import gate

        return gate(target, Guard(contract, options), task_arguments)
    refuse_while_parsing("dq.check", "Move it into the DAG's body, where it adds a task, or into a task.")
    if task_arguments:
        name = next(iter(task_arguments))
        known = public_option_names()
        raise UsageError(
            f"dq.check runs at once here, so it takes no task argument such as {name}. {suggest(name, known)}"
        )
    return check_now(target, Guard(contract, options).inheriting(guard_of(target), enclosing_guard())).report
