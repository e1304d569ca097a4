"""What a contract asks of a published table's columns, in terms that a write can follow."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from dq.core.names import matching
from dq.sql.fields import columns_of_path
from dq.sql.logical_types import DeclaredType

ChangeKind = Literal["added", "removed", "retyped", "renamed"]


@dataclass(frozen=True)
class SchemaChanges:
    """A contract's `schemaChanges`."""

    added: Literal["allow", "warn", "fail", "drop"] | None = None
    """With None, a replace adds the column, and any other write refuses it as a likely typo."""
    removed: Literal["allow", "warn", "fail"] = "allow"
    types: Literal["family", "exact"] = "family"


@dataclass(frozen=True)
class ColumnChange:
    """One way in which a batch's columns differ from its target's."""

    kind: ChangeKind
    column: str
    message: str


@dataclass(frozen=True)
class Shape:
    declared: Mapping[str, DeclaredType] = field(default_factory=dict)
    """Each column that the contract names."""
    changes: SchemaChanges = field(default_factory=SchemaChanges)
    stops_bad_rows: bool = False
    """Whether a row that breaks `type` will be held or refused. If not, a type that may change gives way to it."""
    tolerant: frozenset[str] = frozenset()
    """The declared columns in which values of another type may be published all the same."""
    from_quarantine: bool = False
    """Whether the rows were held. Their dates may then be in ISO format, whichever format is declared."""

    def type_of(self, column: str) -> DeclaredType | None:
        """None if the contract names neither the column nor a path into it."""
        if found := matching(column, self.declared):
            return self.declared[found[0]]
        read_into = [start for name in self.declared for start in columns_of_path(name)]
        return DeclaredType() if matching(column, read_into) else None

    def enforces_type_of(self, column: str) -> bool:
        return self.stops_bad_rows and not matching(column, self.tolerant)


NO_CONTRACT = Shape()
