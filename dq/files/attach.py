"""A file as a temporary table, for a check."""

from __future__ import annotations

from collections.abc import Mapping

import duckdb

from dq.core.file import File
from dq.files.duckdb_sql import identifier
from dq.files.reader import ReadOptions, open_rows


def attach(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    file: File,
    declared: Mapping[str, str],
    *,
    sets_aside: bool = False,
    where: str | None = None,
) -> list[str]:
    """Make the file's rows the temporary table or view `name`, and return notes on what was passed over.

    The other arguments are those of `ReadOptions`.
    """
    with open_rows(file, ReadOptions(declared, sets_aside=sets_aside, where=where)) as rows:
        # A check reads the rows several times, and only Parquet is as fast to read as a table.
        kind = "VIEW" if rows.is_local_parquet else "TABLE"
        rows.feed(lambda query: connection.execute(f"CREATE OR REPLACE TEMP {kind} {identifier(name)} AS {query}"))
    return rows.notes
