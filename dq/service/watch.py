"""One round of the watchdog."""

from __future__ import annotations

from dq.alerts.outbox import retry_undelivered
from dq.alerts.overdue import note_overdue
from dq.service.record import record_spooled
from dq.store.expected_runs import ExpectedRun


def watch() -> list[ExpectedRun]:
    """Alert on the contracts that are overdue or have recovered, and send what is waiting. Returns the late runs."""
    # A run that waits on this machine for the store is not late.
    record_spooled()
    overdue = note_overdue()
    retry_undelivered()
    return overdue
