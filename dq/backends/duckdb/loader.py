"""DuckDB reads files and frames by itself, so rows never pass through Python."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa
from sqlglot import exp

from dq.backends.base.loader import Loader
from dq.core.errors import BackendError
from dq.core.names import TableName
from dq.files import duckdb_sql, exact_sql
from dq.sql import build
from dq.sql.columns import Column, Relation

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

    from dq.backends.duckdb.session import DuckDBSession

# The type of what is only ever NULL, alone or in a list or a struct. A field's name is followed by a space.
_UNTYPED = re.compile(r'"NULL"(?=$|[\[,)])')


class DuckDBLoader(Loader):
    session: DuckDBSession

    def insert(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        into = self.session.dialect.render(self._with_columns(table, columns))
        insert = f"INSERT INTO {into} {query}"
        try:
            with self._limited_memory():
                return self.session.execute(insert)
        except BackendError as error:
            if "Out of Memory" not in str(error):
                raise
        # Very wide rows, or a key's index, need more memory, so try again without the limit.
        return self.session.execute(insert)

    def storable(self, column: Column, type: DuckDBPyType) -> tuple[str, Column]:
        return duckdb_sql.identifier(column.name), column

    def type_of(self, column: Column) -> exp.DataType:
        return build.raw_type(_UNTYPED.sub("VARCHAR", column.type))

    def given_type(self, type_name: str) -> str:
        # DuckDB's FLOAT has half the digits of PostgreSQL's.
        return {"FLOAT": "DOUBLE", "JSONB": "JSON"}.get(type_name, type_name)

    @contextmanager
    def reading(self, table: Relation) -> Iterator[pa.RecordBatchReader]:
        query = self.session.dialect.render(build.select([exp.Star()], build.table(table.name)))
        yield self.session.watched(lambda: exact_sql.exact_batches(self.session.connection, query))

    @contextmanager
    def _scratch(self) -> Iterator[duckdb.DuckDBPyConnection]:
        yield self.session.connection

    @contextmanager
    def _limited_memory(self) -> Iterator[None]:
        """Limit DuckDB's memory, or it caches all that it writes. An in-memory database cannot be limited."""
        [(path, limit, threads)] = self.session.query(
            "SELECT path, current_setting('memory_limit'), current_setting('threads') "
            "FROM duckdb_databases() WHERE database_name = current_database()"
        ).rows
        if not path:
            yield
            return
        self.session.execute(f"SET threads = {min(threads, duckdb_sql.MAX_THREADS)}")
        self.session.execute(f"SET memory_limit = {duckdb_sql.literal(duckdb_sql.MEMORY_LIMIT)}")
        try:
            yield
        finally:
            with suppress(BackendError):
                self.session.execute(f"SET memory_limit = {duckdb_sql.literal(limit)}; SET threads = {threads}")
