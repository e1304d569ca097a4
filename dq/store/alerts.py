"""Each contract's incident, and the alerts that are on their way. `dq.alerts` defines the JSON in them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.store.incidents import lock_incidents
from dq.store.statements import insert_if_absent, upsert
from dq.store.tables import alert_incidents, alerts

_WAITING = alerts.c.state == "undelivered"


@dataclass(frozen=True)
class Alert:
    key: str
    contract_id: str
    report_id: str
    dag_id: str | None
    run_id: str | None
    kind: str
    message: str
    created_at: datetime
    state: str = "undelivered"
    attempts: int = 0
    last_error: str | None = None
    next_attempt_at: datetime | None = None
    """Until then another process is sending it, or the service has asked us to wait."""
    delivered_at: datetime | None = None


def incident(connection: Connection, contract_id: str) -> str | None:
    state = sa.select(alert_incidents.c.state).where(alert_incidents.c.contract_id == contract_id)
    return connection.execute(state).scalar()


def locked_incident(connection: Connection, contract_id: str) -> str | None:
    lock_incidents(connection, contract_id)
    return incident(connection, contract_id)


def keep_incident(connection: Connection, contract_id: str, state: str, moment: datetime) -> None:
    upsert(connection, alert_incidents, {"contract_id": contract_id, "state": state, "updated_at": moment})


def drop_incident(connection: Connection, contract_id: str) -> None:
    connection.execute(alert_incidents.delete().where(alert_incidents.c.contract_id == contract_id))


def add(connection: Connection, alert: Alert) -> None:
    insert_if_absent(connection, alerts, asdict(alert))


def waiting(connection: Connection) -> list[Alert]:
    """The undelivered alerts, oldest first."""
    return _alerts(connection, _WAITING)


def claim(connection: Connection, alert: Alert, until: datetime) -> bool:
    """Reserve the next attempt for this process. False if another process was first."""
    unclaimed = alerts.update().where(alerts.c.key == alert.key, alerts.c.attempts == alert.attempts, _WAITING)
    return connection.execute(unclaimed.values(attempts=alert.attempts + 1, next_attempt_at=until)).rowcount == 1


def mark_delivered(connection: Connection, alert: Alert, moment: datetime) -> None:
    _update(connection, alert, state="delivered", delivered_at=moment, next_attempt_at=None)


def mark_undelivered(connection: Connection, alert: Alert, reason: str, not_before: datetime) -> None:
    _update(connection, alert, last_error=reason, next_attempt_at=not_before)


def mark_expired(connection: Connection, alert: Alert) -> None:
    _update(connection, alert, state="expired", next_attempt_at=None)


def take_all(connection: Connection) -> tuple[dict[str, str], list[Alert]]:
    """Empties both tables, and returns their contents."""
    states = connection.execute(sa.select(alert_incidents.c.contract_id, alert_incidents.c.state))
    contents = {row.contract_id: row.state for row in states}, _alerts(connection, sa.true())
    connection.execute(alert_incidents.delete())
    connection.execute(alerts.delete())
    return contents


def _alerts(connection: Connection, condition: sa.ColumnElement[bool]) -> list[Alert]:
    columns = [alerts.c[field.name] for field in fields(Alert)]
    return [Alert(*row) for row in connection.execute(sa.select(*columns).where(condition).order_by("created_at"))]


def _update(connection: Connection, alert: Alert, **values: object) -> None:
    connection.execute(alerts.update().where(alerts.c.key == alert.key).values(**values))
