"""The loaders of `DriverBackend`s, which send rows as Parquet files or as literals in INSERT statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from sqlglot import exp

from dq.backends.base.driver_session import DriverSession
from dq.backends.base.loader import Loader
from dq.backends.postgres.dialect import PostgresDialect
from dq.core.names import TableName
from dq.files import duckdb_sql
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column

_PARQUET_FILE_SIZE = "128MB"


class DriverLoader(Loader):
    session: DriverSession

    def type_of(self, column: Column) -> exp.DataType:
        portable = super().type_of(column)
        if portable.is_type("decimal"):
            return portable
        return build.raw_type(self.session.dialect.type_for("json" if portable.is_type("json") else column.kind))

    def given_type(self, type_name: str) -> str:
        column, dialect = PostgresDialect().column("", type_name), self.session.dialect
        if column.kind == "decimal" or (column.kind == "text" and "(" in type_name):
            return dialect.render(exp.DataType.build(type_name, dialect="postgres"))
        return dialect.type_for(column.kind)

    def quoted(self, table: TableName) -> str:
        return self.session.dialect.render(build.table(table))

    @contextmanager
    def as_parquet(
        self, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]
    ) -> Iterator[tuple[list[Path], int]]:
        """Write the rows to Parquet files of a size that uploads well. Yields the files and the row count."""
        values = ", ".join(f"{self._for_parquet(column)} AS {duckdb_sql.identifier(column.name)}" for column in columns)
        with TemporaryDirectory(prefix="dq-load-") as folder:
            how = f"FORMAT parquet, FILE_SIZE_BYTES '{_PARQUET_FILE_SIZE}'"
            copy = f"COPY (SELECT {values} FROM ({query})) TO {duckdb_sql.literal(str(Path(folder, 'rows')))} ({how})"
            [(count,)] = source.execute(copy).fetchall()
            yield sorted(Path(folder, "rows").iterdir()) if count else [], count

    def _for_parquet(self, column: Column) -> str:
        stored, name = self.type_of(column), duckdb_sql.identifier(column.name)
        if stored.is_type("decimal"):
            return f"CAST({name} AS {stored.sql('duckdb')})"
        widest = {"integer": "BIGINT", "float": "DOUBLE", "timestamp": "TIMESTAMP"}.get(column.kind)
        if column.kind == "time" and "time" not in self.session.dialect.types:
            widest = "VARCHAR"
        return f"CAST({name} AS {widest})" if widest else self.sent(column)


class LiteralLoader(DriverLoader):
    """Writes each value into the INSERT as text for the engine to cast. For engines that allow few parameters."""

    def insert(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        targets = self.session.describe(table)
        names = [build.identifier(f"c{number}") for number in range(len(columns))]
        values = [
            self.read(exp.Column(this=name), column, targets.find(column.name) or column)
            for name, column in zip(names, columns, strict=True)
        ]
        count = 0
        for rows in self.chunks(source, query, map(self.as_text, columns), self.capabilities.max_insert_rows):
            select = build.select(values, self.listed(rows, names))
            self.session.execute(exp.Insert(this=self._with_columns(table, columns), expression=select))
            count += len(rows)
        return count

    def listed(self, rows: Sequence[Sequence[str | None]], names: Sequence[exp.Identifier]) -> Sql:
        """The rows as a source for a FROM clause."""
        literal_rows = [
            exp.Tuple(expressions=[exp.Null() if v is None else build.text(v) for v in row]) for row in rows
        ]
        alias = exp.TableAlias(this=build.identifier("dq_rows"), columns=list(names))
        return exp.Values(expressions=literal_rows, alias=alias)

    def as_text(self, column: Column) -> str:
        name = duckdb_sql.identifier(column.name)
        if column.kind == "timestamptz":
            return f"CAST(timezone('UTC', {name}) AS VARCHAR) || '+00:00'"
        if column.kind == "float":
            return f"replace(replace(CAST(CAST({name} AS DOUBLE) AS VARCHAR), 'inf', 'Infinity'), 'nan', 'NaN')"
        return f"hex({name})" if column.kind == "binary" else f"CAST({self.sent(column)} AS VARCHAR)"

    def read(self, text: Sql, column: Column, target: Column) -> Sql:
        # In a VALUES list, a column that is all NULL has no type.
        text = self.session.dialect.as_text(text)
        if column.kind == "binary":
            return self.from_hex(text)
        # A cast to a shorter text type would truncate the value silently. Without the cast, the INSERT fails.
        return text if target.kind == "text" else build.cast(text, target.type)

    def from_hex(self, text: Sql) -> Sql:
        return exp.Unhex(this=text)
