"""Loading files and frames into MySQL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from dq.backends.base.driver_backend import is_on
from dq.backends.base.driver_loader import DriverLoader
from dq.core.names import TableName
from dq.files import duckdb_sql
from dq.sql import build
from dq.sql.columns import Column


class MySQLLoader(DriverLoader):
    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        if not is_on(self.session.backend.extra.get("local_infile")):
            return self.insert(table, source, query, columns)
        render = self.session.dialect.render
        fields = [f"@c{n}" if c.kind == "binary" else render(c.sql) for n, c in enumerate(columns)]
        decoded = [f"{render(c.sql)} = UNHEX(@c{n})" for n, c in enumerate(columns) if c.kind == "binary"]
        with TemporaryDirectory(prefix="dq-load-") as folder, self._in_utc():
            path = str(Path(folder, "rows.csv"))
            [(count,)] = source.execute(
                f"COPY (SELECT {', '.join(map(self._for_csv, columns))} FROM ({query})) TO {duckdb_sql.literal(path)} "
                "(FORMAT csv, HEADER false, NULLSTR 'NULL', FORCE_QUOTE *)"
            ).fetchall()
            self.session.execute(
                f"LOAD DATA LOCAL INFILE {render(build.text(path))} INTO TABLE {self.quoted(table)} "
                "CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' ENCLOSED BY '\"' ESCAPED BY '' "
                f"({', '.join(fields)}){' SET ' if decoded else ''}{', '.join(decoded)}"
            )
        return int(count)

    def insert(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        with self._in_utc():
            return super().insert(table, source, query, columns)

    def _for_csv(self, column: Column) -> str:
        name = duckdb_sql.identifier(column.name)
        ways = {"boolean": f"CAST({name} AS INT)", "binary": f"hex({name})", "timestamptz": f"timezone('UTC', {name})"}
        return ways.get(column.kind) or self.sent(column)

    @contextmanager
    def _in_utc(self) -> Iterator[None]:
        """Put the session in UTC, because times are sent without their zone."""
        self.session.execute("SET @dq_zone = @@time_zone, time_zone = '+00:00'")
        yield
        self.session.execute("SET time_zone = @dq_zone")
