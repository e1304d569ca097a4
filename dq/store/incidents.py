"""Incidents and their histories. Change one only in a transaction that has called `lock_incidents`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.store.database import reading
from dq.store.paging import Page, among, as_dicts
from dq.store.statements import equal_to, insert_one, lock
from dq.store.tables import incident_events, incidents

Kind = Literal["failure", "overdue"]
Action = Literal["opened", "spread", "acknowledged", "muted", "unmuted", "approved", "recovered"]
"""An incident has `spread` when another of the contract's checks fails, or an acknowledged one fails anew."""

_IS_OPEN = incidents.c.recovered_at.is_(None)


@dataclass(frozen=True)
class Event:
    at: datetime
    action: Action
    actor: str
    """A person, or the task that ran the check."""
    reason: str
    check_name: str | None = None
    until: datetime | None = None
    """The end of a mute."""
    report_id: str | None = None


@dataclass(frozen=True)
class StoredIncident:
    id: int
    contract_id: str
    kind: Kind
    opened_at: datetime
    recovered_at: datetime | None
    acknowledged_by: str | None
    checks: list[str]
    """Those that fail, or that failed last."""
    report_id: str | None
    """The last run that failed."""
    details: dict[str, Any]
    """What its opener needs in order to close it."""
    events: list[Event]
    """Oldest first."""


def lock_incidents(connection: Connection, contract_id: str) -> None:
    lock(connection, f"incident {contract_id}")


def open_incidents(
    connection: Connection, contract_id: str | None = None, kind: Kind | None = None
) -> list[StoredIncident]:
    """A contract has at most one of each kind."""
    chosen = equal_to((incidents.c.contract_id, contract_id), (incidents.c.kind, kind))
    return _read(connection, sa.select(incidents).where(_IS_OPEN, *chosen).order_by(incidents.c.id))


def open_incident(
    connection: Connection,
    contract_id: str,
    kind: Kind,
    opened: Event,
    *,
    checks: Sequence[str] = (),
    details: dict[str, Any] | None = None,
) -> int:
    """The new incident's id. The caller has seen that none of its kind is open."""
    row = {"contract_id": contract_id, "kind": kind, "opened_at": opened.at, "report_id": opened.report_id}
    id = insert_one(connection, incidents, row | {"checks": list(checks), "details": details or {}})
    add_event(connection, id, opened)
    return id


def add_event(connection: Connection, incident_id: int, event: Event) -> None:
    """`recovered` closes the incident. Once it has spread, an earlier acknowledgement no longer stands."""
    insert_one(connection, incident_events, asdict(event) | {"incident": incident_id})
    if event.action == "recovered":
        update(connection, incident_id, recovered_at=event.at)
    elif event.action in ("acknowledged", "spread"):
        update(connection, incident_id, acknowledged_by=event.actor if event.action == "acknowledged" else None)


def update(connection: Connection, incident_id: int, **values: object) -> None:
    connection.execute(incidents.update().where(incidents.c.id == incident_id).values(**values))


def find_incident(connection: Connection, incident_id: int) -> StoredIncident | None:
    return next(iter(_read(connection, sa.select(incidents).where(incidents.c.id == incident_id))), None)


def find_incidents(
    *, contract_id: str | None = None, is_open: bool | None = None, limit: int = 100, offset: int = 0
) -> Page[StoredIncident]:
    """The open ones first, and then the newest."""
    chosen = equal_to((incidents.c.contract_id, contract_id))
    if is_open is not None:
        chosen.append(_IS_OPEN if is_open else ~_IS_OPEN)
    in_order = sa.select(incidents).where(*chosen).order_by(_IS_OPEN.desc(), incidents.c.id.desc())
    with reading() as connection:
        total = connection.execute(sa.select(sa.func.count()).select_from(incidents).where(*chosen)).scalar_one()
        return Page(_read(connection, in_order.limit(limit).offset(min(offset, total))), total)


def take_all(connection: Connection) -> list[StoredIncident]:
    """Empties the tables, and returns their contents."""
    taken = _read(connection, sa.select(incidents).order_by(incidents.c.id))
    connection.execute(incidents.delete())
    return taken


def absorb(connection: Connection, other: StoredIncident) -> None:
    """Add an incident that was kept elsewhere while the store was down. One that is open here goes on instead."""
    opened, *later = other.events
    if own := open_incidents(connection, other.contract_id, other.kind):
        if other.recovered_at is None:
            checks = sorted({*own[0].checks, *other.checks})
            update(connection, own[0].id, checks=checks, report_id=other.report_id)
        return
    id = open_incident(connection, other.contract_id, other.kind, opened, checks=other.checks, details=other.details)
    for event in later:
        add_event(connection, id, event)


def _read(connection: Connection, query: sa.Select[Any]) -> list[StoredIncident]:
    rows = as_dicts(connection.execute(query))
    events = defaultdict(list)
    if rows:
        columns = [incident_events.c[field.name] for field in fields(Event)]
        own = among(incident_events.c.incident, [row["id"] for row in rows])
        history = sa.select(incident_events.c.incident, *columns).where(own).order_by(incident_events.c.id)
        for id, *values in connection.execute(history):
            events[id].append(Event(*values))
    return [StoredIncident(**row, events=events[row["id"]]) for row in rows]
