"""A snapshot as a table that DuckDB can scan, with the columns and the condition that a query needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from dq.backends.lake.catalog import Snapshot
from dq.backends.lake.ranges import columns_in


class SnapshotDataset(ds.Dataset):  # type: ignore[misc]
    """DuckDB takes any Arrow dataset, and asks it for nothing but its schema and a scanner."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @property
    def schema(self) -> pa.Schema:
        return self._snapshot.schema

    def scanner(self, columns: Sequence[str] | None = None, filter: ds.Expression | None = None, **_: Any) -> _Scanner:
        return _Scanner(self._snapshot, list(columns or self.schema.names), filter)


@dataclass(frozen=True)
class _Scanner:
    """Arrow's own would read ahead in other threads, and go on after a LIMIT is reached."""

    snapshot: Snapshot
    columns: list[str]
    condition: ds.Expression | None

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._schema_of(self.columns), self._batches())

    def _batches(self) -> Iterator[pa.RecordBatch]:
        needed = list(dict.fromkeys([*self.columns, *columns_in(self.condition, self.snapshot.schema)]))
        schema = self._schema_of(needed)
        for batch in self.snapshot.batches(needed, self.condition):
            rows = pa.Table.from_batches([batch]).select(needed).cast(schema)
            if self.condition is not None:
                rows = rows.filter(self.condition)
            yield from rows.select(self.columns).to_batches()

    def _schema_of(self, columns: Sequence[str]) -> pa.Schema:
        return pa.schema(map(self.snapshot.schema.field, columns))
