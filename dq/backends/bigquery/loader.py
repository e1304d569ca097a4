"""Loading files and frames into BigQuery."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from dq.backends.base.driver_loader import DriverLoader
from dq.backends.bigquery.dialect import decimal_type
from dq.core.names import TableName
from dq.sql import build
from dq.sql.columns import Column

if TYPE_CHECKING:
    from dq.backends.bigquery.session import BigQuerySession


class BigQueryLoader(DriverLoader):
    session: BigQuerySession

    def type_of(self, column: Column) -> exp.DataType:
        portable = super().type_of(column)
        if not portable.is_type("decimal"):
            return portable
        precision, scale = (int(size.name) for size in portable.expressions)
        return build.raw_type(f"{decimal_type(precision - scale, scale)}({precision}, {scale})")

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        with self.as_parquet(source, query, columns) as (files, count):
            for file in files:
                self.session.watched(partial(self.session.load, file, table))
        return count
