"""Since when each check of a run has not passed, and what the runs on either side of that moment ran under."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.store.current_state import STATUS_RANK
from dq.store.database import reading
from dq.store.tables import results, runs

MAX_CHECKS = 100


@dataclass(frozen=True)
class Circumstances:
    """What a run ran under. Runs of earlier releases have no columns and no DAG version."""

    report_id: str
    executed_at: datetime
    contract_version: int
    contract_checksum: str
    column_types: dict[str, str]
    dag_version_id: str | None


@dataclass(frozen=True)
class Streak:
    """The runs in a row in which a check did not pass, up to the one that was asked about."""

    check_name: str
    runs: int
    first: Circumstances
    before: Circumstances | None
    """The run in which it passed, or did not exist yet. None if the store has no earlier run."""


@dataclass(frozen=True)
class RunStreaks:
    contract_id: str
    dag_id: str | None
    streaks: list[Streak]
    """Of its worst checks."""


def streaks_of(report_id: str) -> RunStreaks | None:
    """Only runs of the same series count. A gate's pass on the published rows is no recovery of the batch's check."""
    with reading() as connection:
        about = (runs.c[name] for name in ("number", "contract_id", "dag_id", "series", "executed_at"))
        run = connection.execute(sa.select(*about).where(runs.c.report_id == report_id)).first()
        if not run:
            return None
        so_far = sa.and_(
            runs.c.contract_id == run.contract_id, runs.c.series == run.series, runs.c.executed_at <= run.executed_at
        )
        problems = sa.select(results.c.check_name).where(results.c.run == run.number, results.c.status != "pass")
        worst = problems.order_by(STATUS_RANK.desc(), results.c.result_id).limit(MAX_CHECKS)
        circumstances = cache(lambda number: _circumstances(connection, number))
        streaks = []
        for name in connection.execute(worst).scalars().all():
            length, first, before = _streak(connection, name, so_far)
            streaks.append(
                Streak(name, length, circumstances(first or run.number), circumstances(before) if before else None)
            )
    return RunStreaks(run.contract_id, run.dag_id, streaks)


def _streak(connection: Connection, check_name: str, so_far: Any) -> tuple[int, int | None, int | None]:
    """Its length, the number of its first run, and that of the run before."""
    has_problem = sa.exists().where(
        results.c.run == runs.c.number, results.c.check_name == check_name, results.c.status != "pass"
    )
    earlier = sa.select(runs.c.number, runs.c.executed_at).where(so_far, ~has_problem)
    before = connection.execute(earlier.order_by(runs.c.executed_at.desc()).limit(1)).first()
    since = sa.and_(so_far, runs.c.executed_at > before.executed_at) if before else so_far
    length = connection.execute(sa.select(sa.func.count()).select_from(runs).where(since)).scalar()
    first = connection.execute(sa.select(runs.c.number).where(since).order_by(runs.c.executed_at).limit(1)).scalar()
    return length or 1, first, before.number if before else None


def _circumstances(connection: Connection, number: int) -> Circumstances:
    names = ("report_id", "executed_at", "contract_version", "contract_checksum", "details")
    run = connection.execute(sa.select(*(runs.c[name] for name in names)).where(runs.c.number == number)).one()
    return Circumstances(
        run.report_id,
        run.executed_at,
        run.contract_version,
        run.contract_checksum,
        run.details.get("column_types", {}),
        run.details.get("dag_version_id"),
    )
