"""Loading files and frames into the session's DuckDB, in the types that the lake can store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import duckdb
import pyarrow as pa

from dq.backends.base.writer import ColumnSpec
from dq.backends.duckdb.loader import DuckDBLoader
from dq.backends.lake.draft import is_private, new_local_name, quoted
from dq.backends.lake.types import make_storable
from dq.core.names import TableName
from dq.sql.columns import Column, Relation

if TYPE_CHECKING:
    from dq.backends.lake.session import LakeSession


class LakeLoader(DuckDBLoader):
    session: LakeSession

    def create(self, table: TableName, given: Sequence[ColumnSpec]) -> None:
        super().create(table, given)
        self.make_storable(table)

    def insert(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        into = self.session.dialect.render(self._with_columns(table, columns))
        return self.session.watched(lambda: self.session.run_locally(f"INSERT INTO {into} {query}")).affected

    def make_storable(self, table: TableName) -> None:
        """The session does this by itself for a table of the lake."""
        if is_private(table):
            workspace = self.session.workspace
            self.session.watched(lambda: make_storable(workspace.connection, quoted(table), workspace.lacking_types))

    @contextmanager
    def reading(self, table: Relation) -> Iterator[pa.RecordBatchReader]:
        self.session.find(table.name)
        with super().reading(table) as rows:
            yield rows

    def _load(
        self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, given: Sequence[ColumnSpec], native: bool
    ) -> int:
        local = table if is_private(table) else replace(table, name=new_local_name(table).name)
        count = super()._load(local, source, query, given, native)
        self.make_storable(local)
        if local != table:
            self.session.writer.take_place_of(table, local)
        return count
