"""What a table does of its own accord when it is written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Cascade:
    """A foreign key that points at the table, and changes its own rows when the table's are deleted or updated."""

    child: str
    columns: Sequence[str]
    """Those that it points at."""
    on_delete: bool
    on_update: bool
    is_self_reference: bool = False


@dataclass(frozen=True)
class SideEffects:
    has_triggers: bool = False
    """Rules count too, and so do the triggers of its partitions."""
    cascades: Sequence[Cascade] = ()
    inheriting: Sequence[str] = ()
    """Other tables that a DELETE or an UPDATE of this one would reach."""
