"""The outbox: queueing a report's alerts in the store, and delivering those that wait there.

A message is queued in the same transaction that updates its incident. It is sent afterwards, by whichever process
claims it. So only one of many processes sends it, and it is still sent if that process dies.
"""

from __future__ import annotations

import logging
import time
import uuid
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy.engine import Connection

from dq.alerts import history, notices
from dq.alerts.announcing import messages_for
from dq.alerts.errors import Undelivered
from dq.alerts.incident import Incident, failing
from dq.alerts.message import Message
from dq.alerts.route_lookup import any_routes, one_for_each_route
from dq.core import settings
from dq.core.errors import DqError, SettingsError, StoreError
from dq.core.report import Report
from dq.core.run import RunContext, now
from dq.core.secrets import redact
from dq.store import alerts as stored_alerts
from dq.store import incidents
from dq.store.alerts import Alert
from dq.store.database import reading, writing

log = logging.getLogger(__name__)

_CLAIMED_FOR = timedelta(minutes=1)
_GIVEN_UP_AFTER = timedelta(days=3)
_MAX_SECONDS_A_RUN = 10


def alert(report: Report, run: RunContext) -> None:
    """Open or close the contract's incident, alert its owner, and try undelivered alerts again. Never raises."""
    try:
        _alert(report, run)
    except Exception as error:
        cause = redact(str(error)) if isinstance(error, DqError) else type(error).__name__
        log.warning("Alerting for %s stopped: %s", report.contract, cause)


def queue(connection: Connection, message: Message, moment: datetime) -> None:
    about = message.contract_id, message.report_id, message.dag_id, message.run_id
    stored_alerts.add(connection, Alert(uuid.uuid4().hex, *about, message.kind, message.model_dump_json(), moment))


def undelivered() -> list[Alert]:
    _merge_fallback_store()
    with reading() as connection:
        return stored_alerts.waiting(connection)


def retry_undelivered() -> None:
    """Try each waiting alert now, unless its service has asked us to wait."""
    _deliver(None, urgent={waiting.contract_id for waiting in undelivered()}, seconds=float("inf"))


def _alert(report: Report, run: RunContext) -> None:
    for dsn in (None, f"sqlite:///{_fallback_store()}"):
        try:
            if dsn is None:
                _merge_fallback_store()
            queued = _queue_messages(dsn, report, run)
        except (StoreError, SettingsError):
            continue
        if any_routes():
            _deliver(dsn, urgent={report.contract_id} if queued else set(), seconds=_MAX_SECONDS_A_RUN)
        return
    # Neither store works, so repeats cannot be detected. A repeated alert is better than none.
    for message in messages_for(Incident(), report, run, now()):
        _send(message)


def _queue_messages(dsn: str | None, report: Report, run: RunContext) -> bool:
    if not (failing(report) or notices.routed(report)):
        with reading(dsn) as connection:
            if stored_alerts.incident(connection, report.contract_id) is None:
                return False
    with writing(dsn) as connection:
        incident = _incident(stored_alerts.locked_incident(connection, report.contract_id))
        moment = now()
        acknowledged = history.is_acknowledged(connection, report.contract_id)
        messages = messages_for(incident, report, run, moment, acknowledged=acknowledged)
        history.note_run(connection, incident, report, run, moment)
        for message in messages:
            queue(connection, message, moment)
        if incident.failures or incident.notices:
            stored_alerts.keep_incident(connection, report.contract_id, incident.model_dump_json(), moment)
        else:
            stored_alerts.drop_incident(connection, report.contract_id)
    return bool(messages)


def _incident(state: str | None) -> Incident:
    return Incident.model_validate_json(state or "{}")


def _deliver(dsn: str | None, *, urgent: set[str], seconds: float) -> None:
    """The `urgent` contracts' alerts go first, and whether or not they are due."""
    with reading(dsn) as connection:
        waiting = sorted(stored_alerts.waiting(connection), key=lambda alert: alert.contract_id not in urgent)
    deadline = time.monotonic() + seconds
    # On one route a recovery must not overtake its failure, nor a failure the recovery before it.
    blocked: list[Message] = []
    for alert in waiting:
        message = Message.model_validate_json(alert.message)
        if now() - alert.created_at > _GIVEN_UP_AFTER:
            log.warning("Gave up on the alert %r after %d attempts.", message.title, alert.attempts)
            with writing(dsn) as connection:
                stored_alerts.mark_expired(connection, alert)
        elif time.monotonic() > deadline:
            return
        elif any(_must_follow(message, earlier) for earlier in blocked):
            continue
        elif not (_is_due(alert, alert.contract_id in urgent) and _attempt(dsn, alert, message)):
            blocked.append(message)


def _must_follow(message: Message, earlier: Message) -> bool:
    audiences = list({message.audience, earlier.audience})
    return message.contract_id == earlier.contract_id and len(one_for_each_route(audiences)) <= 1


def _is_due(alert: Alert, urgent: bool) -> bool:
    """The next run may try again, and later ones after 1, 3, 7, 15… minutes."""
    if alert.next_attempt_at and now() < alert.next_attempt_at:
        return False
    return urgent or (now() - alert.created_at) / timedelta(minutes=1) >= 2 ** (alert.attempts - 1) - 1


def _attempt(dsn: str | None, alert: Alert, message: Message) -> bool:
    with writing(dsn) as connection:
        if not stored_alerts.claim(connection, alert, now() + _CLAIMED_FOR):
            return False
    fault = _send(message)
    with writing(dsn) as connection:
        if fault:
            pause = timedelta(seconds=min(fault.retry_after_s, _GIVEN_UP_AFTER.total_seconds()))
            stored_alerts.mark_undelivered(connection, alert, redact(str(fault)), now() + pause)
        else:
            stored_alerts.mark_delivered(connection, alert, now())
    return fault is None


def _send(message: Message) -> Undelivered | None:
    # Most runs send nothing, and need not pay for importing the HTTP and mail libraries.
    from dq.alerts.sending import send

    try:
        send(message)
    except Undelivered as fault:
        log.warning("The alert %r was not delivered. %s", message.title, redact(str(fault)))
        return fault
    log.info("Sent the alert %r.", message.title)
    return None


def _fallback_store() -> Path:
    """A local SQLite file that keeps incidents and alerts while the results store is down."""
    return settings.airflow_home() / "dq" / "alerts.db"


def _merge_fallback_store() -> None:
    if not _fallback_store().is_file():
        return
    # Fails if the store is still down, so that the fallback store is not locked while we wait for it.
    with reading():
        pass
    with suppress(StoreError), writing(f"sqlite:///{_fallback_store()}") as local:
        states, alerts = stored_alerts.take_all(local)
        recorded = incidents.take_all(local)
        if states or alerts or recorded:
            _merge(states, alerts, recorded)


def _merge(states: dict[str, str], alerts: list[Alert], recorded: list[incidents.StoredIncident]) -> None:
    with writing() as connection:
        for contract_id in sorted({*states, *(a.contract_id for a in alerts), *(i.contract_id for i in recorded)}):
            incident = _incident(stored_alerts.locked_incident(connection, contract_id))
            incident.absorb(_incident(states.get(contract_id)))
            if incident.failures or incident.notices:
                stored_alerts.keep_incident(connection, contract_id, incident.model_dump_json(), now())
        for stored in recorded:
            incidents.absorb(connection, stored)
        for alert in alerts:
            stored_alerts.add(connection, alert)
