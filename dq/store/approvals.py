"""Marking a stored run as approved. The warehouse's ledger is what keeps its batch from being published twice."""

from __future__ import annotations

from dataclasses import asdict

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import Approval, Report
from dq.store import current_state
from dq.store.identity import Coverage
from dq.store.statements import add_audit_entry
from dq.store.tables import audit, results, runs


def keep(connection: Connection, report: Report, approval: Approval, rows: int) -> bool:
    """`report` is the run as it is after its approval. False if that approval is in the audit trail already."""
    current_state.lock_contract(connection, report.contract_id)
    subject = f"run {report.id}"
    earlier = sa.select(audit.c.details).where(audit.c.action == "approved", audit.c.subject == subject)
    if any(details["at"] == approval.at for details in connection.execute(earlier).scalars().all()):
        return False
    about = {"contract": report.contract, "table": report.table and asdict(report.table), "rows": rows}
    why = {"reason": approval.reason, "at": approval.at}
    add_audit_entry(connection, approval.by, "approved", subject, about | why)
    _mark_run(connection, report)
    return True


def _mark_run(connection: Connection, report: Report) -> None:
    """Unless a later try has taken its place meanwhile."""
    own = runs.c.report_id == report.id, runs.c.executed_at == report.executed_at
    if (run := connection.execute(sa.select(runs.c.number, runs.c.details).where(*own)).first()) is None:
        return
    plain = report.to_dict()
    details = run.details | {name: plain[name] for name in ("published", "approval", "refused_table", "notes")}
    scope = Coverage.of(report).as_columns()["scope"]
    connection.execute(runs.update().where(runs.c.number == run.number).values(details=details, scope=scope))
    # Their queries read the refused batch's table, which is gone.
    of_results = sa.select(results.c.result_id, results.c.details).where(results.c.run == run.number)
    for id, known in connection.execute(of_results).all():
        if known.pop("sql", None):
            known |= {"sql_setup": None, "sql_note": "The batch was approved, so its rows are now among the table's."}
            connection.execute(results.update().where(results.c.result_id == id).values(details=known))
    current_state.refresh(connection, report.contract_id)
