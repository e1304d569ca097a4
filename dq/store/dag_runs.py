"""Reading the runs that one DAG run, or one of its tasks, recorded."""

from __future__ import annotations

import sqlalchemy as sa

from dq.core.report import STATUSES
from dq.store.database import reading
from dq.store.paging import Page
from dq.store.runs import RunSummary, summaries_of
from dq.store.statements import equal_to
from dq.store.tables import runs

_TASK_INSTANCE = ("dag_id", "run_id", "task_id", "map_index")


def runs_of(
    dag_id: str, run_id: str, task_id: str | None, map_index: int | None, *, limit: int, offset: int = 0
) -> Page[RunSummary]:
    """Worst first. With no task, those of every task; with no index, those of every mapped instance."""
    wanted = zip(_TASK_INSTANCE, (dag_id, run_id, task_id, map_index), strict=True)
    later = runs.alias("later")
    same = (later.c[name] == runs.c[name] for name in (*_TASK_INSTANCE, "contract_id"))
    # A try that broke off early may have another id than the next, which then has not replaced it.
    retried = sa.and_(runs.c.status == "error", sa.exists().where(*same, later.c.attempt > runs.c.attempt))
    chosen = [*equal_to(*((runs.c[name], value) for name, value in wanted)), sa.not_(retried)]
    rank = sa.case({status: rank for rank, status in enumerate(STATUSES)}, value=runs.c.status)
    page = sa.select(runs).where(*chosen).order_by(rank.desc(), runs.c.task_id, runs.c.map_index, runs.c.number)
    with reading() as connection:
        total = connection.execute(sa.select(sa.func.count()).select_from(runs).where(*chosen)).scalar_one()
        return Page(summaries_of(connection, page.limit(limit).offset(offset)), total)
