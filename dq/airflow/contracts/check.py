"""`dq.check`: at once in a script or a running task, and as one gate task in a DAG's body."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, replace
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from dq.airflow import assets, compat
from dq.airflow.attempt import attempt_of, stopping_when_killed, without_futile_retries
from dq.airflow.contracts.guard import Guard, guard_of
from dq.airflow.lineage import events
from dq.core.check_options import CheckOptions, Policy
from dq.core.errors import CheckError, ContractViolation, UsageError, suggest
from dq.core.file import File, as_file
from dq.core.run import RunContext
from dq.core.table import Table, as_table

if TYPE_CHECKING:
    from dq.core.report import Report
    from dq.service.check import Outcome

_enclosing: ContextVar[Guard | None] = ContextVar("dq_enclosing_contract", default=None)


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
    return check_now(target, Guard(contract, options).inheriting(guard_of(target), _enclosing_guard())).report


def building_dag() -> bool:
    # `dag.test()` may be called inside `with DAG(...)`, so a running task outranks an open DAG.
    return compat.in_dag_body() and (compat.parsing_dag_file() or compat.task_context() is None)


def refuse_while_parsing(what: str, fix: str) -> None:
    if compat.parsing_dag_file() or building_dag():
        raise UsageError(f"{what} would query the data each time that Airflow parses this file. {fix}")


@contextmanager
def enclosed_by(guard: Guard | None) -> Iterator[None]:
    token = _enclosing.set(guard)
    try:
        yield
    finally:
        _enclosing.reset(token)


def _enclosing_guard() -> Guard | None:
    # A thread that a task starts does not inherit the context variable.
    context = compat.task_context()
    guards = getattr(context["task"], "guards", ()) if context else ()
    return _enclosing.get() or (guards[-1] if guards and isinstance(guards[-1], Guard) else None)


def check_produced(result: Any, guard: Guard) -> Any:
    """Check what a function or a task produced. Returns what goes on: the result, or its good rows."""
    outcome = check_now(result, guard)
    if guard.options.on_fail == "quarantine":
        result = _like(result, outcome.output)
    return replace(result, contract=guard.contract) if isinstance(result, Table) and not guard_of(result) else result


def _like(original: Any, output: Any) -> Any:
    """The Astro SDK's tasks take only its own tables."""
    if isinstance(output, Table) and not isinstance(original, Table) and as_table(original):
        metadata = type(original.metadata)(schema=output.metadata.schema, database=output.metadata.database)
        return type(original)(name=output.name, conn_id=output.conn_id, metadata=metadata, temp=output.temp)
    return output


def check_now(target: Any, guard: Guard) -> Outcome:
    from dq.service.check import check as run_check

    context = compat.task_context()
    if context is None:
        return run_check(target, guard.contract, guard.options, RunContext())

    attempt = attempt_of(context["task"])
    with without_futile_retries(), stopping_when_killed():
        try:
            outcome = run_check(target, guard.contract, guard.options, attempt.run_context(context))
        except (ContractViolation, CheckError) as error:
            _tell(context, error.report, target)
            raise
        _tell(context, outcome.report, target)
        return outcome


def _tell(context: compat.Context, report: Report, target: Any) -> None:
    from dq.airflow.operator import DqOperator

    task = context["task"]
    file = File(str(target)) if isinstance(target, PurePath) else as_file(target)
    attempt_of(task).keep(report, file)
    if not isinstance(task, DqOperator):
        assets.settle(context, attempt_of(task).reports)
        events.send_inline(task, report, file)
