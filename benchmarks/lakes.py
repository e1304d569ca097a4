"""Publishing a Parquet file to a lake with quarantine, against the library's own write plus dq's check of that table.

python -m benchmarks.lakes [--rows 10000000] [--engine delta|iceberg] [--mode replace|append] [--repeat 3]

It needs the extras `delta` and `iceberg`. The library's write streams every row to one table, and holds nothing back.
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timezone
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import dq
from benchmarks.harness.data import Data
from dq.backends.resolve import resolve_backend

CONTRACT = Path(__file__).with_name("payments.v1.yaml")
BAD_RATE = 0.001


def make_files(folder, rows):
    with Data(folder) as data:
        case = data.case("pandas", rows, BAD_RATE)
    return Path(case.address), case.newest


def empty_lake(engine, folder):
    folder.mkdir()
    os.environ["PYICEBERG_CATALOG__BENCH__URI"] = f"sqlite:///{folder}/catalog.db"
    os.environ["PYICEBERG_CATALOG__BENCH__WAREHOUSE"] = f"file://{folder}"
    return f"delta://{folder}" if engine == "delta" else "iceberg://bench"


def library_write(url, file):
    source = pq.ParquetFile(file)
    rows = pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches())
    if url.startswith("delta"):
        import_module("deltalake").write_deltalake(f"{url.removeprefix('delta://')}/{file.stem}", rows)
    else:
        catalog = import_module("pyiceberg.catalog").load_catalog("bench")
        catalog.create_namespace_if_not_exists("default")
        catalog.create_table(f"default.{file.stem}", rows.schema).append(rows)


def check(url, as_of):
    return dq.check("payments", CONTRACT, backend=url, on_fail="warn", as_of=as_of, record=False).row_count


def publish(url, file, as_of, mode):
    how = {"if_exists": mode, "write_id": "benchmark", "on_fail": "quarantine", "as_of": as_of, "record": False}
    published = dq.publish(dq.File(file), dq.Table("published", url), CONTRACT, **how)
    assert published.report.rows_held > 0
    return published.rows + published.report.rows_held


def measured(work, url, *arguments):
    """Imports are left out, on both sides."""
    for module in ("dq.service.check", "dq.service.publish", "dq.airflow.publish", "dq.writes.load", "pandas"):
        import_module(module)
    with resolve_backend(url).reading():
        pass
    started, cpu = time.perf_counter(), time.process_time()
    rows = work(url, *arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.perf_counter() - started, time.process_time() - cpu, peak, rows


def apart(work, *arguments):
    """In a process of its own, so that the peak is this work's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def measure(engine, files, as_of, folder, arguments):
    runs = {"write": [], "check": [], **{mode: [] for mode in arguments.mode or ["replace", "append"]}}
    for number in range(arguments.repeat):
        url = empty_lake(engine, folder / f"{engine}-{number}")
        apart(library_write, url, files / "customers.parquet")
        runs["write"].append(apart(measured, library_write, url, files / "payments.parquet"))
        runs["check"].append(apart(measured, check, url, as_of))
        for mode in list(runs)[2:]:
            apart(make_empty_target, url)
            runs[mode].append(apart(measured, publish, url, files / "payments.parquet", as_of, mode))
            assert runs[mode][-1][-1] == runs["check"][-1][-1] == arguments.rows
            apart(drop_published, url)
    best = {name: (min(r[0] for r in rs), min(r[1] for r in rs), max(r[2] for r in rs)) for name, rs in runs.items()}
    for name, (seconds, cpu, peak) in best.items():
        ratios = [best[name][part] / (best["write"][part] + best["check"][part]) for part in (0, 1)]
        against = "" if name in ("write", "check") else "; {:.2f} x (write + check), {:.2f} x in CPU".format(*ratios)
        print(f"{engine}, {arguments.rows:,} rows, {name}: {seconds:.1f} s, {cpu:.1f} s CPU, {peak:.0f} MB{against}")


def make_empty_target(url):
    with resolve_backend(url).writing() as session:
        session.execute("CREATE TABLE published AS FROM payments LIMIT 0")


def drop_published(url):
    with resolve_backend(url).writing() as session:
        for table in session.tables():
            if "published" in table.name:
                session.writer.drop(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--engine", choices=["delta", "iceberg"], action="append")
    parser.add_argument("--mode", choices=["replace", "append"], action="append")
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AIRFLOW_HOME"] = folder
        files, newest = apart(make_files, Path(folder, "data"), arguments.rows)
        for engine in arguments.engine or ["delta", "iceberg"]:
            measure(engine, files, datetime.fromtimestamp(newest, timezone.utc), Path(folder), arguments)


if __name__ == "__main__":
    main()
