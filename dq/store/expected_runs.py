"""When each DAG is next due to check each of its contracts. Only a run of that DAG moves the time."""

from __future__ import annotations

import logging
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core import options, settings
from dq.core.errors import SettingsError
from dq.core.report import Report
from dq.core.run import RunContext, in_utc, now
from dq.store.database import writing
from dq.store.identity import series_of
from dq.store.statements import add_audit_entry, equal_to, upsert
from dq.store.tables import expected_runs, runs

log = logging.getLogger(__name__)

_BY_HAND = "manual__"
_GAPS_REMEMBERED = 60
_MIN_GAPS = 3
_DURATIONS_REMEMBERED = 14


@dataclass(frozen=True)
class ExpectedRun:
    contract_id: str
    dag_id: str
    due_at: datetime
    by_schedule: bool
    """False if the time was learned from the gaps between the DAG's runs."""
    last_run_at: datetime
    report_id: str
    """This and the next two are the last run's."""
    contract_version: int
    owner: str | None

    @property
    def is_late(self) -> bool:
        return now() > self.due_at

    @property
    def reason(self) -> str:
        basis = "its schedule" if self.by_schedule else "its usual pace"
        return f"By {basis}, a run of the DAG {self.dag_id} was due by {self.due_at:%Y-%m-%d %H:%M} UTC."


def next_runs(connection: Connection, contract_id: str | None = None) -> list[ExpectedRun]:
    """The soonest first."""
    columns = (expected_runs.c[field.name] for field in fields(ExpectedRun))
    query = sa.select(*columns).where(*equal_to((expected_runs.c.contract_id, contract_id)))
    return [ExpectedRun(*row) for row in connection.execute(query.order_by("due_at", "dag_id"))]


def soonest(connection: Connection) -> dict[str, ExpectedRun]:
    """For each contract, the run that is due first."""
    return {expected.contract_id: expected for expected in reversed(next_runs(connection))}


def expect_next(connection: Connection, report: Report, run: RunContext) -> datetime | None:
    """Notes when the run after this one is due, and returns that. The contract must be locked."""
    if not run.dag_id:
        return None
    key = {"contract_id": report.contract_id, "dag_id": run.dag_id}
    own = [expected_runs.c[name] == value for name, value in key.items()]
    earlier = connection.execute(sa.select(expected_runs).where(*own)).first()
    ran_at = in_utc(report.executed_at)
    durations = _durations(earlier, run, ran_at)
    if not run.on_schedule:
        due_at = _due_by_pace(connection, series_of(report, run), ran_at)
        # A new task or mapped index has no pace of its own yet, and nor has a run that could not reach its table.
        if earlier and not due_at:
            due_at = ran_at + (earlier.due_at - earlier.last_run_at)
    else:
        due_at = run.next_run_at and in_utc(run.next_run_at) + _usual(durations) + _grace()
    # A trial by hand does not show that the scheduler runs this DAG, but may make up for a run that it missed.
    trial = not earlier and (run.run_id or "").startswith(_BY_HAND)
    if run.backfill or trial or (earlier and earlier.last_run_at > ran_at):
        return due_at
    if due_at:
        last = {"report_id": report.id, "contract_version": report.contract_version, "owner": report.owner}
        times = {"due_at": due_at, "by_schedule": run.on_schedule, "last_run_at": ran_at, "durations": durations}
        upsert(connection, expected_runs, key | last | times)
    elif earlier:
        connection.execute(expected_runs.delete().where(*own))
    return due_at


def forget(dag_id: str, contract_id: str | None, *, actor: str) -> list[str]:
    """Expect no more runs of the DAG, until it runs again. Returns the contracts that it was expected to check."""
    own = equal_to((expected_runs.c.dag_id, dag_id), (expected_runs.c.contract_id, contract_id))
    with writing() as connection:
        contract_ids = sorted(connection.execute(sa.select(expected_runs.c.contract_id).where(*own)).scalars())
        connection.execute(expected_runs.delete().where(*own))
        for each in contract_ids:
            add_audit_entry(connection, actor, "stopped expecting", f"{each} in the DAG {dag_id}", {})
    return contract_ids


def _durations(earlier: Any, run: RunContext, ran_at: datetime) -> list[tuple[str, float]]:
    """The seconds that the latest DAG runs took from their start to this contract, with this run's last."""
    others = [(run_id, seconds) for run_id, seconds in (earlier.durations if earlier else ()) if run_id != run.run_id]
    seconds = max((ran_at - in_utc(run.started_at or ran_at)).total_seconds(), 0)
    return [*others, (run.run_id or "", seconds)][-_DURATIONS_REMEMBERED:]


def _usual(durations: list[tuple[str, float]]) -> timedelta:
    """The second longest, so that one stuck run is not the measure. The latest counts, or it would end overdue."""
    all_seconds = [seconds for _, seconds in durations]
    return timedelta(seconds=max(sorted(all_seconds)[-2:][0], all_seconds[-1]))


def _due_by_pace(connection: Connection, series: str, ran_at: datetime) -> datetime | None:
    """It goes by the gaps between logical dates, so a backfill has no effect."""
    by_hand = runs.c.run_id.startswith(_BY_HAND, autoescape=True)
    latest = sa.select(runs.c.data_time).where(runs.c.series == series, ~by_hand).order_by(runs.c.data_time.desc())
    times = connection.execute(latest.limit(_GAPS_REMEMBERED)).scalars().all()
    gaps = sorted(later - sooner for later, sooner in pairwise(times))
    if len(gaps) < _MIN_GAPS:
        return None
    # The second longest allows for weekends off, but not for one outage.
    usual = timedelta(seconds=gaps[-2])
    return ran_at + usual + max(usual / 2, _grace())


def _grace() -> timedelta:
    try:
        return timedelta(minutes=settings.get(options.OVERDUE_GRACE_MINUTES))
    except SettingsError as error:
        log.warning("%s Until then its default is used.", error)
        return timedelta(minutes=int(options.OVERDUE_GRACE_MINUTES.default))
