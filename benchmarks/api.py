"""Times each read route of `dq serve` over HTTP, with a million results and 1,000 contracts.

`python -m benchmarks.api [DSN]` takes an empty store; without a DSN it uses a temporary SQLite file.
It exits with 1 if a route's median misses the goal.
"""

from __future__ import annotations

import os
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from urllib.parse import urljoin

import requests

from benchmarks.store_seed import CHECKS, GOAL_MS, WIDE_CHECKS, seed
from dq.contracts import folder
from dq.contracts.contract import load_path
from dq.core.run import now
from dq.store import tables
from dq.store.database import writing
from dq.store.results import find_results
from dq.store.runs import trends
from dq.store.summaries import overview
from tests.web.support import TOKEN, bearer, dq_serve

REPEATS = 7


def write_contracts() -> None:
    """Nine files in ten are as they were when they ran, so that the overview need not parse them."""
    for number, id in enumerate(summary.contract_id for summary in overview()):
        columns = range(WIDE_CHECKS if id == "wide" else CHECKS)
        properties = "".join(f"      - {{name: column_{index}, required: true}}\n" for index in columns)
        path = folder.path_for(id, 1)
        path.parent.mkdir(parents=True)
        path.write_text(f"id: {id}\nversion: 1\nschema:\n  - name: {id}\n    properties:\n{properties}")
        if number % 10:
            with writing() as connection:
                own = tables.runs.update().where(tables.runs.c.contract_id == id)
                connection.execute(own.values(contract_checksum=load_path(path).checksum))


def routes() -> list[str]:
    one, week_ago = "contract_0500", (now() - timedelta(days=7)).date()
    return [
        "health",
        "me",
        "overview?all=true",
        "results",
        "results?offset=500000",
        "results?offset=990000",
        f"results?contract={one}",
        f"results?dag_id=dag_{one}&status=fail",
        "results?status=error",
        f"results?since={week_ago}",
        f"results?until={week_ago}&status=pass",
        "trends",
        f"trends?contract={one}",
        f"runs/{trends(one)[-1].report_id}",
        f"runs/{trends('wide')[-1].report_id}?of=wide",
        f"grid?contract={one}",
        "grid?contract=wide",
        "checks/history?contract=wide&check=wide.column_7.notNull",
        "quarantine",
        "quarantine?resolved=false&offset=15000",
        "quarantine/groups",
        "audit",
        "contracts",
        f"contract?ref={one}",
        f"contract/yaml?ref={one}",
        f"contracts/{one}/versions",
        f"contracts/diff?id={one}&from=1&to=1",
        "rules",
        "backends",
    ]


def time_routes() -> bool:
    print(f"{find_results().total:,} results. The first call, the median of {REPEATS} more, its share of {GOAL_MS} ms")
    slowest = 0.0
    with dq_serve() as link, requests.Session() as session:
        for route in routes():
            times = []
            for _ in range(1 + REPEATS):
                started = time.perf_counter()
                session.get(urljoin(link, f"../api/{route}"), headers=bearer(TOKEN), timeout=600).raise_for_status()
                times.append(1000 * (time.perf_counter() - started))
            median = statistics.median(times[1:])
            slowest = max(slowest, median)
            print(f"{route:58}{times[0]:8.0f} ms{median:6.0f} ms{median / GOAL_MS:6.2f}")
    return slowest < GOAL_MS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            AIRFLOW_HOME=home,
            AIRFLOW__AIRFLOW_DQ__API_TOKEN=TOKEN,
            AIRFLOW__AIRFLOW_DQ__CONTRACTS_DIR=str(Path(home, "contracts")),
            AIRFLOW__AIRFLOW_DQ__RESULTS_DSN=sys.argv[1] if sys.argv[1:] else f"sqlite:///{home}/store.db",
        )
        seed()
        write_contracts()
        sys.exit(0 if time_routes() else 1)
