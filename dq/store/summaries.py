"""Each contract's present state: kept up at each write, and read for the overview.

The newest run is not the answer, since a run of a few checks, of other rows or of another table would paint over a
failure. A run stands until a later one covers what it covered, and the contract shows the gravest that stands.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import STATUSES, Status
from dq.store.database import lock, reading, upsert
from dq.store.identity import Coverage
from dq.store.paging import among
from dq.store.tables import held_runs, results, runs, summaries

HISTORY_LENGTH = 14
PROBLEMS_NAMED = 3
GRAVITY = sa.case({status: rank for rank, status in enumerate(STATUSES)}, value=results.c.status)
# A table or scope that is no longer checked stops counting, once every check has run this long after it was due.
LAPSE = timedelta(days=7)
# Few contracts run between two overviews, so what is made of this many summaries is kept.
REMEMBERED = 4096


# Not frozen, which would double the cost of the many thousands in one overview.
@dataclass(slots=True)
class RunPoint:
    report_id: str
    executed_at: datetime
    status: Status
    partial: bool


@dataclass(frozen=True)
class SlaStatus:
    check_name: str
    status: Status


@dataclass(frozen=True)
class ContractSummary:
    """A contract, by the gravest run that stands."""

    contract_id: str
    contract_version: int
    contract_checksum: str
    dataset: str
    owner: str | None
    report_id: str
    dag_id: str | None
    run_id: str | None
    last_executed_at: datetime
    due_at: datetime | None
    """When the next run is overdue; None outside a DAG, and until the pace is known."""
    status: Status
    partial: bool
    """Whether only runs with `select` stand, so that some checks have no verdict."""
    total: int
    passed: int
    warned: int
    failed: int
    errored: int
    anomalous: bool
    anomaly_count: int
    open_held: int
    problems: list[str]
    """The names of its gravest checks."""
    sla: list[SlaStatus]
    history: list[RunPoint]
    """Oldest first."""

    def __hash__(self) -> int:
        return hash(self.report_id)

    @property
    def pass_rate(self) -> float:
        return self.passed / self.total if self.total else 0.0


_OPEN_HELD = sa.select(sa.func.sum(held_runs.c.rows_open)).where(
    held_runs.c.contract_id == summaries.c.contract_id, held_runs.c.rows_open > 0
)
_OF_HEADLINE = (
    *("contract_version", "contract_checksum", "dataset", "owner", "report_id", "dag_id", "run_id", "due_at"),
    *("status", "total", "passed", "warned", "failed", "errored"),
)
_OVERVIEW = sa.select(
    *(summaries.c[name] for name in ("contract_id", "partial", "anomaly_count")),
    *(runs.c[name] for name in _OF_HEADLINE),
    *(
        sa.type_coerce(each, sa.Text).label(each.name)
        for each in (summaries.c.problems, summaries.c.history, runs.c.sla)
    ),
    runs.c.executed_at.label("last_executed_at"),
    (runs.c.anomaly_count > 0).label("anomalous"),
    _OPEN_HELD.scalar_subquery().label("open_held"),
).join_from(summaries, runs, runs.c.number == summaries.c.headline)


def overview() -> list[ContractSummary]:
    """Every contract that has a run, by id. Callers share the summaries, and must not change their lists."""
    with reading() as connection:
        rows = connection.execute(_OVERVIEW).all()
    return sorted((_summary(*row) for row in rows), key=lambda summary: summary.contract_id)


@lru_cache(REMEMBERED)
def _summary(*values: Any) -> ContractSummary:
    row = dict(zip(_OVERVIEW.selected_columns.keys(), values, strict=True))
    row["problems"] = json.loads(row["problems"])
    row["sla"] = [SlaStatus(*pair) for pair in json.loads(row["sla"])]
    row["history"] = [RunPoint(id, datetime.fromisoformat(at), *rest) for id, at, *rest in json.loads(row["history"])]
    row["open_held"] = int(row["open_held"] or 0)
    return ContractSummary(**row)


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
    points = sa.select(runs.c.report_id, runs.c.executed_at, runs.c.status, runs.c.selection).where(own)
    latest = connection.execute(points.order_by(runs.c.executed_at.desc()).limit(HISTORY_LENGTH)).all()
    problems = sa.select(results.c.check_name).where(results.c.run == headline.number, results.c.status != "pass")
    gravest = problems.order_by(GRAVITY.desc(), results.c.result_id).limit(PROBLEMS_NAMED)
    summary = {
        "contract_id": contract_id,
        "headline": headline.number,
        "partial": all(run.selection for run in standing),
        "anomaly_count": connection.execute(sa.select(sa.func.sum(runs.c.anomaly_count)).where(own)).scalar(),
        "problems": connection.execute(gravest).scalars().all(),
        "history": [[id, at.isoformat(), status, bool(selection)] for id, at, status, selection in reversed(latest)],
    }
    upsert(connection, summaries, summary)


def _still_standing(connection: Connection, contract_id: str) -> Sequence[Any]:
    names = ("number", "status", "executed_at", "due_at", "data_time", "contract_version", "dag_id", "run_id")
    query = sa.select(*(runs.c[name] for name in names), runs.c.target, runs.c.selection, runs.c.scope).where(
        runs.c.contract_id == contract_id, runs.c.standing == sa.true()
    )
    candidates = sorted(connection.execute(query), key=lambda run: (run.executed_at, run.number), reverse=True)
    newest_whole = next((run.executed_at for run in candidates if not run.selection), None)
    # One run is kept for each coverage and DAG run, so that a thousand mapped siblings cost a thousand steps.
    later: dict[tuple[Coverage, object], Any] = {}
    standing, fallen = [], []
    for run in candidates:
        covered = Coverage(run.target, run.selection, run.scope)
        replaced = any(wider.includes(covered) and _follows(newer, run) for (wider, _), newer in later.items())
        if replaced or (newest_whole and newest_whole - (run.due_at or run.executed_at) > LAPSE):
            fallen.append(run.number)
        else:
            standing.append(run)
            later.setdefault((covered, (run.dag_id, run.run_id)), run)
    if fallen:
        connection.execute(runs.update().where(among(runs.c.number, fallen)).values(standing=False))
    return standing


def _follows(newer: Any, run: Any) -> bool:
    """Within a DAG, neither another task of the same run nor a backfill speaks for it: each has a batch of its own."""
    if not run.dag_id or newer.dag_id != run.dag_id:
        return True
    if newer.run_id == run.run_id:
        return bool(newer.contract_version > run.contract_version)
    return bool(newer.data_time >= run.data_time)
