"""What surrounds a run that did not pass."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from fastapi import HTTPException, Request

from dq.service.background import Background, background_of
from dq.web.host import host_of
from dq.web.routing import guarded_router

router = guarded_router()


@dataclass(frozen=True)
class LinkedBackground(Background):
    dag_urls: dict[str, str]
    """Of the DAGs downstream, if Airflow's address is known."""


@router.get("/runs/{report_id}/background")
def background(report_id: str, request: Request) -> LinkedBackground:
    """Since when each of a run's problems stands and what changed then, and what is upstream and downstream now."""
    if (found := background_of(report_id)) is None:
        raise HTTPException(404, f"There is no run {report_id!r}. It may have been pruned, or not be recorded yet.")
    root = host_of(request).airflow_url(request)
    urls = {dag_id: f"{root}dags/{quote(dag_id, safe='')}" for dag_id in found.downstream_dags if root}
    return LinkedBackground(**vars(found), dag_urls=urls)
