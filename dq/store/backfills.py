"""Backfilled runs that had too few earlier days to be compared with, and the days around each."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from dq.core.report import Anomaly
from dq.metrics.baselines import DAYS_REMEMBERED, DAYS_TO_LEARN, EarlierRun
from dq.store import current_state
from dq.store.database import reading, writing
from dq.store.identity import as_moment
from dq.store.tables import runs

CATCHING_UP = timedelta(days=2)
"""A run this long after its logical date counts as backfilled, whatever started it."""

_DAY = 86_400
_NEAREST_DAYS_FIRST = sorted((ago for ago in range(-DAYS_REMEMBERED, DAYS_REMEMBERED + 1) if ago), key=abs)


def waiting(series: str, around: int) -> Iterator[tuple[str, list[EarlierRun]]]:
    """Each such run's report id and history, in which later days are a negative number of days ago."""
    reach = DAYS_REMEMBERED * _DAY
    counted = runs.c.series == series, runs.c.row_count.is_not(None)
    unjudged = sa.select(runs.c.report_id, runs.c.run_id, runs.c.data_time, runs.c.executed_at).where(
        *counted, runs.c.learning.is_not(None), runs.c.data_time.between(around - reach, around + reach)
    )
    figures = sa.select(runs.c.data_time, runs.c.row_count, runs.c.failure_rates).where(
        *counted, runs.c.data_time.between(around - 2 * reach, around + 2 * reach)
    )
    with reading() as connection:
        found = [run for run in connection.execute(unjudged) if _is_backfilled(run)]
        near = connection.execute(figures.order_by(runs.c.data_time, runs.c.number)).all() if found else []
    # Of two runs for one moment, the later counts.
    by_time = {run.data_time: run for run in near}
    times = list(by_time)
    if len({time // _DAY for time in times}) > DAYS_TO_LEARN:
        for run in found:
            days = ((ago, by_time[time]) for ago, time in _days_around(run.data_time, times))
            yield run.report_id, [EarlierRun(ago, day.row_count, day.failure_rates) for ago, day in days]


def set_anomalies(contract_id: str, by_report: Mapping[str, Sequence[Anomaly]]) -> None:
    with writing() as connection:
        current_state.lock_contract(connection, contract_id)
        for report_id, found in by_report.items():
            judged = {"anomalies": list(map(asdict, found)), "anomaly_count": len(found), "learning": None}
            connection.execute(runs.update().where(runs.c.report_id == report_id).values(judged))
        current_state.refresh(connection, contract_id)


def _is_backfilled(run: Any) -> bool:
    return (run.run_id or "").startswith("backfill__") or run.executed_at - as_moment(run.data_time) > CATCHING_UP


def _days_around(moment: int, times: Sequence[int]) -> list[tuple[int, int]]:
    """For the nearest days that have a run: how many days ago, and the time of the run nearest in time of day."""
    days = []
    for ago in _NEAREST_DAYS_FIRST:
        wanted = moment - ago * _DAY
        at = bisect_left(times, wanted)
        gap, time = min((abs(time - wanted), time) for time in times[max(at - 1, 0) : at + 1])
        if gap < _DAY // 2:
            days.append((ago, time))
    return days[:DAYS_REMEMBERED]
