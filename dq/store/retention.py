"""Removing what is older than `results_retention_days`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.run import now
from dq.store import current_state
from dq.store.database import reading, writing
from dq.store.holding import lock_held, recount
from dq.store.paging import among
from dq.store.statements import lock, read_fact, write_fact
from dq.store.tables import alerts, held_checks, held_rows, held_runs, incidents, mutes, runs

_PRUNE_EVERY = timedelta(hours=1)
_LAST_PRUNE = "pruned at"
# Each step is a transaction of its own, short enough that tasks which record meanwhile hardly wait.
_RUNS_A_STEP = 200
_CHECKS_A_STEP = 50
_STEPS_IN_A_TASK = 10
_LONGEST_DAYS = 365_000


@dataclass
class Pruned:
    runs: int = 0
    results: int = 0
    held_rows: int = 0
    alerts: int = 0

    def __str__(self) -> str:
        return (
            f"{self.results:,} results in {self.runs:,} runs, {self.held_rows:,} held rows that were dealt with "
            f"and {self.alerts:,} alerts"
        )


def prune(days: int, say: Callable[[str], None] = lambda step: None) -> Pruned:
    """Open held rows and incidents, undelivered alerts, versions, marks and the audit trail stay, however old."""
    pruned = Pruned()
    while _step(days, pruned):
        say(f"{pruned.results:,} results")
    return pruned


def prune_if_due(days: int) -> None:
    """At most hourly among all workers. A backlog is worked off a little at each run, so that no task is delayed."""
    with reading() as connection:
        last = read_fact(connection, _LAST_PRUNE)
    if not last or abs(now() - datetime.fromisoformat(last)) >= _PRUNE_EVERY:
        for _ in range(_STEPS_IN_A_TASK):
            if not _step(days, Pruned()):
                break


def _step(days: int, pruned: Pruned) -> bool:
    """Whether there may be more."""
    cutoff = now() - timedelta(days=min(days, _LONGEST_DAYS))
    with writing() as connection:
        lock(connection, "prune")
        if _prune_runs(connection, cutoff, pruned) or _prune_held(connection, cutoff, pruned):
            return True
        old_alerts = alerts.delete().where(alerts.c.created_at < cutoff, alerts.c.state != "undelivered")
        pruned.alerts += connection.execute(old_alerts).rowcount
        connection.execute(incidents.delete().where(incidents.c.recovered_at < cutoff))
        connection.execute(mutes.delete().where(mutes.c.until < cutoff))
        write_fact(connection, _LAST_PRUNE, now().isoformat())
    return False


def _prune_runs(connection: Connection, cutoff: datetime, pruned: Pruned) -> bool:
    expired = runs.c.executed_at < cutoff
    oldest = sa.select(runs.c.number, runs.c.contract_id, runs.c.total).where(expired).order_by(runs.c.executed_at)
    found = connection.execute(oldest.limit(_RUNS_A_STEP)).all()
    for contract_id in sorted({run.contract_id for run in found}):
        current_state.lock_contract(connection, contract_id)
        own = [run.number for run in found if run.contract_id == contract_id]
        connection.execute(runs.delete().where(among(runs.c.number, own)))
        current_state.refresh(connection, contract_id)
    pruned.runs += len(found)
    pruned.results += sum(run.total for run in found)
    return bool(found)


def _prune_held(connection: Connection, cutoff: datetime, pruned: Pruned) -> bool:
    """A row's age counts from when it was dealt with, so that who did so can be seen for as long as a result."""
    lock_held(connection)
    own = held_rows.c.held_check == held_checks.c.number
    expired = (held_rows.c.state != "open") & (held_rows.c.resolved_at < cutoff)
    finished = (held_checks.c.open == 0) & ~sa.exists().where(own)
    checks = sa.select(held_checks.c.number, held_checks.c.held_run).where(
        held_checks.c.held_at < cutoff, sa.exists().where(own, expired) | finished
    )
    found = connection.execute(checks.limit(_CHECKS_A_STEP)).all()
    if not found:
        return False
    numbers = [check.number for check in found]
    of_runs = list({check.held_run for check in found})
    pruned.held_rows += connection.execute(
        held_rows.delete().where(among(held_rows.c.held_check, numbers), expired)
    ).rowcount
    connection.execute(held_checks.delete().where(among(held_checks.c.number, numbers), finished))
    emptied = ~sa.exists().where(held_checks.c.held_run == held_runs.c.number)
    connection.execute(held_runs.delete().where(among(held_runs.c.number, of_runs), emptied))
    recount(connection, of_runs)
    return True
