"""The one way by which tasks and `dq.publish` write a table. It needs Airflow only where a task is running."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dq.airflow.attempt import attempt_of
from dq.airflow.contracts.bound_contract import Guard
from dq.core.run import RunContext
from dq.core.table import Table

if TYPE_CHECKING:
    from dq.airflow.compat import Context
    from dq.service.publish import Published
    from dq.writes.ledger.write_id import WriteId
    from dq.writes.request import Write
    from dq.writes.stage import Fill, IdOfBatch

TEMPORARY_TABLES_KEY = "dq_temporary_tables"


def write_table(
    write: Write, guard: Guard | None, fill: Fill, context: Context | None, write_id: WriteId | IdOfBatch | None = None
) -> Published:
    """Publish what `fill` stages, under the guard's contract. Without `write_id`, the write is known by its task."""
    from dq.backends.resolve import resolve_backend
    from dq.service.publish import publish

    guard = guard or Guard(None)
    attempt = attempt_of(context["task"]) if context else None
    run = attempt.run_context(context) if attempt and context else RunContext()
    backend = resolve_backend(write.table.conn_id)
    published = publish(
        backend, write, fill, contract=guard.contract, options=guard.options, run=run, write_id=write_id
    )
    if attempt:
        if published.report:
            attempt.keep(published.report)
        attempt.written.append((published.table, published.rows))
    return published


def named_write(name: str) -> WriteId:
    """The id of a write that the user has named. It is the same in every task, run and script."""
    from dq.writes.ledger.write_id import WriteId

    return WriteId.of("named", name)


def replacing_write(write: Write, context: Context) -> WriteId:
    """Among a task's writes, one that replaces rows is known by which rows those are."""
    from dq.writes.ledger.write_id import WriteId

    instance: Any = context["ti"]
    return WriteId.of(instance.dag_id, instance.run_id, instance.task_id, "replaces", write.replace_where)


def leave_for_cleanup(table: Table | None, context: Context) -> None:
    """Record a temporary table for `dq.cleanup`. Call it before making the table, in case the task then fails."""
    if table and table.temp:
        left = attempt_of(context["task"]).temporary_tables
        left[table.name] = Table(table.name, table.conn_id, table.metadata, temp=True)
        context["ti"].xcom_push(key=TEMPORARY_TABLES_KEY, value=list(left.values()))
