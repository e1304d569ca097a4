"""Working out a contract's current state after each change to its runs.

The newest run alone is not enough: a run of a few checks, of other rows or of another table would hide a failure.
A run is "standing" until a later one covers what it covered, and the contract shows its worst standing run.
A slice that did not pass is covered only by a later write of the same slice.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import STATUSES
from dq.store.identity import Coverage
from dq.store.paging import among
from dq.store.statements import lock, upsert
from dq.store.tables import results, runs, summaries

HISTORY_LENGTH = 14
PROBLEMS_NAMED = 3
STATUS_RANK = sa.case({status: rank for rank, status in enumerate(STATUSES)}, value=results.c.status)
PARTIAL_PASS = (runs.c.selection != "") & (runs.c.status == "pass")
# A table or scope that is no longer checked stops counting, once every check has run this long after it was due.
LAPSE = timedelta(days=7)
_OF_STANDING = (
    *("number", "status", "executed_at", "due_at", "data_time", "contract_version"),
    *("dag_id", "run_id", "task_id", "map_index", "attempt", "target", "selection", "scope"),
)


def lock_contract(connection: Connection, contract_id: str) -> None:
    """Taken before any change to a contract's runs."""
    lock(connection, f"runs of {contract_id}")


def refresh(connection: Connection, contract_id: str) -> None:
    """Brings the contract's summary in line with its runs."""
    own = runs.c.contract_id == contract_id
    standing = _still_standing(connection, contract_id)
    if not standing:
        connection.execute(summaries.delete().where(summaries.c.contract_id == contract_id))
        return
    headline = max(standing, key=lambda run: (STATUSES.index(run.status), not run.selection, run.executed_at))
    problems = sa.select(results.c.check_name).where(results.c.run == headline.number, results.c.status != "pass")
    worst = problems.order_by(STATUS_RANK.desc(), results.c.result_id).limit(PROBLEMS_NAMED)
    summary = {
        "contract_id": contract_id,
        "headline": headline.number,
        "partial": all(run.selection for run in standing),
        "anomaly_count": connection.execute(sa.select(sa.func.sum(runs.c.anomaly_count)).where(own)).scalar(),
        "problems": connection.execute(worst).scalars().all(),
        "history": _history(connection, contract_id),
    }
    upsert(connection, summaries, summary)


def _history(connection: Connection, contract_id: str) -> list[list[object]]:
    """Oldest first. Partial passes do not count towards its length, so that a frequent gate crowds no failure out."""
    names = ("report_id", "executed_at", "status", "selection", "data_time", "map_index")
    points = sa.select(*(runs.c[name] for name in names)).where(runs.c.contract_id == contract_id)
    points = points.order_by(runs.c.executed_at.desc()).limit(HISTORY_LENGTH)
    latest = connection.execute(points).all()
    if any(run.selection for run in latest):
        latest = [*latest, *(run for run in connection.execute(points.where(~PARTIAL_PASS)) if run not in latest)]
    return [[id, at.isoformat(), status, bool(some), *rest] for id, at, status, some, *rest in reversed(latest)]


def _still_standing(connection: Connection, contract_id: str) -> Sequence[Any]:
    query = sa.select(*(runs.c[name] for name in _OF_STANDING)).where(
        runs.c.contract_id == contract_id, runs.c.standing == sa.true()
    )
    candidates = sorted(connection.execute(query), key=lambda run: (run.executed_at, run.number), reverse=True)
    newest_full = next((run.executed_at for run in candidates if not run.selection), None)
    # One run is kept for each coverage and DAG run, so that a thousand mapped siblings cost a thousand steps.
    later: dict[tuple[Coverage, object], Any] = {}
    standing = []
    superseded = []
    of_slice: dict[str, list[Coverage]] = defaultdict(list)
    last_try: dict[tuple[object, ...], int] = {}
    for run in candidates:
        covered = Coverage.from_columns(run.target, run.selection, run.scope)
        if covered.slice and run.status != "pass":
            # Its rows stay bad or missing, whatever other days do, until that very slice is written again.
            ended = any(wider.includes(covered) for wider in of_slice[covered.slice])
        else:
            ended = any(wider.includes(covered) and follows(newer, run) for (wider, _), newer in later.items())
            ended = ended or bool(newest_full and newest_full - (run.due_at or run.executed_at) > LAPSE)
        of_slice[covered.slice].append(covered)
        # A try that broke before it knew its write has another id than the later try that takes its place.
        instance = (run.dag_id, run.run_id, run.task_id, run.map_index)
        ended = ended or bool(run.dag_id and run.status == "error" and last_try.get(instance, 0) > run.attempt)
        last_try.setdefault(instance, run.attempt)
        if ended:
            superseded.append(run.number)
        else:
            standing.append(run)
            later.setdefault((replace(covered, slice=""), (run.dag_id, run.run_id)), run)
    if superseded:
        connection.execute(runs.update().where(among(runs.c.number, superseded)).values(standing=False))
    return standing


def follows(newer: Any, run: Any) -> bool:
    """Whether `newer` can replace `run`. Another task of its DAG run, or a backfill, checked a different batch."""
    if not run.dag_id or newer.dag_id != run.dag_id:
        return True
    if newer.run_id == run.run_id:
        return bool(newer.contract_version > run.contract_version)
    return bool(newer.data_time >= run.data_time)
