"""A mapped write is known by its input. A new input may still be an earlier one, corrected or renamed."""

from __future__ import annotations

from dq.core.errors import UsageError
from dq.sql import build
from dq.writes.ledger.table import Entry, Ledger
from dq.writes.ledger.write_id import WriteId
from dq.writes.stage import Stage


def possible_predecessor(stage: Stage, ledger: Ledger, write_id: WriteId, digest: str) -> Entry | None:
    """The write of an input that this run of the task no longer has, and that this one may have taken the place of."""
    if not write_id.siblings:
        return None
    latest = {entry.write_id: entry for entry in ledger.entries(ending_in=write_id.task_part)}
    gone = (entry for id, entry in latest.items() if id not in write_id.siblings and entry.rows)
    found = next((entry for entry in gone if entry.digest == digest or not write_id.input_is_name), None)
    return found if found and stage.writer.count(build.table(stage.destination)) else None


def refusal(stage: Stage, earlier: Entry) -> UsageError:
    return UsageError(
        f"Before it was cleared, this mapped task added {earlier.rows:,} rows to {stage.destination} from an input "
        "that it no longer has. This input may be that one, corrected or renamed, so adding it could double them. "
        'Nothing was added. Pass on_rerun="add" if it is a new input or those rows are gone, or on_rerun="skip" to '
        "add nothing. To correct rows by clearing the task, write them with replace_where."
    )
