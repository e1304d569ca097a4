"""Loading rows into PostgreSQL and reading them out, both with COPY."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
import pyarrow.csv
from sqlglot import exp

from dq.backends.base.loader import Loader
from dq.backends.base.writer import ColumnSpec
from dq.backends.duckdb.dialect import DuckDBDialect
from dq.core.errors import BackendError, UsageError
from dq.core.names import TableName
from dq.files import duckdb_sql
from dq.sql import build
from dq.sql.columns import NESTED, Column, Kind, Relation

if TYPE_CHECKING:
    from dq.backends.postgres.session import PostgresSession

_MAX_NAME_BYTES = 63
_ROWS_AT_ONCE = 20_000
_AS_COPY_WRITES = r"""auto_detect = false, header = true, delim = ',', quote = '"', escape = '"', new_line = '\n',
    nullstr = '\N', allow_quoted_nulls = false, hive_partitioning = false,
    max_line_size = 32000000, buffer_size = 64000000"""
_READ_AS: dict[Kind, str] = {
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "json": "JSON",
}


class PostgresLoader(Loader):
    session: PostgresSession

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        into = self.session.dialect.render(self._with_columns(table, columns))
        values = ", ".join(f"{self.sent(column)} AS c{number}" for number, column in enumerate(columns))
        with ThreadPoolExecutor(1) as thread:
            text = _PrefetchedCsv(duckdb_sql.batches(source, f"SELECT {values} FROM ({query})", _ROWS_AT_ONCE), thread)
            try:
                return self._copy(f"COPY {into} FROM STDIN (FORMAT csv, ENCODING 'UTF8')", text)
            except BackendError as error:
                if text.failure:
                    raise text.failure from None
                if "0x00" in str(error):
                    raise BackendError(
                        "PostgreSQL cannot store the NUL character that a value has. Remove it."
                    ) from None
                raise
            finally:
                source.interrupt()

    def sent(self, column: Column) -> str:
        name = duckdb_sql.identifier(column.name)
        if _element(column):
            quoted = r"""'"' || regexp_replace(CAST(item AS VARCHAR), '["\\]', '\\\0', 'g') || '"'"""
            return f"'{{' || array_to_string([coalesce({quoted}, 'NULL') FOR item IN {name}], ',') || '}}'"
        if column.kind == "binary":
            return f"'\\x' || hex({name})"
        if column.kind == "text":
            return name
        return super().sent(column) if column.kind in NESTED else f"CAST({name} AS VARCHAR)"

    def type_of(self, column: Column) -> exp.DataType:
        if element := _element(column):
            return exp.DataType(this=exp.DType.ARRAY, expressions=[self.type_of(element)], nested=True)
        if column.kind in NESTED or column.type == "UUID":
            return exp.DataType.build("JSONB" if column.kind in NESTED else "UUID", dialect="postgres")
        return super().type_of(column)

    @contextmanager
    def reading(self, table: Relation) -> Iterator[pa.RecordBatchReader]:
        """COPY into a scratch file, which DuckDB reads back in batches."""
        if not self.session.timeout_s:
            self.session.execute("SET LOCAL statement_timeout = 0")
        source = self.session.dialect.render(build.table(table.name))
        sent, received = zip(*(self._export_and_parse(column, source) for column in table.columns), strict=True)
        with duckdb_sql.workspace() as (connection, folder):
            with (path := folder / "rows").open("wb") as stream:
                options = r"FORMAT csv, HEADER, ENCODING 'UTF8', NULL '\N'"
                # The extra column keeps a row from ever looking like a blank line.
                self._copy(f"COPY (SELECT {', '.join(sent)}, 0 FROM {source}) TO STDOUT ({options})", stream)
            as_text = ", ".join(f"c{number}: 'VARCHAR'" for number in range(len(sent) + 1))
            reader = f"read_csv({duckdb_sql.exact_paths([path])}, columns = {{{as_text}}}, {_AS_COPY_WRITES})"
            values = (
                f"{value.replace('@', f'c{number}')} AS {duckdb_sql.identifier(column.name)}"
                for number, (value, column) in enumerate(zip(received, table.columns, strict=True))
            )
            yield duckdb_sql.batches(connection, f"SELECT {', '.join(values)} FROM {reader}")

    def _export_and_parse(self, column: Column, table: str) -> tuple[str, str]:
        """Two expressions: PostgreSQL's that exports the column as text, and DuckDB's that parses that text (`@`)."""
        name = self.session.dialect.render(column.sql)
        if column.kind == "array":
            element = self.session.dialect.column(column.name, column.type.removesuffix("[]"))
            [(depth,)] = self.session.query(f"SELECT max(array_ndims({name})) FROM {table}").rows
            lists = _READ_AS.get(element.kind, "VARCHAR") + "[]" * (depth or 1)
            return f"to_json({name})", f"CAST(CAST(@ AS JSON) AS {lists})"
        if column.kind == "binary":
            return f"encode({name}, 'hex')", "unhex(@)"
        if column.kind == "decimal":
            return f"{name}::numeric", f"CAST(@ AS {self._decimal_type(f'{name}::numeric', table)})"
        is_time = re.fullmatch(r"time(\(\d\))? without time zone", column.type)
        return name, f"CAST(@ AS {'TIME' if is_time else _READ_AS.get(column.kind, 'VARCHAR')})"

    def _decimal_type(self, value: str, table: str) -> str:
        """The DuckDB type for a numeric column. The column may declare no scale, so its values are measured."""
        [(scale, digits, special)] = self.session.query(
            f"SELECT coalesce(max(scale({value})), 0), coalesce(length(trunc(max(abs({value})))::text), 0), "
            f"bool_or({value} IS NOT NULL AND scale({value}) IS NULL) FROM {table}"
        ).rows
        return "DOUBLE" if special else f"DECIMAL(38, {scale})" if scale + digits <= 38 else "VARCHAR"

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        if long := next((column.name for column in columns if len(column.name.encode()) > _MAX_NAME_BYTES), None):
            raise UsageError(
                f"PostgreSQL would truncate the column name {long!r} to {_MAX_NAME_BYTES} bytes. Shorten it."
            )
        with self.session.writer.creating(table):
            super()._create(table, columns, given)

    def _copy(self, statement: str, stream: Any) -> int:
        def copy() -> int:
            self.session.statement = statement
            with closing(self.session.connection.cursor()) as cursor:
                cursor.copy_expert(statement, stream)
                return int(cursor.rowcount)

        return self.session.watched(copy)


def _element(column: Column) -> Column | None:
    """The element type of a list of scalars. None for anything else; other lists are stored as JSON."""
    element = DuckDBDialect().column(column.name, column.type.removesuffix("[]"))
    return element if column.kind == "array" and element.kind not in NESTED | {"binary"} else None


class _PrefetchedCsv:
    """A file-like object for COPY. It prepares the next part of the CSV while the server reads the current one."""

    def __init__(self, rows: pa.RecordBatchReader, thread: ThreadPoolExecutor) -> None:
        self._rows, self._thread = iter(rows), thread
        self._next = thread.submit(self._part)
        self.failure: Exception | None = None
        """The real error, which the driver would report only as a failed COPY."""

    def read(self, _size: int) -> bytes:
        try:
            part = self._next.result()
        except Exception as error:
            self.failure = error
            raise
        self._next = self._thread.submit(self._part)
        return part

    def _part(self) -> bytes:
        batch = next((batch for batch in self._rows if batch.num_rows), None)
        if batch is None:
            return b""
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, sink, pyarrow.csv.WriteOptions(include_header=False))
        return bytes(sink.getvalue().to_pybytes())
