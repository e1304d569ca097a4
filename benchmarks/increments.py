"""A small write into a table, against the same write into a table a tenth of its size. Near 1 means no growth.

python -m benchmarks.increments [--rows 5000000] [--batch 10000] [--engine postgres|duckdb] [--repeat 3]

The table has a primary key and an index on its day. Each write is under a contract with `unique`, and holds a few rows.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import dq
from dq.backends.resolve import resolve_backend
from tests.support.postgres import PostgresServer

CONTRACT = """
id: sales
quality:
  - {rule: unique, property: id}
  - {rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}}
"""


class Sales:
    """A table with `batch` rows for each day."""

    def __init__(self, url, name, rows, batch, contract):
        self._url, self._name, self._batch, self._contract = url, name, batch, contract
        self._new_days = count(rows // batch)
        self._run(
            f"CREATE TABLE s.{name} (id BIGINT PRIMARY KEY, day INT, amount INT);"
            f"INSERT INTO s.{name} {self._rows(0, rows)}; CREATE INDEX {name}_day ON s.{name} (day); ANALYZE s.{name}"
        )

    def _run(self, sql):
        with resolve_backend(self._url).writing() as session:
            session.execute(sql)

    def _rows(self, first, rows):
        day = f"CAST(floor(n / {self._batch}) AS INT)"
        series = f"generate_series({first}, {first + rows - 1}) AS numbers (n)"
        return f"SELECT CAST(n AS BIGINT) AS id, {day} AS day, CAST(n % 1000 AS INT) AS amount FROM {series}"

    def _seconds(self, day, **how):
        rows = self._rows(day * self._batch, self._batch)
        self._run(f"DROP TABLE IF EXISTS s.batch; CREATE TABLE s.batch AS {rows}")
        source, target = (dq.Table(name, self._url, dq.Metadata("s")) for name in ("batch", self._name))
        started = time.perf_counter()
        done = dq.publish(source, target, self._contract, on_fail="quarantine", record=False, **how)
        seconds = time.perf_counter() - started
        assert done.rows + done.report.rows_held == self._batch
        return seconds

    def time_each_write(self):
        day = next(self._new_days)
        append = {"if_exists": "append", "write_id": f"day {day}"}
        return {
            "append": self._seconds(day, **append),
            "its retry": self._seconds(day, **append),
            "merge": self._seconds(1, if_exists="merge", keys="id"),
            "slice": self._seconds(2, replace_where="day = 2"),
        }


def measure(engine, url, contract, arguments):
    with resolve_backend(url).writing() as session:
        session.execute("CREATE SCHEMA s")
    sizes = {"small": arguments.rows // 10, "large": arguments.rows}
    tables = {name: Sales(url, name, rows, arguments.batch, contract) for name, rows in sizes.items()}
    rounds = [{name: table.time_each_write() for name, table in tables.items()} for _ in range(arguments.repeat)]
    for write in rounds[0]["small"]:
        small, large = (min(times[name][write] for times in rounds) for name in sizes)
        print(f"| {engine} | {write} | {small:.2f} s | {large:.2f} s | {large / small:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--batch", type=int, default=10_000)
    parser.add_argument("--engine", choices=["postgres", "duckdb"])
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    print(f"| engine | write | into {arguments.rows // 10:,} | into {arguments.rows:,} | ratio |\n{'| --- ' * 5}|")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        os.environ["AIRFLOW_HOME"] = folder
        contract = Path(folder, "sales.yaml")
        contract.write_text(CONTRACT)
        if arguments.engine != "postgres":
            measure("DuckDB", f"duckdb:///{folder}/warehouse.duckdb", contract, arguments)
        if arguments.engine != "duckdb":
            measure("PostgreSQL", servers.enter_context(PostgresServer()).dsn(), contract, arguments)


if __name__ == "__main__":
    main()
