"""Profiling, checking and covering a schema of small tables, each as the whole command in a new process.

python -m benchmarks.onboarding [--tables 200] [--rows 1000] [--engine postgres|duckdb]

Each table has eight columns and a primary key, and every other one a foreign key. Runs are recorded in a new SQLite
store. CPU time is the command's, without PostgreSQL's own.
The goals for 200 tables are 60 s to profile and 30 s to check.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.postgres import PostgresServer
from tests.support.warehouse import Warehouse

TABLE = """
CREATE TABLE s.t{number} (id INT PRIMARY KEY, parent_id INT NOT NULL {reference}, status TEXT, email TEXT,
    amount DECIMAL(10, 2), quantity INT, note TEXT, created_at TIMESTAMP);
INSERT INTO s.t{number} SELECT i, i % 50 + 1, (ARRAY['new', 'paid', 'sent'])[i % 3 + 1], 'u' || i || '@example.com',
    i * 7 % 500, i % 9, CASE WHEN i % 10 = 0 THEN 'note ' || i END, now() - i * INTERVAL '1 hour'
FROM generate_series(1, {rows}) AS numbers (i);"""


def timed(arguments, environment):
    """The seconds of wall time and of CPU time that the command takes."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [Path(sys.executable).with_name("dq"), *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == 0, done.stdout + done.stderr
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout.splitlines()[-1]


def measure(warehouse, folder, tables, rows):
    statements = (
        TABLE.format(number=number, rows=rows, reference=f"REFERENCES s.t{number - 1} (id)" * (number % 2))
        for number in range(tables)
    )
    warehouse.run(f"BEGIN; CREATE SCHEMA s; {''.join(statements)} COMMIT")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("DQ_", "AIRFLOW"))}
    environment |= {"AIRFLOW_HOME": folder, "DQ_CONTRACTS_DIR": f"{folder}/out", "DQ_DEFAULT_BACKEND": warehouse.url}
    for arguments in (["profile", "s.*", "--output", f"{folder}/out"], ["check", "--all"], ["coverage", "--strict"]):
        wall, cpu, answer = timed(arguments, environment)
        print(f"{warehouse.engine:9}{arguments[0]:9}{wall:6.1f} s wall{cpu:6.1f} s CPU  {answer}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--engine", choices=["postgres", "duckdb"])
    arguments = parser.parse_args()
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for engine in [arguments.engine] if arguments.engine else ["postgres", "duckdb"]:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            url = f"duckdb:///{folder}/warehouse.duckdb"
            if engine == "postgres":
                url = stack.enter_context(stack.enter_context(PostgresServer()).database())
            measure(Warehouse(engine, url), folder, arguments.tables, arguments.rows)


if __name__ == "__main__":
    main()
