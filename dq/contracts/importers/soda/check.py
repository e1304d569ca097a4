"""One Soda check, whichever of Soda's three syntaxes it was written in."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from sqlglot import exp

from dq.contracts.importers.soda.thresholds import Threshold

# These say how a result is shown, not what is checked.
_PRESENTATION = (
    "identity", "attributes", "qualifier", "name_was", "samples_limit", "samples_columns", "collect_failed_rows",
    "failed_rows_query", "description", "store_failed_rows",
)  # fmt: skip


@dataclass
class SodaCheck:
    metric: str
    """Without `_count` or `_percent`."""
    columns: list[exp.Identifier]
    thresholds: list[Threshold]
    settings: dict[str, Any]
    """With underscores in their keys. Each is taken out as it is understood, and one that is left skips the check."""
    is_percent: bool = False
    where: str | None = None
    soda_version: Literal[3, 4] = 3
    differences: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.settings = {k: v for k, v in self.settings.items() if k not in _PRESENTATION and v is not None}

    @property
    def column(self) -> exp.Identifier:
        if len(self.columns) != 1:
            raise ValueError("It needs one column.")
        return self.columns[0]

    def most(self, threshold: Threshold) -> Decimal | None:
        """The greatest count or percentage that passes, if the threshold is only an upper limit."""
        # Soda 3 rounds a percentage to two places before it compares.
        step = Decimal("0.005" if self.soda_version == 3 else "0.000001")
        return threshold.most(step=step if self.is_percent else None)


def named_column(name: str) -> exp.Identifier:
    """Without quotes where it can be, since engines differ in theirs."""
    return exp.to_identifier(name, quoted=None if name in (name.lower(), name.upper()) else True)
