"""What a rule checks: a path into a row, and the SQL that reads the value there."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column


@dataclass(frozen=True)
class FieldPath:
    """Where a value is in a row. The only form so far is a whole column."""

    column: str

    @classmethod
    def parse(cls, text: str) -> FieldPath:
        """From the way that a contract writes it."""
        return cls(text)

    def __str__(self) -> str:
        return self.column


@dataclass(frozen=True, kw_only=True)
class TableField(Column):
    """A path that was found in a table. It has a column's type and traits, so a dialect takes it as one.

    Read it with `sql`. Its `name` is the path as text, for results and messages.
    """

    path: FieldPath
    expression: Sql

    @classmethod
    def of(cls, column: Column) -> TableField:
        """The field that is this whole column."""
        traits = {trait.name: getattr(column, trait.name) for trait in dataclasses.fields(Column)}
        return cls(**traits, path=FieldPath(column.name), expression=column.sql)

    @property
    def sql(self) -> Sql:
        """A renamed copy reads the column of its new name, such as the alias that a subquery gave the field."""
        return self.expression if self.name == str(self.path) else build.column(self.name)
