"""Reading a file or a table into a frame, and exporting one to a file."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from dq.backends.base.loader import Loader
from dq.backends.lookup import backend_of, located, require_table
from dq.core.errors import FileError, UsageError
from dq.core.file import File
from dq.core.frames import to_arrow
from dq.core.table import Table
from dq.files import storage, writer
from dq.files.exact_sql import exact_batches
from dq.files.reader import ReadOptions, open_rows
from dq.sql.columns import Relation

log = logging.getLogger(__name__)


def file_rows(file: File, how: ReadOptions | None = None, *, fallback: bool = False) -> pa.Table:
    how = how or ReadOptions()
    try:
        with open_rows(file, how) as rows:
            return rows.feed(lambda query: exact_batches(rows.connection, query).read_all())
    except FileError as error:
        if not fallback or how.through_pandas:
            raise
        log.warning("The native read failed, so pandas is tried. %s", error)
        return file_rows(file, replace(how, through_pandas=True))


def table_rows(table: Table) -> tuple[pa.Table, Table]:
    """The rows, and the table with the place where it was found."""
    with _opened(table) as (loader, relation), loader.reading(relation) as rows:
        return loader.session.watched(rows.read_all), located(table, loader.session, relation.name)


def export(data: Any, file: File, *, overwrite: bool) -> tuple[int, Table | None]:
    """Write a table or a frame to a file. Returns the number of rows, and where a table was found."""
    if not overwrite and storage.exists(file):
        raise UsageError(f"{file.label} exists already. To write over it, pass if_exists='replace'.")
    if not isinstance(data, Table):
        return writer.write(to_arrow(data, exact=True).to_reader(), file), None
    with _opened(data) as (loader, relation), loader.reading(relation) as rows:
        return writer.write(rows, file), located(data, loader.session, relation.name)


@contextmanager
def _opened(table: Table) -> Iterator[tuple[Loader, Relation]]:
    with backend_of(table).reading() as session:
        session.timeout_s = 0  # That limit is for checks.
        yield session.loader, require_table(session, table)
