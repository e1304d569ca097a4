"""Creating, replacing and merging tables on Snowflake."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from dq.backends.base.driver_writer import RebuildingWriter
from dq.core.names import TableName
from dq.sql.build import Sql


class SnowflakeWriter(RebuildingWriter):
    def create_words(self, *, lasting: bool) -> str:
        # A dropped transient table is not billed for a week of Fail-safe storage.
        return "CREATE TABLE" if lasting else "CREATE TRANSIENT TABLE"

    def overwrite(self, table: TableName, columns: Sequence[str], query: exp.Select) -> None:
        self.session.execute(f"INSERT OVERWRITE INTO {self._named(table)} ({self._names(columns)}) {self._sql(query)}")

    def rebuild(self, table: TableName, query: Sql) -> None:
        self.session.execute(f"CREATE OR REPLACE TABLE {self._named(table)} COPY GRANTS AS {self._sql(query)}")
