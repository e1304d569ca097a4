"""Loading a large CSV file: time against the engine's bare COPY, and the loading process's peak memory.

python -m benchmarks.load [--megabytes 2048] [--engine postgres|duckdb]
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from multiprocessing import get_context
from pathlib import Path

import duckdb
import psycopg2

import dq
from dq.backends.resolve import resolve_backend
from dq.files.reader import ReadOptions
from dq.service.publish import publish
from dq.writes.load import from_file
from dq.writes.request import Write
from tests.support.postgres import PostgresServer

BYTES_A_ROW = 107
QUIET = "SET enable_progress_bar = false"
ROWS = """
    SELECT lpad(i::text, 12, '0') AS payment_id, hash(i) % 1000000 AS customer_id,
           (hash(i, 1) % 10000000 / 100)::decimal(9, 2) AS amount, ['USD', 'EUR', 'GBP'][1 + i % 3] AS currency,
           ['settled', 'pending', 'failed'][1 + i % 3] AS status, 1 + i % 5 AS attempts, i % 7 = 0 AS disputed,
           'user' || hash(i, 2) % 10000000 || '@example.com' AS email, 'REF-' || hash(i, 3) % 10000000000 AS reference,
           TIMESTAMP '2024-01-01' + to_seconds(i) AS created_at
    FROM range(?) AS numbers (i)"""
CREATE = """CREATE TABLE bare (payment_id text, customer_id bigint, amount double precision, currency text, status text,
    attempts bigint, disputed boolean, email text, reference text, created_at timestamp)"""


def make_file(path, megabytes):
    duckdb.connect().execute(QUIET).sql(ROWS, params=[megabytes * 2**20 // BYTES_A_ROW]).write_csv(str(path))


def bare_copy(path, url):
    if url.startswith("duckdb"):
        with closing(duckdb.connect(url.removeprefix("duckdb:///"))) as connection:
            return connection.execute(f"{QUIET}; {CREATE}; COPY bare FROM '{path}' (HEADER)").fetchone()[0]
    with closing(psycopg2.connect(url)) as connection, connection, path.open("rb") as stream:
        cursor = connection.cursor()
        cursor.execute(CREATE)
        cursor.copy_expert("COPY bare FROM STDIN (FORMAT csv, HEADER)", stream, 2**20)
        return cursor.rowcount


def load_file(path, url):
    table = dq.Table("loaded", url)
    return publish(resolve_backend(url), Write(table), from_file(dq.File(path), table, ReadOptions())).rows


def measured(work, *arguments):
    started, cpu = time.perf_counter(), time.process_time()
    rows = work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return rows, time.perf_counter() - started, time.process_time() - cpu, peak


def apart(work, *arguments):
    """In a process of its own, so that the peak is this work's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measured, work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2048)
    parser.add_argument("--engine", choices=["postgres", "duckdb"], action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        apart(make_file, path := Path(folder, "payments.csv"), arguments.megabytes)
        print(f"{path.stat().st_size / 2**20:.0f} MB of CSV")
        for engine in arguments.engine or ["postgres", "duckdb"]:
            with ExitStack() as stack:
                url = f"duckdb:///{folder}/warehouse.duckdb"
                if engine == "postgres":
                    url = stack.enter_context(PostgresServer(settings=())).dsn()
                bare, ours = apart(bare_copy, path, url), apart(load_file, path, url)
            assert ours[0] == bare[0], "The two loads gave different numbers of rows."
            for name, (_, seconds, cpu, peak) in (("bare COPY", bare), ("load_file", ours)):
                print(f"{engine:9}{name}: {seconds:6.1f} s, {cpu:6.1f} s of the client's CPU, {peak:5.0f} MB at most")
            print(f"{engine:9}load_file takes {ours[1] / bare[1]:.2f} times as long")


if __name__ == "__main__":
    main()
