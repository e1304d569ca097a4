"""Anomalies in a backfill. Its days run in any order, and its first have no past, so each is judged once it can be."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

from dq.core.report import Report
from dq.core.run import RunContext, in_utc
from dq.metrics.baselines import find_anomalies, still_learning
from dq.store import backfills
from dq.store.identity import data_time, series_of
from dq.store.runs import find_run


def judge_waiting_days(report: Report, run: RunContext) -> Report:
    """After a run is saved: compare the backfilled runs around it that had too few earlier days with later ones too.

    Returns the report with its anomalies, if it was one of them.
    """
    lag = in_utc(report.executed_at) - in_utc(run.data_date) if run.data_date else timedelta(0)
    if not (run.backfill or lag > backfills.CATCHING_UP):
        return report
    found = {}
    for report_id, history in backfills.waiting(series_of(report, run), data_time(report, run)):
        if not still_learning(history) and (stored := find_run(report_id)):
            found[report_id] = find_anomalies(stored.report, history)
    if found:
        backfills.set_anomalies(report.contract_id, found)
    return replace(report, anomalies=found.get(report.id, report.anomalies))
