"""The link from a task instance's page to its results."""

from __future__ import annotations

from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from airflow.configuration import conf

from dq.airflow import compat
from dq.airflow.compat import BaseOperatorLink
from dq.core.errors import DqError

TITLE = "Data Quality"
TASK_TAB = "dq-task"


def server_root() -> str:
    """The path prefix that `base_url` gives Airflow's server, with a final slash."""
    section = "webserver" if compat.is_airflow_2() else "api"
    return f"{urlsplit(conf.get(section, 'base_url', fallback='') or '').path.rstrip('/')}/"


class ResultsLink(BaseOperatorLink):
    """On every task that has results, since any of them may call `dq.check`. The server works it out, with no XCom."""

    name = TITLE

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        from dq.store.dag_runs import runs_of

        # If the store cannot be read, the page behind the link says so.
        with suppress(DqError):
            if not runs_of(ti_key.dag_id, ti_key.run_id, ti_key.task_id, ti_key.map_index, limit=0).total:
                return ""
        parts = ("dags", ti_key.dag_id, "runs", ti_key.run_id, "tasks", ti_key.task_id)
        task = "/".join(quote(part, safe="") for part in parts)
        if compat.is_airflow_2():
            return f"{server_root()}dq/app/{task}/{ti_key.map_index}"
        mapped = f"/mapped/{ti_key.map_index}" if ti_key.map_index >= 0 else ""
        return f"{server_root()}{task}{mapped}/plugin/{TASK_TAB}"
