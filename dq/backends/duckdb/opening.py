"""Opening a DuckDB file. It admits one writing process, so each session opens it briefly and others wait their turn."""

from __future__ import annotations

import logging
import random
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb

from dq.backends.base.session import first_line
from dq.core import options, settings
from dq.core.errors import BackendError, ConnectionLost

MEMORY = ":memory:"

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 0.5


def open_database(path: str | None, *, writes: bool) -> duckdb.DuckDBPyConnection:
    """None is a scratch database that ends with the connection; `MEMORY` one that lasts as long as the process."""
    if path is None:
        return _scratch()
    if path == MEMORY:
        return _process_database().cursor()
    if writes:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    elif not Path(path).exists():
        raise BackendError(f"The DuckDB file {path} does not exist. Write a table to it first, or mend the path.")
    return _in_turn(path, writes)


def _in_turn(path: str, writes: bool) -> duckdb.DuckDBPyConnection:
    patience = settings.get(options.DUCKDB_LOCK_WAIT_S)
    deadline, pause, told = time.monotonic() + patience, 0.01, False
    while True:
        try:
            return _connect(path, writes)
        except duckdb.Error as error:
            cause = first_line(error)
            if not (isinstance(error, duckdb.ConnectionException) or "lock" in cause or "handle conflict" in cause):
                raise BackendError(f"The DuckDB file {path} cannot be opened: {cause}") from None
            if time.monotonic() >= deadline:
                raise ConnectionLost(
                    f"The DuckDB file {path} was still in use after {patience:g} s (duckdb_lock_wait_s). "
                    f"Close the program that holds it. {cause}"
                ) from None
        if pause == _LONGEST_PAUSE_S and not told:
            log.info("Waiting for %s, which another process is using.", path)
            told = True
        time.sleep(random.uniform(0, pause))
        pause = min(2 * pause, _LONGEST_PAUSE_S)


def _connect(path: str, writes: bool) -> duckdb.DuckDBPyConnection:
    """Where this process has the file open already, DuckDB shares it only on the same terms, so each is tried."""
    terms: list[dict[str, Any]] = [] if writes else [{"read_only": True}]
    # SQLAlchemy's dialect, which the Astro SDK uses, differs from the default in this alone.
    if engine := sys.modules.get("duckdb_engine"):
        agent = f"duckdb_engine/{engine.__version__}(sqlalchemy/{version('sqlalchemy')})"
        terms.append({"config": {"custom_user_agent": agent}})
    for arguments in terms:
        with suppress(duckdb.ConnectionException):
            return duckdb.connect(path, **arguments)
    return duckdb.connect(path)


def _scratch() -> duckdb.DuckDBPyConnection:
    # DuckDB makes this folder only when it spills, and removes it again.
    spill = Path(tempfile.gettempdir(), f"dq-{uuid.uuid4().hex}")
    return duckdb.connect(MEMORY, config={"temp_directory": str(spill), "autoinstall_known_extensions": False})


_process_database = cache(_scratch)
