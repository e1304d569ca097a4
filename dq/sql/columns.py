"""Tables and columns as a catalog describes them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from dq.core.names import TableName, matching
from dq.sql import build
from dq.sql.build import Sql

Kind = Literal[
    "text", "integer", "decimal", "float", "boolean", "date", "timestamp", "timestamptz", "time", "interval",
    "array", "object", "json", "binary", "other", "null",
]  # fmt: skip
"""`other` reads as text (a UUID, an enum); `null` is a frame's column of only NULLs, which has no type."""

NUMBERS: frozenset[Kind] = frozenset({"integer", "decimal", "float"})
MOMENTS: frozenset[Kind] = frozenset({"date", "timestamp", "timestamptz"})
NESTED: frozenset[Kind] = frozenset({"array", "object", "json"})
FAMILIES: dict[str, frozenset[Kind]] = {
    "string": frozenset({"text", "other", "binary"}),
    "number": NUMBERS,
    "temporal": MOMENTS | {"time", "interval"},
    "boolean": frozenset({"boolean"}),
    "object": frozenset({"object", "json"}),
    "array": frozenset({"array", "json"}),
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As the engine writes it."""
    kind: Kind
    scale: int | None = None
    """Digits after the point, where the type fixes them."""
    never_null: bool = False
    """Whether a constraint that the engine enforces rules NULL out."""
    few_values: bool = False
    """Whether the engine's statistics say that it has few distinct values for its number of rows."""
    loose: bool = False
    """Whether the catalog says that its collation treats some different texts as equal, such as `a` and `A`."""

    @cached_property
    def sql(self) -> Sql:
        return build.column(self.name)

    def fits(self, family: str) -> bool:
        return self.kind == "null" or self.kind in FAMILIES[family]


@dataclass(frozen=True)
class Relation:
    """A table or view that exists, named exactly as in the catalog."""

    name: TableName
    columns: tuple[Column, ...]
    unique_keys: tuple[frozenset[str], ...] = ()
    """Sets of columns that an enforced constraint keeps unique."""
    may_hide_rows: bool = False
    """Whether row security may keep some of its rows from this session."""

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def find(self, name: str) -> Column | None:
        """The column of exactly this name, else the only one that differs in case."""
        found = [name] if name in self._by_name else matching(name, self._by_name)
        return self._by_name[found[0]] if len(found) == 1 else None


def physical_name(name: str, declared: Mapping[str, str]) -> str:
    """The column that a rule means by this name, where `declared` maps a contract's names to physical ones."""
    if name in declared:
        return declared[name]
    known = {column: column for column in declared.values()} | dict(declared)
    meant = {known[match] for match in matching(name, known)}
    return meant.pop() if len(meant) == 1 else name
