"""Creating, replacing and merging tables on Redshift."""

from __future__ import annotations

from contextlib import nullcontext

from dq.backends.base.driver_writer import DriverWriter
from dq.backends.base.writer import Default, Writer
from dq.core.names import TableName
from dq.sql.build import Sql
from dq.sql.columns import Column, Relation


class RedshiftWriter(DriverWriter):
    """A whole publish is one transaction, including changes of columns."""

    merge = Writer.merge
    rename = Writer.rename

    def defaults(self, target: Relation) -> dict[str, Default]:
        # An IDENTITY column's default cannot be selected.
        return {name: d for name, d in super().defaults(target).items() if "identity" not in d.value.name.lower()}

    def retype(self, table: TableName, column: Column, value: Sql) -> None:
        """ALTER COLUMN can only widen a VARCHAR, and not within a transaction."""
        with nullcontext() if self.session.connection.info.transaction_status else self.atomically():
            self.retype_by_copying(table, column, value)
