"""Whether a contract's next run is late."""

from __future__ import annotations

from datetime import timedelta
from typing import Literal

from dq.core.run import now
from dq.store.summaries import ContractSummary

# For a contract whose schedule is not known yet.
STALE_AFTER = timedelta(days=7)


def lateness(summary: ContractSummary) -> tuple[Literal["overdue", "stale"], str] | None:
    """The state of a contract whose verdict is too old, and why."""
    if summary.expected and summary.expected.is_late:
        return "overdue", summary.expected.reason
    if not summary.expected and (age := now() - summary.last_executed_at) > STALE_AFTER:
        return "stale", f"Its verdict is {age.days} days old."
    return None
