"""Each recorded run's figures, and the watchdog's, sent through Airflow's own metrics to StatsD or OpenTelemetry."""

from __future__ import annotations

import re
from datetime import timedelta

from dq.core import airflow_bridge, options, settings
from dq.core.report import Report
from dq.core.run import RunContext

_LONGEST_ID = 150


def emit(report: Report, run: RunContext) -> None:
    if not (run.dag_id and (stats := airflow_bridge.stats())):
        return
    contract = re.sub(r"[^A-Za-z0-9_-]", "_", report.contract_id)[:_LONGEST_ID]
    counts = {
        f"runs.{report.status}": 1,
        **{f"checks.{status}": count for status, count in report.counts.items()},
        "rows_checked": report.row_count or 0,
        "rows_held": report.rows_held,
    }
    tags = {"contract": contract, "dag_id": run.dag_id, "task_id": run.task_id}
    # Plain StatsD has no tags. So, as with Airflow's own metrics, each is also sent with the id in its name.
    named = options.flag(settings.airflow_option("metrics", "legacy_names_on") or "true")
    for prefix, own_tags in [("dq", tags), *([(f"dq.contract.{contract}", {})] if named else [])]:
        for name, count in counts.items():
            stats.incr(f"{prefix}.{name}", count, tags=own_tags)
        stats.timing(f"{prefix}.duration", timedelta(milliseconds=report.duration_ms), tags=own_tags)


def emit_watched(contracts_overdue: int, alerts_waiting: int) -> None:
    if stats := airflow_bridge.stats():
        stats.gauge("dq.contracts_overdue", contracts_overdue)
        stats.gauge("dq.alerts_waiting", alerts_waiting)
