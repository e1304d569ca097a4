"""Loading a CSV file under quarantine: with one bad row in a thousand, against the same file with none.

python -m benchmarks.messy_file [--megabytes 2048] [--engine postgres|duckdb]
"""

import argparse
import tempfile
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import dq
from benchmarks.load import apart, make_file
from tests.support.postgres import PostgresServer

GOAL_RATIO, GOAL_MEGABYTES = 1.5, 1024
CONTRACT = """
id: payments
version: 1
dataset: payments
schema:
  - name: payments
    properties:
      - {name: payment_id, logicalType: string, required: true}
      - {name: customer_id, logicalType: integer, required: true}
      - {name: amount, logicalType: number, required: true}
      - {name: currency, logicalType: string}
      - {name: disputed, logicalType: boolean}
      - {name: created_at, logicalType: timestamp, required: true}
quality:
  - {rule: valueRange, property: amount, params: {mustBeGreaterOrEqualTo: 0}}
  - {rule: acceptedValues, property: currency, params: {allowedValues: [EUR, GBP, USD]}}
"""
FAULTS = ((2, b"12..5"), (9, b"2024-02-30 00:00:00\n"), (4, b"one,too many"), (4, b'"never closed'), (4, b"caf\xe9"))


def spoil(clean, messy):
    """Returns how many rows it made bad."""
    faults, bad = cycle(FAULTS), 0
    with clean.open("rb") as source, messy.open("wb") as target:
        for number, line in enumerate(source):
            if number % 1000 == 999:
                fields, (position, text) = line.split(b","), next(faults)
                fields[position], bad = text, bad + 1
                target.write(b",".join(fields))
            else:
                target.write(line)
    return bad


def load(path, contract, url):
    table = dq.Table(path.stem, url)
    published = dq.publish(dq.File(path), table, contract, on_fail="quarantine", record=False)
    return published.rows, published.report.rows_held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2048)
    parser.add_argument("--engine", choices=["postgres", "duckdb"], action="append")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clean, messy, contract = (Path(folder, name) for name in ("clean.csv", "messy.csv", "payments.yaml"))
        contract.write_text(CONTRACT)
        apart(make_file, clean, arguments.megabytes)
        bad = spoil(clean, messy)
        print(f"{clean.stat().st_size / 2**20:.0f} MB of CSV; {bad:,} rows of the messy one are bad")
        for engine in arguments.engine or ["postgres", "duckdb"]:
            with ExitStack() as stack:
                urls = [f"duckdb:///{folder}/{name}.duckdb" for name in ("clean", "messy")]
                if engine == "postgres":
                    urls = [stack.enter_context(PostgresServer(settings=())).dsn()] * 2
                first, second = apart(load, clean, contract, urls[0]), apart(load, messy, contract, urls[1])
            assert second[0] == (first[0][0] - bad, bad), "The good and the held rows do not add up to the file's."
            for name, (_, seconds, cpu, peak) in (("clean", first), ("messy", second)):
                print(f"{engine:9}{name}: {seconds:6.1f} s, {cpu:6.1f} s of the client's CPU, {peak:5.0f} MB at most")
            print(
                f"{engine:9}messy takes {second[1] / first[1]:.2f} times as long and {second[2] / first[2]:.2f} times "
                f"the CPU; the goal is {GOAL_RATIO} times, in under {GOAL_MEGABYTES} MB"
            )


if __name__ == "__main__":
    main()
