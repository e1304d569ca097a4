"""Deciding what has become of the rows that an earlier try of a write committed. The cheapest proof comes first."""

from __future__ import annotations

from typing import Literal

from dq.core.errors import UsageError
from dq.sql import build
from dq.writes.ledger.row_counts import RowCounts, current_entries
from dq.writes.ledger.table import Entry, Ledger
from dq.writes.ledger.tally import Found, Tally
from dq.writes.ledger.witnesses import Witnesses
from dq.writes.stage import Stage

OnRerun = Literal["refuse", "add", "skip"]
"""What a rerun does when the ledger cannot tell whether the earlier try's rows are still in the table."""


def find_earlier_rows(stage: Stage, ledger: Ledger, earlier: Entry, tally: Tally, *, same_batch: bool) -> Found | None:
    """None if it cannot be told."""
    if not earlier.rows:
        return "none"
    if same_batch and earlier.receipt and stage.writer.is_untouched(stage.destination, earlier.receipt, earlier.rows):
        return "all"
    if same_batch and tally.has_key and tally.found_by_key == earlier.rows:
        return "all"

    entries = ledger.entries()
    counts = RowCounts(entries, earlier, stage.writer.count(build.table(stage.destination)))
    if counts.only_others_remain(()):
        return "none"
    if same_batch and tally.has_key:
        # If keys are missing and yet no row was lost, the keys themselves may have been edited.
        return "by key" if counts.lost != 0 else None
    if same_batch and counts.lost == 0:
        return "all"

    witnesses = Witnesses(stage, current_entries(entries), earlier)
    intact = witnesses.intact
    if witnesses.all_found(earlier) and tally.found_by_content == earlier.rows:
        return "by content"
    # An entry of release 0.1.0 has neither witnesses nor a row count.
    is_unseen = not earlier.number and not tally.found_by_content
    if is_unseen and (counts.is_total_of_other_writes() or (same_batch and tally.has_no_trace())):
        return "none"
    if witnesses.all_missing(earlier):
        if counts.only_others_remain(intact) or counts.prove_deleted(earlier.rows, intact):
            return "none"
        if counts.suggest_deleted(intact) and tally.has_no_trace():
            return "none"
        if tally.has_key and not tally.found_by_key and counts.lost != 0 and _is_by_key(earlier, tally):
            return "none"
    if same_batch and counts.prove_deleted(earlier.rows - tally.found_by_content, intact):
        return "by content"
    return None


def settled_by(on_rerun: OnRerun, stage: Stage, earlier: Entry, *, same_batch: bool) -> Found:
    """The caller's word on a rerun that cannot be decided. Raises `UsageError` if there is none."""
    if on_rerun != "refuse":
        return "none" if on_rerun == "add" else "all"
    problem = (
        "the table has changed since in a way that does not show whether they were edited or deleted"
        if same_batch
        else "this batch is different, while they may still be there"
    )
    raise UsageError(
        f"An earlier try of this write added {earlier.rows:,} rows to {stage.destination}, and {problem}. Adding it "
        'could double them. Nothing was added. Pass on_rerun="add" if those rows are gone, or on_rerun="skip" to add '
        "nothing. To correct a day's rows by clearing the task, write them with replace_where."
    )


def _is_by_key(earlier: Entry, tally: Tally) -> bool:
    """Witnesses over a key outlast any edit, so their absence shows a DELETE."""
    return set(earlier.witness_columns) == set(tally.key)
