"""The earlier runs that a run's metrics are compared with."""

from __future__ import annotations

import sqlalchemy as sa

from dq.core.report import Report
from dq.core.run import RunContext
from dq.metrics.baselines import DAYS_REMEMBERED, EarlierRun
from dq.store.database import reading
from dq.store.drift import column_metrics_in
from dq.store.identity import data_time, series_of, stable_id
from dq.store.tables import runs

_DAY = 86_400
# Enough for the days remembered at a run every five minutes.
_MAX_RUNS_SEARCHED = 25_000


def earlier_runs(report: Report, run: RunContext, *, with_columns: bool = False) -> list[EarlierRun]:
    """From each earlier day, the run of this series nearest in time of day; oldest first.

    Only what the report covers is read from it (contract, dataset, table, scope, select, as_of), not its results.
    `with_columns` also reads what `drift` rules recorded.
    """
    moment = data_time(report, run)
    # Days are centred on this run's time of day, so that a schedule's jitter cannot move a run into the next.
    shifted = sa.literal(moment + _DAY // 2, sa.BigInteger) - runs.c.data_time
    candidates = (
        sa.select(runs.c.number, (shifted - shifted % _DAY).label("ago"), (shifted % _DAY - _DAY // 2).label("off"))
        .where(runs.c.series == series_of(report, run), runs.c.data_time <= moment - _DAY // 2)
        .where(runs.c.row_count.is_not(None), runs.c.report_id != stable_id(report, run))
        .order_by(runs.c.data_time.desc())
        .limit(_MAX_RUNS_SEARCHED)
        .subquery()
    )
    nearest_first = sa.func.abs(candidates.c.off), candidates.c.number.desc()
    rank = sa.func.row_number().over(partition_by=candidates.c.ago, order_by=nearest_first)
    ranked = sa.select(candidates.c.number, candidates.c.ago, rank.label("rank")).subquery()
    query = (
        sa.select(ranked.c.ago, runs.c.row_count, runs.c.failure_rates, runs.c.details if with_columns else sa.null())
        .join_from(ranked, runs, runs.c.number == ranked.c.number)
        .where(ranked.c.rank == 1)
        .order_by(ranked.c.ago)
    )
    with reading() as connection:
        rows = connection.execute(query.limit(DAYS_REMEMBERED)).all()
    return [
        EarlierRun(ago // _DAY, row_count, rates, column_metrics_in(details or {}))
        for ago, row_count, rates, details in reversed(rows)
    ]
