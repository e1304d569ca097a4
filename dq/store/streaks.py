"""Since when each check of a run has not passed, and what the runs on either side of that moment ran under."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.store.current_state import STATUS_RANK
from dq.store.database import reading
from dq.store.identity import as_moment
from dq.store.tables import results, runs

MAX_CHECKS = 100
# By the time that the data is for, so that a backfill's days fall into their places.
_ORDER = runs.c.data_time, runs.c.executed_at, runs.c.number
NEWEST_FIRST = tuple(column.desc() for column in _ORDER)
PLACE = (
    *_ORDER,
    *(runs.c[name] for name in ("contract_id", "series", "dag_id", "task_id", "map_index", "selection", "target")),
)
"""What places a run among the others."""

# Quoted, since SQLAlchemy 1.4 lacks the name.
Condition: TypeAlias = "sa.ColumnElement[bool]"


@dataclass(frozen=True)
class Circumstances:
    """What a run ran under. Runs of earlier releases have no columns and no DAG version."""

    report_id: str
    data_time: datetime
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


@dataclass(frozen=True)
class Span:
    """Where a streak lies among the stored runs."""

    first: Any
    """Its first run, with the columns of `PLACE`."""
    runs: int
    follows_a_pass: bool


def streaks_of(report_id: str) -> RunStreaks | None:
    """None if there is no such run."""
    with reading() as connection:
        run = connection.execute(sa.select(*PLACE).where(runs.c.report_id == report_id)).first()
        if not run:
            return None
        so_far = runs_up_to(connection, run)
        problems = sa.select(results.c.check_name).where(results.c.run == run.number, results.c.status != "pass")
        worst = problems.order_by(STATUS_RANK.desc(), results.c.result_id).limit(MAX_CHECKS)
        circumstances = cache(lambda number: _circumstances(connection, number))
        streaks = []
        for name in connection.execute(worst).scalars().all():
            if span := span_of(connection, name, so_far):
                number = _run_before(connection, name, so_far, span.first)
                before = circumstances(number) if number else None
                streaks.append(Streak(name, span.runs, circumstances(span.first.number), before))
    return RunStreaks(run.contract_id, run.dag_id, streaks)


def runs_up_to(connection: Connection, run: Any) -> Condition:
    """This run and the earlier ones of its series, so that a pass of a gate or a mapped sibling is no recovery.

    A run whose table is not known has a series of its own, and counts with the other runs of its task.
    """
    own = runs.c.contract_id == run.contract_id
    same_task = [runs.c[name] == getattr(run, name) for name in ("dag_id", "task_id", "map_index", "selection")]
    unknown_table = [runs.c.target.is_(None)] if run.target else []
    others = connection.execute(sa.select(runs.c.series).distinct().where(own, *same_task, *unknown_table)).scalars()
    return sa.and_(own, runs.c.series.in_({run.series, *others}), ~_after(run))


def span_of(connection: Connection, check_name: str, so_far: Condition) -> Span | None:
    """The check's runs since its last pass. One in which it was skipped neither counts nor ends the streak."""
    checked = sa.select(*PLACE).join_from(runs, results).where(so_far, results.c.check_name == check_name)
    last_pass = connection.execute(checked.where(results.c.status == "pass").order_by(*NEWEST_FIRST).limit(1)).first()
    since = checked.where(_after(last_pass)) if last_pass else checked
    first = connection.execute(since.order_by(*_ORDER).limit(1)).first()
    length = connection.execute(sa.select(sa.func.count()).select_from(since.subquery())).scalar_one()
    return Span(first, length, last_pass is not None) if first else None


def _run_before(connection: Connection, check_name: str, so_far: Condition, first: Any) -> int | None:
    """It must also have run earlier: a day that was backfilled afterwards does not show how things were before."""
    has_problem = sa.exists().where(
        results.c.run == runs.c.number, results.c.check_name == check_name, results.c.status != "pass"
    )
    earlier = runs.c.data_time <= first.data_time, runs.c.executed_at < first.executed_at
    query = sa.select(runs.c.number).where(so_far, *earlier, ~has_problem).order_by(*NEWEST_FIRST)
    return connection.execute(query.limit(1)).scalar()


def _after(run: Any) -> Condition:
    ran_later = (runs.c.data_time == run.data_time) & (runs.c.executed_at > run.executed_at)
    return sa.or_(runs.c.data_time > run.data_time, ran_later)


def _circumstances(connection: Connection, number: int) -> Circumstances:
    names = ("report_id", "data_time", "contract_version", "contract_checksum", "details")
    run = connection.execute(sa.select(*(runs.c[name] for name in names)).where(runs.c.number == number)).one()
    return Circumstances(
        run.report_id,
        as_moment(run.data_time),
        run.contract_version,
        run.contract_checksum,
        run.details.get("column_types", {}),
        run.details.get("dag_version_id"),
    )
