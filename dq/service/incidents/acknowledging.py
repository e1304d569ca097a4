"""Saying that someone is dealing with an incident."""

from __future__ import annotations

from sqlalchemy.engine import Connection

from dq.core.errors import UsageError
from dq.core.run import now
from dq.service.incidents.reasons import checked_reason
from dq.store import incidents
from dq.store.database import writing
from dq.store.incidents import Event, StoredIncident
from dq.store.statements import add_audit_entry

_LARGEST_ID = 2**63 - 1


class IncidentNotFound(UsageError):
    """No incident has the id that was given."""


def acknowledge(incident_id: int, *, by: str, reason: str = "") -> StoredIncident:
    """Its failures are not alerted again. Another check that fails is."""
    reason = checked_reason(reason, required=False)
    with writing() as connection:
        incidents.lock_incidents(connection, _incident(connection, incident_id).contract_id)
        incident = _incident(connection, incident_id)
        if incident.recovered_at:
            raise UsageError(
                f"Incident {incident_id} recovered at {incident.recovered_at:%Y-%m-%d %H:%M} UTC, so there is nothing "
                "left to acknowledge."
            )
        incidents.add_event(connection, incident_id, Event(now(), "acknowledged", by, reason))
        details = {"contract": incident.contract_id, "reason": reason}
        add_audit_entry(connection, by, "acknowledged", f"incident {incident_id}", details)
        return _incident(connection, incident_id)


def _incident(connection: Connection, incident_id: int) -> StoredIncident:
    if 0 < incident_id <= _LARGEST_ID and (incident := incidents.find_incident(connection, incident_id)):
        return incident
    raise IncidentNotFound(f"There is no incident {incident_id}. `dq incidents list` shows the ids.")
