"""Writing a report into the store."""

from __future__ import annotations

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import Report
from dq.core.run import RunContext, in_utc
from dq.store import current_state, expected_runs, holding
from dq.store.database import writing
from dq.store.report_rows import as_rows
from dq.store.statements import insert_if_absent, insert_many, insert_one
from dq.store.tables import checksums, results, runs


def save(report: Report, run: RunContext, learning: str | None = None) -> bool:
    """Stores the report in place of an earlier try's. False if it, or a later try, is there already."""
    with writing() as connection:
        current_state.lock_contract(connection, report.contract_id)
        earlier = connection.execute(
            sa.select(runs.c.number, runs.c.attempt, runs.c.executed_at).where(runs.c.report_id == report.id)
        ).first()
        if earlier and earlier.executed_at >= in_utc(report.executed_at):
            return False
        if earlier:
            connection.execute(runs.delete().where(runs.c.number == earlier.number))
        attempt = max(run.try_number, earlier.attempt + 1 if earlier else 1)
        row, result_rows = as_rows(report, run, attempt)
        row["due_at"] = expected_runs.expect_next(connection, report, run)
        _retire_failed_tries(connection, report, run)
        number = insert_one(connection, runs, row | {"learning": learning})
        insert_many(connection, results, [result | {"run": number} for result in result_rows])
        holding.hold(connection, report, run)
        if report.contract_checksum:
            version = {"contract_id": report.contract_id, "version": report.contract_version}
            ran = {"checksum": report.contract_checksum, "first_run_at": report.executed_at}
            insert_if_absent(connection, checksums, version | ran)
        current_state.refresh(connection, report.contract_id)
    return True


def _retire_failed_tries(connection: Connection, report: Report, run: RunContext) -> None:
    """A try that broke off early may have another id than the run that it was to be, so no later one replaces it."""
    if run.dag_id and run.try_number > 1:
        task = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": run.task_id, "map_index": run.map_index}
        same = task | {"contract_id": report.contract_id, "standing": True, "status": "error"}
        earlier = runs.update().where(runs.c.attempt < run.try_number, *(runs.c[name] == same[name] for name in same))
        connection.execute(earlier.values(standing=False))
