"""Thirty checks under a real scheduler, from the trigger to the run's end: dq's one task against airflow-dq's 31."""

import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from unittest import mock

from dateutil.parser import isoparse

from benchmarks.harness.bench import DQ, ContenderFailed
from benchmarks.harness.case import psycopg2_url
from benchmarks.harness.contracts import check_name, write_contract
from benchmarks.harness.environments import PEERS, python_of, variables
from benchmarks.harness.table import Row, count
from benchmarks.workload import DIRTY
from tests.support.postgres import run_sql

SPEEDUP = 10
# Each of airflow-dq's runs takes most of a minute.
MAX_ROUNDS = 2
IDLE_DAG = 'from airflow.sdk import DAG, task\nwith DAG("idle"):\n    task(lambda: None, task_id="idle")()\n'


@dataclass(frozen=True)
class Side:
    dag: str
    stored: str
    """The query for a run's results."""
    every_copy: bool


SIDES = {
    DQ: Side(
        'import dq\nwith DAG("bench"):\n    dq.check(None, "payments@v1", backend="postgres_dwh", on_fail="warn")',
        "SELECT check_name, results.status, results.rows_failed FROM dq.results JOIN dq.runs ON run = number",
        every_copy=True,
    ),
    "airflow_dq": Side(
        'import airflow_dq\nwith DAG("bench"):\n    airflow_dq.build_contract_checks("payments@v1", "postgres_dwh")',
        "SELECT check_name, status, rows_failed FROM dq.dq_check_results",
        every_copy=False,
    ),
}


def trigger_to_finish(bench):
    case = bench.data.case("postgres", bench.rows(100_000), DIRTY, suite="thirty")
    with ExitStack() as stack:
        names = SIDES if bench.with_peers else [DQ]
        airflows = {name: stack.enter_context(_airflow(bench, name, case)) for name in names}
        timers = {f"{name}'s DAG": partial(_checked, name, case, *airflows[name]) for name in names}
        timers["an idle task"] = lambda: _run(airflows[DQ][0], "idle")[1]
        own, *peers, idle = bench.best(timers, min(bench.repeat, MAX_ROUNDS)).values()
    work = f"30 checks on {count(case.rows)} rows under a scheduler, trigger to finish"
    met = SPEEDUP * own <= peers[0] if peers else None
    ratio = f"{PEERS['airflow_dq'].title} {peers[0] / own:.2f}" if peers else ""
    return Row(
        work,
        f"{own:.2f} s; a task that does nothing takes {idle:.2f} s",
        f"{SPEEDUP} times faster than airflow-dq",
        met,
        ratio,
    )


@contextmanager
def _airflow(bench, name, case):
    """An Airflow and a PostgreSQL results store of the contender's own; gives both."""
    home = bench.folder()
    write_contract(case, home / "contracts", strict_bounds=name != DQ)
    (home / "bench.py").write_text(f"from airflow.sdk import DAG\n{SIDES[name].dag}\n")
    (home / "idle.py").write_text(IDLE_DAG)
    with bench.data.server.database() as store, ExitStack() as running:
        addresses = {"DQ_RESULTS_DSN": psycopg2_url(store), "DQ_DWH_DSN": psycopg2_url(case.address)}
        with mock.patch.dict("os.environ", variables(name, home, store) | addresses, clear=True):
            # Importing Airflow writes to its home, and takes longer than most goals.
            from tests.support.airflow import LiveAirflow, migrated_database

            migrated_database()
            with mock.patch("sys.executable", python_of(name)):
                airflow = running.enter_context(LiveAirflow(home, dags=[home / "bench.py", home / "idle.py"]))
        airflow.api("GET", "/dags/bench")
        yield airflow, store


def _run(airflow, dag_id):
    """The run's id and seconds."""
    start = time.time()
    run_id = airflow.trigger(dag_id)
    run = airflow.finish(dag_id, run_id)
    if run.state != "success":
        raise ContenderFailed(f"The run of {dag_id} in {airflow.home} failed: {run.states}")
    return run_id, isoparse(airflow.api("GET", f"/dags/{dag_id}/dagRuns/{run_id}")["end_date"]).timestamp() - start


def _checked(name, case, airflow, store):
    run_id, seconds = _run(airflow, "bench")
    rows = run_sql(store, f"{SIDES[name].stored} WHERE run_id = %s", [run_id])
    stored = {check: (status, failed) for check, status, failed in rows}
    counts = {}
    for check in case.checks:
        status, failed = stored[check_name(check)]
        counts[check.name] = int(status != "pass") if check.judges_table else failed
    case.verify(name, counts, every_copy=SIDES[name].every_copy)
    return seconds
