"""Opening an incident for each contract whose DAG is late, closing it when the DAG runs, and alerting on both."""

from __future__ import annotations

from sqlalchemy.engine import Connection

from dq.alerts.message import Message
from dq.alerts.outbox import queue
from dq.alerts.route_lookup import one_for_each_route
from dq.core.run import now
from dq.store import incidents
from dq.store.database import reading, writing
from dq.store.expected_runs import ExpectedRun, next_runs, soonest
from dq.store.incidents import Event, StoredIncident

_ACTOR = "the watchdog"


def note_overdue() -> list[ExpectedRun]:
    """The runs that are late, by contract. Their alerts, and the recoveries, are left in the outbox."""
    with reading() as connection:
        late = {id for id, expected in soonest(connection).items() if expected.is_late}
        still_open = {stored.contract_id for stored in incidents.open_incidents(connection, kind="overdue")}
    overdue = []
    for contract_id in sorted(late | still_open):
        with writing() as connection:
            # Read again under the lock, since another watchdog may have been first.
            incidents.lock_incidents(connection, contract_id)
            expected = next_runs(connection, contract_id)
            stored = next(iter(incidents.open_incidents(connection, contract_id, "overdue")), None)
            if expected and expected[0].is_late:
                overdue.append(expected[0])
                _announce(connection, expected[0], stored)
            elif stored:
                _recover(connection, stored, expected)
    return overdue


def _announce(connection: Connection, late: ExpectedRun, stored: StoredIncident | None) -> None:
    """One alert for each DAG that is late. With no route yet, it goes out once there is one."""
    if stored:
        id, details = stored.id, stored.details
    else:
        details = {"dag_id": late.dag_id}
        opened = Event(now(), "opened", _ACTOR, late.reason, report_id=late.report_id)
        id = incidents.open_incident(connection, late.contract_id, "overdue", opened, details=details)
    if details["dag_id"] == late.dag_id and ("alert" in details or (stored and stored.acknowledged_by)):
        return
    message = Message.about_late(late)
    if one_for_each_route([message.audience]):
        queue(connection, message, now())
        incidents.update(connection, id, details={"dag_id": late.dag_id, "alert": message.model_dump(mode="json")})


def _recover(connection: Connection, stored: StoredIncident, expected: list[ExpectedRun]) -> None:
    dag_id = stored.details["dag_id"]
    ran = next((each for each in expected if each.dag_id == dag_id), None)
    reason = f"The DAG {dag_id} has run again." if ran else f"No more runs of the DAG {dag_id} are expected."
    recovered = Event(now(), "recovered", _ACTOR, reason, report_id=ran.report_id if ran else None)
    incidents.add_event(connection, stored.id, recovered)
    if "alert" in stored.details:
        message = Message.model_validate(stored.details["alert"])
        if one_for_each_route([message.audience]):
            queue(connection, message.model_copy(update={"kind": "recovery", "at": now(), "notes": [reason]}), now())
