"""Loading rows into PostgreSQL and reading them out, both with COPY."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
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
from dq.files import duckdb_sql, exact_sql
from dq.sql import build
from dq.sql.columns import MOMENTS, NESTED, Column, Kind, Relation

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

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
    "interval": "INTERVAL",
}
_FOR_EXPORT = "SET LOCAL bytea_output = hex; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3"
_EXACT_FLOAT_DIGITS = 15


class PostgresLoader(Loader):
    session: PostgresSession
    stores_nul = False

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        into = self.session.dialect.render(self._with_columns(table, columns))
        values = ", ".join(f"{self.sent(column)} AS c{number}" for number, column in enumerate(columns))
        with ThreadPoolExecutor(1) as thread:
            text = _PrefetchedCsv(duckdb_sql.batches(source, f"SELECT {values} FROM ({query})", _ROWS_AT_ONCE), thread)
            try:
                return self._copy(f"COPY {into} FROM STDIN (FORMAT csv, ENCODING 'UTF8')", text)
            except BackendError:
                if text.failure:
                    raise text.failure from None
                raise
            finally:
                source.interrupt()

    def storable(self, column: Column, type: DuckDBPyType) -> tuple[str, Column]:
        value, stored = super().storable(column, type)
        if stored.kind == "json":
            # Only an odd number of backslashes makes an escape.
            has_nul = rf"regexp_matches({value}, '(^|[^\\])(\\\\)*\\u0000')"
        elif (element := _element(stored)) and element.kind == "text":
            has_nul = f"contains(array_to_string({value}, ''), chr(0))"
        elif stored.kind == "text":
            has_nul = f"contains({value}, chr(0))"
        else:
            return value, stored
        problem = "has the NUL character, which PostgreSQL cannot store. Remove it"
        return exact_sql.unless(has_nul, value, column.name, problem), stored

    def stores_as_json(self, column: Column) -> bool:
        return column.kind in NESTED and not _element(column)

    def sent(self, column: Column) -> str:
        name = duckdb_sql.identifier(column.name)
        if element := _element(column):
            quoted = rf"""'"' || regexp_replace({_as_text("item", element)}, '["\\]', '\\\0', 'g') || '"'"""
            return f"'{{' || array_to_string([coalesce({quoted}, 'NULL') FOR item IN {name}], ',') || '}}'"
        return _as_text(name, column)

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
        self.session.execute(_FOR_EXPORT)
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
                f"{parse(f'c{number}')} AS {duckdb_sql.identifier(column.name)}"
                for number, (parse, column) in enumerate(zip(received, table.columns, strict=True))
            )
            yield exact_sql.exact_batches(connection, f"SELECT {', '.join(values)} FROM {reader}")

    def _export_and_parse(self, column: Column, table: str) -> tuple[str, Callable[[str], str]]:
        """PostgreSQL's expression that exports the column as text, and what gives DuckDB's that parses that text."""
        name = self.session.dialect.render(column.sql)
        if column.kind != "array":
            value = f"{name}::numeric" if column.kind == "decimal" else name
            return value, partial(_parsed, column, self._read_as(column, value, table))
        [(least, depth)] = self.session.query(
            f"SELECT min(array_ndims({name})), coalesce(max(array_ndims({name})), 1) FROM {table}"
        ).rows
        if least not in (None, depth):
            return f"to_json({name})", partial(_parsed, column, "JSON")
        element = self.session.dialect.column(column.name, column.type.removesuffix("[]"))
        items = f"{name}::numeric[]" if element.kind == "decimal" else name
        type = self._read_as(element, "item", f"(SELECT unnest({items}) AS item FROM {table}) AS items")

        def parse(text: str) -> str:
            value = _parsed(element, type, "item_0")
            for level in range(depth):
                lists = (
                    f"item_{level + 1}" if level + 1 < depth else f"CAST(CAST({text} AS JSON) AS VARCHAR{'[]' * depth})"
                )
                value = f"list_transform({lists}, lambda item_{level}: {value})"
            return value

        return f"to_json({items}::text[])", parse

    def _read_as(self, column: Column, value: str, table: str) -> str:
        """DuckDB's type for the values. A numeric column may declare no scale, so its values are measured."""
        if re.fullmatch(r"time(\(\d\))? without time zone", column.type):
            return "TIME"
        if column.kind != "decimal":
            return _READ_AS.get(column.kind, "VARCHAR")
        [(scale, digits, special)] = self.session.query(
            f"SELECT coalesce(max(scale({value})), 0), "
            f"coalesce(length(trunc(max(abs({value})) FILTER (WHERE scale({value}) IS NOT NULL))::text), 0), "
            f"bool_or({value} IS NOT NULL AND scale({value}) IS NULL) FROM {table}"
        ).rows
        if special:
            return "DOUBLE" if scale + digits <= _EXACT_FLOAT_DIGITS else "VARCHAR"
        return f"DECIMAL(38, {scale})" if scale + digits <= 38 else "VARCHAR"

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
    return element if column.kind == "array" and element.kind not in NESTED else None


def _as_text(value: str, column: Column) -> str:
    """DuckDB's expression for a value as the text that PostgreSQL reads."""
    return f"'\\x' || hex({value})" if column.kind == "binary" else f"CAST({value} AS VARCHAR)"


def _parsed(column: Column, type: str, text: str) -> str:
    """DuckDB's expression for a value from the text that PostgreSQL writes."""
    if column.kind == "binary":
        return f"unhex({text}[3:])"
    if type == "VARCHAR":
        return text
    if column.kind in MOMENTS:
        before_christ = rf"regexp_replace({text}, '^(\S+)(.*) BC$', '\1 (BC)\2')"
        text = f"CASE WHEN suffix({text}, 'BC') THEN {before_christ} ELSE {text} END"
    elif column.kind == "interval":
        text = f"replace({text}, '+', '')"
    refusal = exact_sql.refusal(column.name, f"has a value out of the range of DuckDB's {type}. Cast it to text in SQL")
    return f"coalesce(TRY_CAST({text} AS {type}), CASE WHEN {text} IS NOT NULL THEN {refusal} END)"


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
