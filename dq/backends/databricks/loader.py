"""Loading files and frames into Databricks."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress

import duckdb
from sqlglot import exp

from dq.backends.base.driver_loader import LiteralLoader
from dq.backends.base.writer import ColumnSpec
from dq.core.errors import BackendError
from dq.core.names import TableName
from dq.sql import build
from dq.sql.columns import Column


class DatabricksLoader(LiteralLoader):
    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        if not (volume := self.session.backend.extra.get("staging_volume")):
            return self.insert(table, source, query, columns)
        folder, render = f"{volume.rstrip('/')}/dq-{uuid.uuid4().hex}", self.session.dialect.render
        with self.as_parquet(source, query, columns) as (files, count):
            places = {file: render(build.text(f"{folder}/{file.name}")) for file in files}
            try:
                for file, place in places.items():
                    self.session.execute(f"PUT {render(build.text(str(file)))} INTO {place} OVERWRITE")
                if files:
                    rows = build.select([exp.Star()], build.table(TableName(folder, "parquet")))
                    self.session.execute(exp.Insert(this=self._with_columns(table, columns), expression=rows))
            finally:
                for place in places.values():
                    with suppress(BackendError):
                        self.session.execute(f"REMOVE {place}")
        return count

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        if not any(re.search(r"[ ,;{}()\n\t=]", column.name) for column in columns):
            super()._create(table, columns, given)
            return
        types = {c.name: self.type_of(c) for c in columns} | {spec.name: build.raw_type(spec.type) for spec in given}
        blank = [build.named(exp.Cast(this=exp.Null(), to=type), name) for name, type in types.items()]
        self.session.writer.create_as(table, build.select(blank, limit=0))
