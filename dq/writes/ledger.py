"""The note of which task runs have added rows to a table, by which a retry knows that it is one.

Stored as `_dq_writes_<table>`, with the text columns `write_id` and `digest`, and `row_count`.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass

from sqlglot import exp

from dq.backends.base.writer import Writer
from dq.core.names import TableName
from dq.core.run import RunContext
from dq.sql import build
from dq.writes.stage import Stage

_COLUMNS = {"write_id": exp.DType.TEXT, "digest": exp.DType.TEXT, "row_count": exp.DType.BIGINT}


@dataclass(frozen=True)
class EarlierTry:
    digest: str
    """Of the batch as the task made it."""
    rows: int
    """How many of them were published."""


def write_id(run: RunContext) -> str | None:
    """None outside Airflow, where no call is a retry of another."""
    parts = run.dag_id, run.run_id, run.task_id, run.map_index
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32] if run.dag_id and run.run_id else None


def notes_on(writer: Writer, table: TableName) -> TableName:
    return writer.beside(table, "", prefix="_dq_writes_")


class Appends:
    def __init__(self, stage: Stage, id: str | None) -> None:
        self._stage, self._id = stage, id
        self.name = notes_on(stage.writer, stage.destination)
        self._own = exp.EQ(this=build.column("write_id"), expression=build.text(id or ""))
        self._exists = stage.session.find(self.name) is not None

    def earlier_try(self) -> EarlierTry | None:
        if not (self._id and self._exists and self._stage.target):
            return None
        noted = build.select(map(build.column, ("digest", "row_count")), build.table(self.name), self._own)
        return next((EarlierTry(digest, int(rows)) for digest, rows in self._stage.session.query(noted).rows), None)

    def prepare(self) -> None:
        if self._id and not self._exists:
            blank = [build.named(build.cast(exp.Null(), type), name) for name, type in _COLUMNS.items()]
            self._stage.writer.create_as(self.name, build.select(blank, limit=0), lasting=True)
            self._exists = True

    def forget_all(self) -> None:
        """For a table that starts afresh."""
        if self._exists:
            self._stage.writer.delete(self.name)

    def note(self, digest: str, rows: int) -> None:
        if self._id:
            self._stage.writer.delete(self.name, self._own)
            values = build.text(self._id), build.text(digest), build.number(rows)
            self._stage.writer.insert(self.name, list(_COLUMNS), build.select(values))
