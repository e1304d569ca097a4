"""The ledger of the task runs that have added rows to a table, by which a retry knows that it is one.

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
from dq.sql.build import Sql
from dq.writes.stage import Stage

_COLUMNS = {"write_id": exp.DType.TEXT, "digest": exp.DType.TEXT, "row_count": exp.DType.BIGINT}


@dataclass(frozen=True)
class Entry:
    write_id: str
    digest: str
    """Of the batch as the task made it."""
    rows: int
    """How many of its rows were published."""


def write_id_of(run: RunContext) -> str | None:
    """None outside Airflow, where no call is a retry of another."""
    parts = run.dag_id, run.run_id, run.task_id, run.map_index
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32] if run.dag_id and run.run_id else None


def ledger_name(writer: Writer, table: TableName) -> TableName:
    return writer.beside(table, "", prefix="_dq_writes_")


class Ledger:
    def __init__(self, stage: Stage) -> None:
        self._session = stage.session
        self._writer = stage.writer
        self.name = ledger_name(stage.writer, stage.destination)
        self._exists = stage.session.find(self.name) is not None

    def find(self, write_id: str) -> Entry | None:
        if not self._exists:
            return None
        query = build.select(map(build.column, ("digest", "row_count")), build.table(self.name), _of(write_id))
        return next((Entry(write_id, digest, int(rows)) for digest, rows in self._session.query(query).rows), None)

    def create(self) -> None:
        """Called before the commit's transaction, which DDL would end on some engines."""
        if not self._exists:
            blank = [build.named(build.cast(exp.Null(), type), name) for name, type in _COLUMNS.items()]
            self._writer.create_as(self.name, build.select(blank, limit=0), lasting=True)
            self._exists = True

    def clear(self) -> None:
        """For a table that starts afresh."""
        if self._exists:
            self._writer.delete(self.name)

    def record(self, entry: Entry) -> None:
        self._writer.delete(self.name, _of(entry.write_id))
        values = build.text(entry.write_id), build.text(entry.digest), build.number(entry.rows)
        self._writer.insert(self.name, list(_COLUMNS), build.select(values))


def _of(write_id: str) -> Sql:
    return exp.EQ(this=build.column("write_id"), expression=build.text(write_id))
