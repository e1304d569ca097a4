"""Writing a report into the store."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import Report, worst
from dq.core.run import RunContext, in_utc
from dq.metrics.baselines import failure_rates
from dq.store import holding, summaries
from dq.store.database import insert_if_absent, insert_many, insert_one, writing
from dq.store.identity import Coverage, data_time, series_of
from dq.store.tables import checksums, results, runs

_RESULT_DETAILS = ("rule", "columns", "row_level", "failed_groups", "sql")
_RESULT_COLUMNS = (
    *("check_name", "status", "dataset", "dimension", "severity"),
    *("observed_value", "expected", "rows_scanned", "rows_failed", "duration_ms"),
)
_RUN_COLUMNS = (
    *("contract_id", "contract_version", "contract_checksum", "dataset", "owner"),
    *("row_count", "rows_held", "anomalies"),
)
_DERIVED = ("id", "contract", "status", "counts", "results", "executed_at")
_GAPS_REMEMBERED = 60
_FEWEST_GAPS = 3
_LEAST_GRACE = timedelta(hours=1)


def save(report: Report, run: RunContext, learning: str | None = None) -> bool:
    """Stores the report in place of an earlier try's. False if it, or a later try, is there already."""
    with writing() as connection:
        summaries.lock_contract(connection, report.contract_id)
        earlier = connection.execute(
            sa.select(runs.c.number, runs.c.attempt, runs.c.executed_at).where(runs.c.report_id == report.id)
        ).first()
        if earlier and earlier.executed_at >= in_utc(report.executed_at):
            return False
        if earlier:
            connection.execute(runs.delete().where(runs.c.number == earlier.number))
        attempt = max(run.try_number, earlier.attempt + 1 if earlier else 1)
        row, result_rows = as_rows(report, run, attempt)
        row["due_at"] = _next_due(connection, row["series"], report.executed_at) if run.dag_id else None
        number = insert_one(connection, runs, row | {"learning": learning})
        insert_many(connection, results, [result | {"run": number} for result in result_rows])
        holding.hold(connection, report, run)
        if report.contract_checksum:
            version = {"contract_id": report.contract_id, "version": report.contract_version}
            ran = {"checksum": report.contract_checksum, "first_run_at": report.executed_at}
            insert_if_absent(connection, checksums, version | ran)
        summaries.refresh(connection, report.contract_id)
    return True


def as_rows(report: Report, run: RunContext, attempt: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The report's row in `runs`, and its rows in `results`."""
    plain = report.to_dict()
    held = {item.check_name: item.total for item in report.held}
    shared = {"task_id": run.task_id, "executed_at": report.executed_at, "attempt": attempt}
    result_rows = [
        {name: result[name] for name in _RESULT_COLUMNS}
        | shared
        | {
            "alerted": False,
            "sample_json": json.dumps(result["sample"]) if result["sample"] else None,
            "sample_ref": f"quarantined {held[name]} rows" if (name := result["check_name"]) in held else None,
            "details": {key: result[key] for key in _RESULT_DETAILS if result[key]},
        }
        for result in plain["results"]
    ]
    details = {name: value for name, value in plain.items() if name not in _RUN_COLUMNS + _DERIVED and value != []}
    details["held"] = [{"check_name": name, "total": total} for name, total in held.items()]
    details["logical_date"] = run.logical_date and run.logical_date.isoformat()
    row = {name: plain[name] for name in _RUN_COLUMNS} | shared | tally(result_rows) | vars(Coverage.of(report))
    return row | {
        "report_id": report.id,
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "map_index": run.map_index,
        "started_at": report.executed_at,
        "anomaly_count": len(report.anomalies),
        "standing": True,
        "series": series_of(report, run),
        "data_time": data_time(report, run),
        "failure_rates": failure_rates(report.results),
        "details": details,
    }, result_rows


def tally(result_rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The columns of `runs` that sum up its results."""
    counts = Counter(row["status"] for row in result_rows)
    return {
        "status": worst(counts),
        "total": len(result_rows),
        "passed": counts["pass"],
        "warned": counts["warn"],
        "failed": counts["fail"],
        "errored": counts["error"],
        "rows_failed": sum(row["rows_failed"] or 0 for row in result_rows),
        "sla": [[row["check_name"], row["status"]] for row in result_rows if row["dimension"] == "sla"],
    }


def _next_due(connection: Connection, series: str, executed_at: datetime) -> datetime | None:
    """When the next run is late, by the pace of the data's times, which a backfill does not hurry."""
    by_hand = runs.c.run_id.startswith("manual__", autoescape=True)
    latest = sa.select(runs.c.data_time).where(runs.c.series == series, ~by_hand).order_by(runs.c.data_time.desc())
    times = connection.execute(latest.limit(_GAPS_REMEMBERED)).scalars().all()
    gaps = sorted(later - sooner for later, sooner in pairwise(times))
    if len(gaps) < _FEWEST_GAPS:
        return None
    # The second longest allows for weekends off, but not for one outage.
    usual = timedelta(seconds=gaps[-2])
    return executed_at + usual + max(usual / 2, _LEAST_GRACE)
