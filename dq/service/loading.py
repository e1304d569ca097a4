"""Filling tables from files and frames, and reading them out again. These work without Airflow."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import duckdb
import pyarrow as pa

from dq.backends.base.loader import Loader
from dq.backends.base.session import Session
from dq.backends.base.writer import ColumnSpec
from dq.backends.resolve import resolve_backend
from dq.core.errors import BackendError, ConnectionLost, FileError, UsageError
from dq.core.file import File
from dq.core.frames import to_arrow
from dq.core.table import Table
from dq.files import storage, writer
from dq.files.reader import ReadOptions, open_rows
from dq.files.sql import batches, reason
from dq.service.publish import Fill, Stage
from dq.service.tables import located, require_table
from dq.service.targets import contract_for, declared_types
from dq.sql.columns import Kind, Relation

log = logging.getLogger(__name__)

_LOGICAL_TYPES: dict[Kind, str] = {
    "text": "string",
    "other": "string",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "timestamp",
    "timestamptz": "timestamp",
    "time": "time",
}


def declared_by(contract: Any, table_name: str) -> dict[str, str]:
    """The logical types that a contract gives the columns of the table that it is about."""
    from dq.checks.request import dataset_for

    loaded = contract_for(None, contract)
    return declared_types(loaded, dataset_for(loaded, table_name).table)


def from_file(file: File, target: Table, how: ReadOptions, *, appending: bool = False, fallback: bool = False) -> Fill:
    """With `fallback`, files that the native load fails on are tried again through pandas and plain INSERTs."""

    def load(stage: Stage, through_pandas: bool) -> None:
        loader, given = stage.loader, _given_columns(stage, target, appending)
        kinds = {spec.name: stage.session.dialect.column(spec.name, spec.type).kind for spec in given}
        declared = {name: _LOGICAL_TYPES.get(kind, "") for name, kind in kinds.items()}
        declared |= {name: type for name, type in how.declared.items() if type or name not in declared}
        reading = replace(how, declared=declared, through_pandas=through_pandas)
        if through_pandas or loader.load_in_place(stage.name, file, reading, given) is None:
            with open_rows(file, reading) as rows:
                try:
                    loader.load_file(stage.name, rows, given, native=not through_pandas)
                except (duckdb.Error, OSError, pa.ArrowException) as error:
                    raise FileError(f"{file.label} cannot be loaded: {reason(error)}.") from None

    def fill(stage: Stage) -> None:
        try:
            load(stage, how.through_pandas)
        except (FileError, BackendError) as error:
            if not fallback or how.through_pandas or isinstance(error, ConnectionLost):
                raise
            log.warning("The native load failed, so pandas is tried. %s", error)
            load(stage, True)

    return fill


def from_frame(frame: Any, target: Table, *, appending: bool = False) -> Fill:
    def fill(stage: Stage) -> None:
        stage.loader.load_frame(stage.name, frame, _given_columns(stage, target, appending))

    return fill


def file_rows(file: File, how: ReadOptions | None = None, *, fallback: bool = False) -> pa.Table:
    how = how or ReadOptions()
    try:
        with open_rows(file, how) as rows:
            return rows.feed(lambda query: batches(rows.connection, query).read_all())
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
        return writer.write(to_arrow(data).to_reader(), file), None
    with _opened(data) as (loader, relation), loader.reading(relation) as rows:
        return writer.write(rows, file), located(data, loader.session, relation.name)


@contextmanager
def _opened(table: Table) -> Iterator[tuple[Loader, Relation]]:
    with resolve_backend(table.conn_id).reading() as session:
        session.timeout_s = 0  # That limit is for checks.
        yield session.loader, require_table(session, table)


def _given_columns(stage: Stage, target: Table, appending: bool) -> Sequence[ColumnSpec]:
    if appending and stage.target:
        return [ColumnSpec(column.name, column.type, optional=True) for column in stage.target.columns]
    specs = [_spec(stage.session, column) for column in target.columns]
    if not stage.audited:
        return specs
    stage.constraints = [spec for spec in specs if spec.is_constrained]
    return [ColumnSpec(spec.name, spec.type) for spec in specs]


def _spec(session: Session, column: Any) -> ColumnSpec:
    """From one of the SQLAlchemy Columns in `Table.columns`."""
    from sqlalchemy.dialects import postgresql
    from sqlalchemy.exc import SQLAlchemyError

    try:
        spelling = str(column.type.compile(dialect=postgresql.dialect()))  # type: ignore[no-untyped-call]
    except (AttributeError, SQLAlchemyError):
        raise UsageError(f"Table.columns takes SQLAlchemy Columns with a type, not {column!r}.") from None
    name, type = session.dialect.stored_name(column.name), session.loader.given_type(spelling)
    return ColumnSpec(name, type, not column.nullable, bool(column.unique), column.primary_key)
