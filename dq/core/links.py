"""Addresses that alerts and Asset events point to. Each is None until `base_url` is set."""

from __future__ import annotations

from urllib.parse import quote

from dq.core import options, settings
from dq.core.report import Report
from dq.core.run import RunContext


def report_link(report: Report) -> str | None:
    """The run's page in the dashboard."""
    return _under_base(f"/dq/app/contracts/{quote(report.contract_id, safe='')}/runs/{report.id}")


def contract_link(contract_id: str) -> str | None:
    return _under_base(f"/dq/app/contracts/{quote(contract_id, safe='')}")


def dag_link(dag_id: str) -> str | None:
    return _under_base(f"/dags/{quote(dag_id, safe='')}")


def dag_run_link(run: RunContext) -> str | None:
    if not (run.dag_id and run.run_id):
        return None
    return _under_base(f"/dags/{quote(run.dag_id, safe='')}/runs/{quote(run.run_id, safe='')}")


def _under_base(path: str) -> str | None:
    base = settings.get(options.BASE_URL)
    return base + path if base else None
