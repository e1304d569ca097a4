"""The id of the report of a write that is not known by its task's coordinates. Its held rows go by that id too."""

from __future__ import annotations

from dataclasses import replace

from dq.core.run import RunContext
from dq.writes.ledger.table import Ledger
from dq.writes.ledger.write_id import WriteId
from dq.writes.request import Write
from dq.writes.stage import Stage


def known_by(write_id: WriteId, run: RunContext, write: Write, stage: Stage) -> RunContext:
    """One id may be used for several tables, and each has a report of its own. The stage is filled."""
    name = f"{stage.destination.schema}.{stage.destination.name}".casefold()
    place = WriteId.of(write_id.value, stage.session.backend.description, write.table.metadata.database, name)
    return replace(run, write_id=place.value, former_index=_former_index(write_id, run, stage))


def _former_index(write_id: WriteId, run: RunContext, stage: Stage) -> int | None:
    """The index under which release 0.1.0 wrote this very batch, if it did."""
    if not (write_id.former and stage.target):
        return None
    digests = {entry.write_id: entry.digest for entry in Ledger(stage).entries() if not entry.number}
    if digests.keys().isdisjoint(write_id.former):
        return None
    own = stage.writer.first_format_digest(stage.given)
    for index in (run.map_index, *range(len(write_id.former))):
        if digests.get(WriteId.of(run.dag_id, run.run_id, run.task_id, index).value) == own:
            return index
    return None
