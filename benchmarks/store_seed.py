"""Fills the configured store with a large history, in bulk. Run as a module, it times each read on such a store.

`python -m benchmarks.store_seed [DSN]` takes an empty store; without a DSN it uses a temporary SQLite file.
"""

from __future__ import annotations

import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from dq.core.report import HeldRows, Report, Result, Status, TableRef
from dq.core.run import RunContext, now
from dq.store import current_state, held, holding, summaries, tables
from dq.store.database import writing
from dq.store.history import earlier_runs
from dq.store.report_rows import as_rows
from dq.store.results import check_history, find_results
from dq.store.runs import find_run, grid, trends
from dq.store.saving import save
from dq.store.statements import insert_many

CHECKS = 25
WIDE_CHECKS = 2500
WIDE_RUNS = 30
GOAL_MS = 200
_ROW = {"payment_id": "p0001", "amount": "-5.00", "currency": "EUR", "created_at": "2026-01-01T00:00:00+00:00"}


def report_of(contract_id: str, checks: int, problem: Status | None = None) -> Report:
    """With a `problem`, the first check has that status."""
    results = []
    for index in range(checks):
        status = problem if problem and index == 0 else "pass"
        failed = 0 if status == "pass" else 10
        name, dimension = ("sla.latency", "sla") if index == 1 else (f"column_{index}.notNull", "completeness")
        verdict = (dimension, "blocking", status, str(failed), "0", 10_000, failed, [_ROW] * failed)
        sql = f'SELECT * FROM "{contract_id}" WHERE "column_{index}" IS NULL'
        results.append(Result(f"{contract_id}.{name}", contract_id, *verdict, row_level=True, sql=sql))
    table = TableRef("duckdb", contract_id)
    return Report(contract_id, 1, contract_id, results, owner="data@example.com", table=table, row_count=10_000)


def seed(contracts: int = 1000, results: int = 1_000_000) -> None:
    """Daily runs of `contract_0000` and on, up to today. `wide` has 2,500 checks. One run in ten has a problem."""
    dice = random.Random(0)
    days = max((results - WIDE_CHECKS * WIDE_RUNS) // (CHECKS * max(contracts - 1, 1)), 0) + 1
    plan = [(f"contract_{index:04}", CHECKS, days) for index in range(contracts - 1)]
    plan.append(("wide", WIDE_CHECKS, WIDE_RUNS))
    number, today = 0, now()
    with writing() as connection:
        for contract_id, checks, runs in plan:
            reports = {problem: report_of(contract_id, checks, problem) for problem in (None, "warn", "fail", "error")}
            rows_by_problem: dict[Any, Any] = {}
            run_rows, result_rows = [], []
            for ago in reversed(range(runs)):
                number += 1
                moment = today - timedelta(days=ago, seconds=dice.randrange(3600))
                problem = dice.choices(list(reports), (90, 4, 5, 1))[0]
                run = RunContext(f"dag_{contract_id}", f"scheduled__{moment:%Y-%m-%d}", "check")
                report = replace(reports[problem], id=f"{number:032x}", executed_at=moment)
                if problem not in rows_by_problem:
                    rows_by_problem[problem] = as_rows(report, run, attempt=1)
                row, of_run = rows_by_problem[problem]
                when = {"executed_at": moment, "started_at": moment, "data_time": int(moment.timestamp())}
                run_rows.append(row | when | {"number": number, "report_id": report.id, "run_id": run.run_id})
                result_rows += [result | {"run": number, "executed_at": moment} for result in of_run]
                if problem == "fail":
                    rows = HeldRows(report.results[0].check_name, 10, [_ROW] * 10)
                    holding.hold(connection, replace(report, held=[rows], rows_held=10), run)
            insert_many(connection, tables.runs, run_rows)
            insert_many(connection, tables.results, result_rows)
            current_state.refresh(connection, contract_id)
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.setval(sa.func.pg_get_serial_sequence("dq.runs", "number"), number)))
            connection.exec_driver_sql("ANALYZE")


def _reads() -> dict[str, Callable[[], object]]:
    one, week_ago = "contract_0500", now() - timedelta(days=7)
    wide_run, run = trends("wide")[-1].report_id, RunContext(f"dag_{one}", "next", "check")
    return {
        "overview": summaries.overview,
        "results": lambda: find_results(limit=500),
        "results, last page": lambda: find_results(offset=990_000),
        "results by contract": lambda: find_results(contract_id=one),
        "results by DAG and status": lambda: find_results(dag_id=f"dag_{one}", status="fail"),
        "results by status": lambda: find_results(status="error"),
        "results since": lambda: find_results(since=week_ago - timedelta(days=60), status="pass"),
        "results until": lambda: find_results(until=week_ago),
        "trends": trends,
        "trends of a contract": lambda: trends(one),
        "a check's history": lambda: check_history("wide", "wide.column_7.notNull"),
        "a run of 2,500 checks": lambda: find_run(wide_run),
        "grid": lambda: grid(one),
        "grid of 2,500 checks": lambda: grid("wide"),
        "held rows": lambda: held.find_held(states=["open"]),
        "held totals": held.held_groups,
        "earlier runs": lambda: earlier_runs(report_of(one, 0), run),
        "saving a run": lambda: save(report_of(one, CHECKS), run),
    }


def time_reads() -> None:
    print(f"{find_results().total:,} results; the best of five, and its share of {GOAL_MS} ms")
    for name, read in _reads().items():
        times = []
        for _ in range(5):
            started = time.perf_counter()
            read()
            times.append(1000 * (time.perf_counter() - started))
        print(f"{name:28}{min(times):7.1f} ms {min(times) / GOAL_MS:6.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AIRFLOW__AIRFLOW_DQ__RESULTS_DSN"] = sys.argv[1] if sys.argv[1:] else f"sqlite:///{folder}/store.db"
        seed()
        time_reads()
