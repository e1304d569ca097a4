"""Moving rows into a new table and out of a table, in a way that any warehouse can.

Rows on their way in are a DuckDB query, whether they come from files or a frame. A warehouse with a bulk path of
its own overrides `fill`, and `type_of` where sqlglot's choice of a type would lose something.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from dq.backends.base.writer import ColumnSpec
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.core.errors import BackendError
from dq.core.frames import to_arrow
from dq.core.names import TableName, matching
from dq.files import sql as duck
from dq.sql import build
from dq.sql.columns import MOMENTS, NESTED, NUMBERS, Column, Kind, Relation

if TYPE_CHECKING:
    from dq.backends.base.session import Session
    from dq.core.file import File
    from dq.files.reader import FileRows, ReadOptions

FRAME = "dq_incoming_frame"

_PORTABLE_TYPES: dict[Kind, str] = {
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "interval": "INTERVAL",
    "binary": "BLOB",
}
_WIDER_THAN_BIGINT = ("UBIGINT", "HUGEINT", "UHUGEINT")
_ARROW_TYPES: dict[Kind, pa.DataType] = {
    "integer": pa.int64(),
    "float": pa.float64(),
    "decimal": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}


class Loader:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.capabilities = session.capabilities
        self.create_words = "CREATE TABLE"

    def load_in_place(self, table: TableName, file: File, how: ReadOptions, given: Sequence[ColumnSpec]) -> int | None:
        """For a warehouse that can read object storage itself. None has the files fetched, for `load_file`."""
        return None

    def load_file(
        self, table: TableName, rows: FileRows, given: Sequence[ColumnSpec] = (), *, native: bool = True
    ) -> int:
        """Create the table from files, and return how many rows it got. Unless `native`, no bulk path is used."""
        return rows.feed(lambda query: self._load(table, rows.connection, query, given, native))

    def load_frame(self, table: TableName, frame: Any, given: Sequence[ColumnSpec] = ()) -> int:
        with self._scratch() as connection:
            connection.register(FRAME, to_arrow(frame))
            try:
                return self._load(table, connection, f"SELECT * FROM {FRAME}", given, native=True)
            except (duckdb.Error, OSError) as error:
                raise BackendError(f"The frame cannot be loaded: {duck.reason(error)}.") from None
            finally:
                connection.unregister(FRAME)

    def create(self, table: TableName, given: Sequence[ColumnSpec]) -> None:
        self._create(table, [], given)

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        """Put the rows of a DuckDB query into a table that has its columns."""
        return self.insert(table, source, query, columns)

    def insert(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        limits = self.capabilities
        max_rows = max(1, min(limits.max_insert_rows, limits.max_insert_parameters // len(columns)))
        into = self.escaped(self.session.dialect.render(self._with_columns(table, columns)))
        count = 0
        for rows in self.portions(source, query, map(self.sent, columns), max_rows):
            marks = (self.placeholder(number) for number in range(len(rows) * len(columns)))
            lists = ", ".join(f"({', '.join(self.received(next(marks), c) for c in columns)})" for _ in rows)
            values = [value for row in rows for value in row]
            self.session.execute(f"INSERT INTO {into} VALUES {lists}", self.parameters(values))
            count += len(rows)
        return count

    def portions(
        self, source: duckdb.DuckDBPyConnection, query: str, values: Iterable[str], max_rows: int
    ) -> Iterator[list[tuple[Any, ...]]]:
        """These values of the query's rows, in parts that each fit one statement."""
        portion: list[tuple[Any, ...]] = []
        size = 0
        for batch in duck.batches(source, f"SELECT {', '.join(values)} FROM ({query})", max_rows):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                needed = sum(len(str(value or "")) + 4 for value in row)
                if portion and (size + needed > self.capabilities.max_insert_characters or len(portion) == max_rows):
                    yield portion
                    portion, size = [], 0
                portion.append(row)
                size += needed
        if portion:
            yield portion

    def sent(self, column: Column) -> str:
        """DuckDB's SQL for the column as it is handed to the driver."""
        name = duck.identifier(column.name)
        if column.kind in NESTED:
            return f"CAST(to_json({name}) AS VARCHAR)"
        return f"CAST({name} AS VARCHAR)" if column.kind in ("other", "null", "interval") else name

    def received(self, placeholder: str, column: Column) -> str:
        """The warehouse's SQL for a value that `sent` gave."""
        return placeholder

    def type_of(self, column: Column) -> exp.DataType:
        """The warehouse's type for a column that DuckDB describes."""
        if column.kind == "integer":
            name = "DECIMAL(38, 0)" if column.type in _WIDER_THAN_BIGINT else "BIGINT"
        elif column.kind in NESTED:
            name = "JSON"
        else:
            name = column.type if column.kind == "decimal" else _PORTABLE_TYPES.get(column.kind, "TEXT")
        return exp.DataType.build(name, dialect="duckdb")

    def given_type(self, spelling: str) -> str:
        """The warehouse's type for one in `Table.columns`, which comes as PostgreSQL spells it."""
        return spelling

    def placeholder(self, number: int) -> str:
        return {"format": "%s", "qmark": "?", "named": f":p{number}"}[self.capabilities.paramstyle]

    def parameters(self, values: Sequence[Any]) -> Any:
        """The values of the placeholders numbered from 0, as the driver takes them."""
        return (
            {f"p{n}": value for n, value in enumerate(values)}
            if self.capabilities.paramstyle == "named"
            else tuple(values)
        )

    def escaped(self, sql: str) -> str:
        """Text for a statement that has parameters."""
        return sql.replace("%", "%%") if self.capabilities.paramstyle == "format" else sql

    @contextmanager
    def reading(self, table: Relation) -> Iterator[pa.RecordBatchReader]:
        """The table's rows. Here they are all fetched at once; a warehouse that can stream them does."""
        rows = self.session.query(build.select([c.sql for c in table.columns], build.table(table.name))).rows
        arrays = [_array(column, [row[number] for row in rows]) for number, column in enumerate(table.columns)]
        yield pa.table(arrays, names=[column.name for column in table.columns]).to_reader()

    @contextmanager
    def _scratch(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with duck.workspace() as (connection, _):
            yield connection

    def _load(
        self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, given: Sequence[ColumnSpec], native: bool
    ) -> int:
        described = source.execute(f"DESCRIBE {query}").fetchall()
        columns = [DuckDBDialect().column(name, type) for name, type, *_ in described]
        by_name = {spec.name: spec for spec in given}
        specs = {c.name: by_name[found[0]] for c in columns if len(found := matching(c.name, by_name)) == 1}
        stored = self.session.dialect.stored_name
        names = [specs[c.name].name if c.name in specs else stored(c.name) for c in columns]
        if specs or names != [column.name for column in columns]:
            values = (self._unchanged(column, specs.get(column.name)) for column in columns)
            named = (f"{value} AS {duck.identifier(name)}" for value, name in zip(values, names, strict=True))
            query = f"SELECT {', '.join(named)} FROM ({query})"
            columns = [replace(column, name=name) for column, name in zip(columns, names, strict=True)]
        wanted = [spec for spec in given if not spec.optional or spec in specs.values()]
        self.session.writer.drop(table)
        self._create(table, columns, wanted)
        return (self.fill if native else self.insert)(table, source, query, columns)

    def _unchanged(self, column: Column, spec: ColumnSpec | None) -> str:
        """The column's value. Warehouses round and truncate one to fit a given type, so that is stopped here."""
        value = duck.identifier(column.name)
        if (
            spec is None
            or (target := self.session.dialect.column(spec.name, spec.type)).kind == column.kind != "decimal"
        ):
            return value
        if target.kind == "integer" and column.kind in NUMBERS | {"text"}:
            narrow = "HUGEINT"
        elif target.kind == "decimal" and target.scale is not None and column.kind in NUMBERS:
            narrow = f"DECIMAL(38, {target.scale})"
        elif target.kind == "date" and column.kind in MOMENTS:
            narrow = "DATE"
        else:
            return value
        narrowed = f"TRY_CAST({value} AS {narrow})"
        # By way of text, since DuckDB's own cast from a decimal to a float may miss the nearest one.
        restored = f"TRY_CAST(CAST({narrowed} AS VARCHAR) AS {column.type})"
        complaint = duck.literal(
            f" in the column {spec.name} would be changed by its type {spec.type}. Give that column a wider type"
        )
        stop = f"error('The value ' || CAST({value} AS VARCHAR) || {complaint})"
        return f"CASE WHEN {restored} IS NOT DISTINCT FROM {value} THEN {narrowed} ELSE {stop} END"

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        render = self.session.dialect.render
        specs = {spec.name: spec for spec in given}
        specs |= {c.name: ColumnSpec(c.name, render(self.type_of(c))) for c in columns if c.name not in specs}
        parts = [
            f"{render(build.identifier(spec.name))} {spec.type}{' NOT NULL' * spec.not_null}{' UNIQUE' * spec.unique}"
            for spec in specs.values()
        ]
        if key := [render(build.identifier(spec.name)) for spec in given if spec.primary_key]:
            parts.append(f"PRIMARY KEY ({', '.join(key)})")
        self.session.execute(f"{self.create_words} {render(build.table(table))} ({', '.join(parts)})")

    @staticmethod
    def _with_columns(table: TableName, columns: Sequence[Column]) -> exp.Schema:
        return exp.Schema(this=build.table(table), expressions=[build.identifier(c.name) for c in columns])


def _array(column: Column, values: list[Any]) -> pa.Array:
    if all(value is None for value in values):
        return pa.array(values, _ARROW_TYPES.get(column.kind, pa.string()))
    if column.kind in ("other", "json", "object"):
        values = [
            json.dumps(v, default=str) if isinstance(v, dict | list) else v if v is None else str(v) for v in values
        ]
    return pa.array(values)
