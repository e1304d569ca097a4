"""What a DAG run or a task instance found, for their tabs in Airflow."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query

from dq.store.dag_runs import runs_of
from dq.store.paging import Page
from dq.store.runs import RunSummary
from dq.web.limits import Offset, PageSize
from dq.web.routing import guarded_router

router = guarded_router()


@router.get("/dag-run")
def dag_run(
    dag_id: str,
    run_id: str,
    task_id: str | None = None,
    map_index: Annotated[int | None, Query(ge=-1, lt=2**31)] = None,
    limit: PageSize = 100,
    offset: Offset = 0,
) -> Page[RunSummary]:
    """The runs that one DAG run recorded, worst first; or those of one of its tasks, or of one mapped instance."""
    return runs_of(dag_id, run_id, task_id, map_index, limit=limit, offset=offset)
