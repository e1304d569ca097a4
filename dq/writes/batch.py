"""The rows of one write, staged and in the target's shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Relation
from dq.writes.slice import Slice


@dataclass(frozen=True)
class Batch:
    table: Relation
    given: Sequence[Column]
    """The columns that the task supplied. Defaults may differ on a retry, so only these identify a row."""
    written: Sequence[str]
    """The columns that the commit writes: all but the generated ones."""
    retyped: frozenset[str] = field(default_factory=frozenset)
    """The target's columns that take the batch's type."""
    slice: Slice | None = None
    """What each of its rows must be within."""

    @classmethod
    def of(cls, table: Relation) -> Batch:
        """For a table that is written as it is."""
        return cls(table, table.columns, [column.name for column in table.columns])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.table.columns]

    def source(self, alias: str | None = None) -> Sql:
        return build.table(self.table.name, alias)
