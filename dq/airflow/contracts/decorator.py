"""`@dq.contract`: the data of this task, function or table must meet the contract."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial, wraps
from os import PathLike
from typing import Any, TypeVar

from dq.airflow import assets, compat
from dq.airflow.contracts.bound_contract import GUARD_DECORATORS, GUARDED_FUNCTIONS, Guard
from dq.airflow.contracts.failures import under_guards
from dq.airflow.contracts.running import check_produced, enclosed_by, refuse_while_parsing
from dq.core.check_options import CheckOptions, OnSkipped, Policy
from dq.core.errors import UsageError
from dq.core.table import Table, as_table

T = TypeVar("T")


def contract(
    ref: Any,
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
) -> Callable[[T], T]:
    """Check what a task or a function returns against a contract; if it returns None, the contract's own dataset.

    It adds no task. A task of dq's that writes a table checks the rows before it publishes them. Called on a
    `dq.Table`, it binds the contract to that table. Called on an operator, it guards the table that the operator
    writes, and returns the operator.

    Args:
        ref: A ref such as "payments@v1", a path, or a `dq.Contract`.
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
    """
    if not (isinstance(ref, str | PathLike) or hasattr(ref, "checksum")):
        raise UsageError(f'dq.contract takes a contract first, as in @dq.contract("payments@v1"), not {ref!r}.')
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
    return partial(_applied, Guard(ref, options))


GUARD_DECORATORS.append(contract)


def _applied(guard: Guard, subject: Any) -> Any:
    if isinstance(subject, Table):
        subject.contract = guard.contract
        subject.check_options = guard.options
        return subject
    if compat.is_task_decorator(subject):
        from dq.airflow.contracts.foreign_operators import guarded_class

        return compat.with_operator_class(subject, lambda base: guarded_class(base, guard))
    if inspect.isroutine(subject):
        return _guarded_function(subject, guard)
    if compat.is_operator(subject):
        from dq.airflow.guards.adapters import guard_operator

        return guard_operator(subject, guard)
    if as_table(subject):
        fix = "The Astro SDK's tasks would ignore it: put @dq.contract above the task, or use dq.check."
    elif type(subject).__name__.endswith("AssetDefinition"):
        fix = "Put it beneath @asset."
    else:
        fix = "It goes on a task's decorator, an operator, a function or a dq.Table; for a task's output, use dq.check."
    raise UsageError(f"dq.contract cannot go on this {type(subject).__name__}. {fix}")


def _guarded_function(function: Callable[..., Any], guard: Guard) -> Callable[..., Any]:
    what = f"Calling {function.__name__}, which has @dq.contract,"
    fix = "Make it a task with @task, or call it from one."

    @wraps(function)
    def plain(*args: Any, **kwargs: Any) -> Any:
        refuse_while_parsing(what, fix)
        with enclosed_by(guard), under_guards([guard], compat.task_context()):
            return _checked(function(*args, **kwargs), function, guard)

    @wraps(function)
    async def awaited(*args: Any, **kwargs: Any) -> Any:
        from asyncio import to_thread

        refuse_while_parsing(what, fix)
        with enclosed_by(guard), under_guards([guard], compat.task_context()):
            return await to_thread(_checked, await function(*args, **kwargs), function, guard)

    wrapper = awaited if inspect.iscoroutinefunction(function) else plain
    GUARDED_FUNCTIONS[wrapper] = guard
    return wrapper


def _checked(result: Any, function: Callable[..., Any], guard: Guard) -> Any:
    context = compat.task_context()
    # The cluster policy takes this wrapper off a task's function, unless another decorator hides it.
    if context and inspect.unwrap(getattr(context["task"], "python_callable", _checked)) is inspect.unwrap(function):
        assets.declare(context["task"], outputs=[guard.contract])
    return check_produced(result, guard.rendered(context))
