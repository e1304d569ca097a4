"""Creating, replacing and merging tables on BigQuery."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from dq.backends.base.driver_writer import RebuildingWriter, of_target
from dq.backends.base.writer import Default
from dq.core.names import TableName
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Relation

if TYPE_CHECKING:
    from dq.backends.bigquery.session import BigQuerySession


class BigQueryWriter(RebuildingWriter):
    session: BigQuerySession

    def defaults(self, target: Relation) -> dict[str, Default]:
        stated = {field.name: field.default_value_expression for field in self.session.fields(target.name)}
        return {name: Default(self.parsed(text)) for name, text in stated.items() if text}

    def rename(self, table: TableName, to: TableName) -> None:
        self._alter(table, f"RENAME TO {self._named(TableName(to.name))}")

    def cast(self, value: Sql, like: Column) -> Sql:
        """BigQuery's CAST accepts neither sizes nor a collation."""
        plain = re.sub(r"\(\d+, \d+\)| COLLATE '[^']*'", "", like.type)
        converted = build.cast(value, plain)
        return build.call("ROUND", converted, build.number(like.scale or 0)) if like.type.endswith(")") else converted

    def delete(self, table: TableName, where: Sql | None = None) -> None:
        super().delete(table, where or exp.true())

    def overwrite(self, table: TableName, columns: Sequence[str], query: exp.Select) -> None:
        self._merge(
            table, query, exp.false(), f"{self._insert_unmatched(columns)} WHEN NOT MATCHED BY SOURCE THEN DELETE"
        )

    def replace_slice(self, target: Relation, condition: Sql, columns: Sequence[str], rows: exp.Select) -> None:
        delete = f"WHEN NOT MATCHED BY SOURCE AND {self._sql(of_target(condition))} THEN DELETE"
        self._merge(target.name, rows, exp.false(), f"{self._insert_unmatched(columns)} {delete}")

    def hashed(self, text: Sql) -> Sql:
        return build.call("TO_HEX", build.call("MD5", text))
