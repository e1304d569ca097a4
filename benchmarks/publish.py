"""Publishing with quarantine, against bare SQL for the write plus dq's check of the same rows.

python -m benchmarks.publish [--rows 1000000] [--engine postgres|duckdb] [--repeat 3]

Two bare writes are timed. `split` does what a publish does: the bad rows go to one table and the rest to another, in
one transaction. `copy` writes every row to one table, and so holds nothing back.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import dq
from benchmarks.harness.data import Data
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.service.publish import publish
from dq.writes.request import Write

CONTRACT = Path(__file__).with_name("payments.v1.yaml")
BAD_RATE = 0.001
MARKED = """
    SELECT p.*, coalesce(
        payment_id IS NULL OR p.customer_id IS NULL OR amount IS NULL OR fee IS NULL OR currency IS NULL
        OR status IS NULL OR method IS NULL OR country IS NULL OR attempts IS NULL OR created_at IS NULL
        OR repeated.id IS NOT NULL OR c.customer_id IS NULL OR fee > amount OR amount NOT BETWEEN 0 AND 100000
        OR fee NOT BETWEEN 0 AND 1000 OR attempts NOT BETWEEN 1 AND 10 OR p.customer_id NOT BETWEEN 1 AND 1000000000
        OR currency NOT IN ('USD', 'EUR', 'GBP', 'JPY', 'CHF')
        OR status NOT IN ('settled', 'pending', 'failed', 'refunded')
        OR method NOT IN ('card', 'transfer', 'wallet', 'direct_debit')
        OR country NOT IN ('US', 'DE', 'GB', 'FR', 'JP', 'CH', 'ES', 'IT', 'NL', 'SE')
        OR email !~ '^[a-z0-9._]+@[a-z0-9.-]+[.][a-z]{2,}$' OR reference !~ '^REF-[0-9]{10}$', false) AS bad
    FROM payments p LEFT JOIN customers c ON c.customer_id = p.customer_id
    LEFT JOIN (SELECT payment_id AS id FROM payments GROUP BY 1 HAVING count(*) > 1) repeated ON id = payment_id"""


def writes(exists):
    """The bare statements for `copy` and `split`. A table that exists is refilled, so that its views survive."""

    def fill(table, query):
        return f"DELETE FROM {table}; INSERT INTO {table} {query}" if exists else f"CREATE TABLE {table} AS {query}"

    good, held = (
        fill("out.good", "SELECT * FROM marked WHERE NOT bad"),
        "CREATE TABLE out.held AS SELECT * FROM marked WHERE bad",
    )
    split = f"CREATE TEMP TABLE marked AS {MARKED}; DROP TABLE IF EXISTS out.held; {held}; {good}; DROP TABLE marked"
    return fill("out.copy", "SELECT * FROM payments"), split


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(case, repeat):
    backend = resolve_backend(case.url)
    options = CheckOptions(on_fail="quarantine", as_of=case.as_of, record=False, tables={"customers": "customers"})

    def bare(sql):
        with backend.writing() as session:
            session.use_utc()
            return session.query(sql).rows

    def check():
        dq.check("payments", CONTRACT, backend=case.url, on_fail="warn", as_of=case.as_of, record=False)

    def ours():
        write = Write(dq.Table("published", case.url, dq.Metadata("out")))
        publish(backend, write, lambda s: s.create_as("SELECT * FROM payments"), contract=CONTRACT, options=options)

    best = {}
    for _ in range(repeat):
        bare("DROP SCHEMA IF EXISTS out CASCADE; CREATE SCHEMA out")
        for exists in (False, True):
            copy, split = (f"BEGIN; {sql}; COMMIT" for sql in writes(exists))
            works = {
                "check": check,
                "copy": lambda sql=copy: bare(sql),
                "split": lambda sql=split: bare(sql),
                "dq": ours,
            }
            for name, work in works.items():
                best[exists, name] = min(seconds(work), best.get((exists, name), float("inf")))
            [(theirs, own)] = bare("SELECT (SELECT count(*) FROM out.good), count(*) FROM out.published")
            assert theirs == own < case.rows, (theirs, own)
    for exists in (False, True):
        took = {name: best[exists, name] for name in ("dq", "check", "split", "copy")}
        ratios = ", ".join(f"{took['dq'] / (took[n] + took['check']):.2f} x ({n} + check)" for n in ("split", "copy"))
        times = ", ".join(f"{name} {value:.2f} s" for name, value in took.items())
        print(f"{case.engine}, {case.rows:,} rows, {'existing' if exists else 'new'} table: {ratios}; {times}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--engine", choices=["postgres", "duckdb"])
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Data(Path(folder, "data")) as data:
        os.environ["AIRFLOW_HOME"] = folder
        for engine in [arguments.engine] if arguments.engine else ["duckdb", "postgres"]:
            measure(data.case(engine, arguments.rows, BAD_RATE), arguments.repeat)


if __name__ == "__main__":
    main()
