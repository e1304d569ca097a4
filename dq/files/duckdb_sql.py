"""A temporary DuckDB for reading and writing files, and quoting for the statements that it runs."""

from __future__ import annotations

import glob
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from sqlglot import exp

# By default DuckDB takes most of the machine's memory for a large file, and is no faster for it.
MEMORY_LIMIT = "512MB"
MAX_THREADS = 4


@contextmanager
def workspace() -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """An empty database and a folder for scratch files. Both are removed afterwards."""
    with TemporaryDirectory(prefix="dq-files-") as folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(Path(folder, "spill")),
        }
        with closing(duckdb.connect(config=config)) as connection:
            [(threads,)] = connection.execute("SELECT current_setting('threads')").fetchall()
            connection.execute(f"SET threads = {min(threads, MAX_THREADS)}")
            connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection, Path(folder)


def batches(connection: duckdb.DuckDBPyConnection, query: str, rows: int = 50_000) -> pa.RecordBatchReader:
    result = connection.sql(query)
    # The method got a new name in DuckDB 1.5.
    reader = getattr(result, "to_arrow_reader", None) or getattr(result, "fetch_arrow_reader")  # noqa: B009
    return reader(rows)


def scratch_parquet(path: Path, schema: pa.Schema, rows: Iterable[Sequence[object]]) -> int:
    """Stream rows into a file that any DuckDB connection can read. Returns how many they were."""
    remaining, count = iter(rows), 0
    with pq.ParquetWriter(path, schema) as writer:
        while batch := list(islice(remaining, 20_000)):
            writer.write_table(pa.table(list(map(list, zip(*batch, strict=True))), schema=schema))
            count += len(batch)
    return count


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def literal(text: str) -> str:
    return exp.Literal.string(text).sql("duckdb")


def literals(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def exact_paths(paths: Iterable[Path]) -> str:
    """A list of paths for a DuckDB reader, escaped so that `[` or `*` in a name is not read as a glob."""
    return literals(glob.escape(str(path)) for path in paths)


def reason(error: Exception) -> str:
    """DuckDB's error message, without its advice about options that dq's users cannot set."""
    return str(error).partition("\n")[0].partition(" Try ")[0].rpartition("Error: ")[2].rstrip(". ")
