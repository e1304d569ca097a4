"""An empty database that a test fills and reads with plain SQL, apart from the code under test."""

import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb

from tests.support.postgres import run_sql

_duckdb_lock = threading.Lock()


@dataclass
class Warehouse:
    engine: str
    url: str

    def run(self, sql):
        if self.engine == "postgres":
            return run_sql(self.url, sql)
        with _duckdb_lock, _opened(Path(self.url.removeprefix("duckdb:///"))) as connection:
            return connection.execute(sql).fetchall()


@cache
def _running_duckdb():
    # With no threads of its own, it is safe in a process that forks.
    return duckdb.connect(config={"threads": 1})


@contextmanager
def _opened(path):
    """Attaching a file to a running DuckDB takes a tenth of the time that starting one for it does."""
    running = _running_duckdb()
    try:
        running.execute(f"""ATTACH '{path}' AS "{path.stem}" """)
    except duckdb.Error:
        # This process has the file open already, and only a connection can share it.
        with closing(duckdb.connect(path)) as connection:
            yield connection
        return
    try:
        with closing(running.cursor()) as connection:
            yield connection.execute(f'USE "{path.stem}"')
    finally:
        running.execute(f'DETACH "{path.stem}"')
