"""A report as rows of the tables `runs` and `results`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from dq.core.report import Report, worst
from dq.core.run import RunContext
from dq.metrics.baselines import failure_rates
from dq.store.identity import Coverage, data_time, series_of

_RESULT_DETAILS = ("rule", "columns", "row_level", "failed_groups", "sql", "sql_setup", "sql_note", "muted", "causes")
_RESULT_COLUMNS = (
    *("check_name", "status", "dataset", "dimension", "severity"),
    *("observed_value", "expected", "rows_scanned", "rows_failed", "duration_ms"),
)
_RUN_COLUMNS = (
    *("contract_id", "contract_version", "contract_checksum", "dataset", "owner"),
    *("row_count", "rows_held", "anomalies"),
)
_DERIVED = ("id", "contract", "status", "counts", "results", "executed_at")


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
    details["dag_version_id"] = run.dag_version_id
    details["partition_key"] = run.partition_key
    row = {name: plain[name] for name in _RUN_COLUMNS} | shared | tally(result_rows) | Coverage.of(report).as_columns()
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
