"""How far an incremental check has got."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from dq.core.report import TableRef

Mark = int | float | Decimal | datetime | date | str


@dataclass(frozen=True)
class MarkKey:
    contract_id: str
    contract_version: int
    dataset: str
    table: TableRef | None
    column: str
    variant: str = ""
    """The run's `select` and `where`, if any: a narrower run must not move the mark of a full one."""


@dataclass(frozen=True)
class HighWater:
    value: Mark
    """As it was given, type and all."""
    rows_at: int
    """How many rows had exactly that value, since more may arrive."""
