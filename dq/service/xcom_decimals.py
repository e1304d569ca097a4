"""Decimals in XCom, where Airflow would store each as a float."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar


@dataclass(frozen=True)
class XComDecimal:
    """Airflow stores what `serialize` gives, and hands the next task what `deserialize` makes of it: the Decimal."""

    __version__: ClassVar[int] = 1

    digits: str

    def serialize(self) -> str:
        return self.digits

    @staticmethod
    def deserialize(data: str, version: int) -> Decimal:
        return Decimal(data)


def exactly(value: Decimal) -> Decimal | XComDecimal:
    """Airflow's own form is kept where it loses nothing, since a task can read that without importing dq."""
    survives = value.is_finite() and Decimal(repr(float(value))) == value
    return value if survives else XComDecimal(str(value))
