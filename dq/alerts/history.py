"""Writing what a run did to its contract's incident into that incident's history."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy.engine import Connection

from dq.alerts.incident import Incident, failing
from dq.core.report import Approval, Report
from dq.core.run import RunContext
from dq.store import alerts, incidents, mutes
from dq.store.incidents import Action, Event

_MAX_NAMED = 5


def is_acknowledged(connection: Connection, contract_id: str) -> bool:
    return any(stored.acknowledged_by for stored in incidents.open_incidents(connection, contract_id, "failure"))


def note_run(connection: Connection, incident: Incident, report: Report, run: RunContext, moment: datetime) -> None:
    """Call it after `incident.note`, under the same lock."""
    stored = next(iter(incidents.open_incidents(connection, report.contract_id, "failure")), None)
    actor = " / ".join(filter(None, (run.dag_id, run.run_id, run.task_id))) or "a run outside Airflow"

    def event(action: Action, reason: str) -> Event:
        return Event(moment, action, actor, reason, report_id=report.id)

    if not incident.failures:
        if stored:
            incidents.add_event(connection, stored.id, event("recovered", f"No longer fails: {_named(stored.checks)}"))
        return
    new = [check for check in incident.checks if not (stored and check in stored.checks)]
    if stored is None:
        opened = event("opened", f"Did not pass: {_named(new)}")
        id = incidents.open_incident(connection, report.contract_id, "failure", opened, checks=new)
    else:
        id = stored.id
        latest = report.id if failing(report) else stored.report_id
        incidents.update(connection, id, checks=incident.checks, report_id=latest)
        if new:
            incidents.add_event(connection, id, event("spread", f"Did not pass either: {_named(new)}"))
        elif incident.worsened and stored.acknowledged_by:
            incidents.add_event(connection, id, event("spread", f"Failed anew: {_named(incident.worsened)}"))
    for mute in mutes.in_force(connection, report.contract_id) if new else ():
        if mute.check_name in new:
            incidents.add_event(connection, id, muted_event(mute))


def note_approval(connection: Connection, report: Report, run: RunContext, approval: Approval) -> None:
    """The incident stays open, since the table now has the bad rows. The pipeline's next good run closes it."""
    contract_id, moment = report.contract_id, datetime.fromisoformat(approval.at)
    if state := alerts.locked_incident(connection, contract_id):
        incident = Incident.model_validate_json(state)
        incident.note_approval(report, run)
        alerts.keep_incident(connection, contract_id, incident.model_dump_json(), moment)
    event = Event(moment, "approved", approval.by, approval.reason, report_id=report.id)
    for stored in incidents.open_incidents(connection, contract_id, "failure"):
        incidents.add_event(connection, stored.id, event)


def muted_event(mute: mutes.Mute) -> Event:
    reason = f"{mute.reason} (its failures are let through)" if mute.let_through else mute.reason
    return Event(mute.muted_at, "muted", mute.muted_by, reason, mute.check_name, mute.until)


def _named(checks: Sequence[str]) -> str:
    more = len(checks) - _MAX_NAMED
    return ", ".join(checks[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")
