"""Reading one version of a Delta table, and committing the next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from dq.backends.lake.catalog import PREPARED, WRITE_ID, Change, Notes, PreparedCommit, Snapshot, WriteConflict
from dq.backends.lake.ranges import EVERYTHING, Range, Region, columns_in, is_ordered, may_match
from dq.core.errors import UsageError
from dq.core.names import TableName

_VERSION = "dq.version"


class DeltaSnapshot(Snapshot):
    def __init__(self, name: TableName, location: str, options: dict[str, str] | None, table: DeltaTable) -> None:
        self.name = name
        self.schema = pa.schema(table.schema().to_arrow())
        self.version = f"{table.metadata().id}:{table.version()}"
        self.partition_columns = table.metadata().partition_columns
        self._table = table
        self._location = location
        self._options = options

    def batches(self, columns: Sequence[str], condition: ds.Expression | None) -> Iterator[pa.RecordBatch]:
        needed = self._files_for(condition)
        if not needed.is_empty:
            predicate = None if needed.is_everything else needed.sql
            yield from pa.RecordBatchReader.from_stream(self._table.scan(list(columns), predicate))

    def row_count(self) -> int | None:
        files = self._files
        is_known = not files["num_records"].null_count and "deletion_vector.cardinality" not in files.column_names
        return (pc.sum(files["num_records"]).as_py() or 0) if is_known else None

    def commit(self, change: Change, notes: Notes) -> Snapshot:
        how: dict[str, Any] = {"mode": "append" if change.replaced.is_empty else "overwrite"}
        if not (change.replaced.is_empty or change.replaced.is_everything):
            how["predicate"] = change.replaced.sql
        if change.dropped_columns:
            how["schema_mode"] = "overwrite"
        elif len(change.rows.schema) > len(self.schema):
            how["schema_mode"] = "merge"
        # A write moves the object that it is given to the new version.
        table, refused = self._at(self._table.version()), list[str]()
        rows = pa.RecordBatchReader.from_batches(change.rows.schema, self._partitionable(change.rows, refused))
        try:
            was_prepared = bool(table.transaction_version(PREPARED))
            write(self.name, table, rows, notes, table.version() + 1, was_prepared=was_prepared, **how)
        except Exception:
            if not refused:
                raise
            raise UsageError(
                f"{self.name} is partitioned by {refused[0]}, where Delta Lake reads an empty text as NULL. Nothing "
                "was written. Give those rows a value or NULL, or have a rule hold them."
            ) from None
        return self._of(table)

    def prepared_commit(self) -> PreparedCommit | None:
        if not (marker := self._table.transaction_version(PREPARED)):
            return None
        version = marker - 1
        # The history starts at the newest commit, whichever version is loaded.
        notes = (commit.get(PREPARED) for commit in self._table.history() if commit.get(_VERSION) == str(version))
        if not (note := next(notes, None)):
            return None
        before = self._of(self._at(version - 1)) if version else None
        return PreparedCommit(note, before, self._of(self._at(version)))

    def token(self, key: str) -> int | None:
        token: int | None = self._table.transaction_version(key)
        return token

    def _of(self, table: DeltaTable) -> DeltaSnapshot:
        return DeltaSnapshot(self.name, self._location, self._options, table)

    def _at(self, version: int) -> DeltaTable:
        return DeltaTable(self._location, version=version, storage_options=self._options)

    def _partitionable(self, rows: pa.RecordBatchReader, refused: list[str]) -> Iterator[pa.RecordBatch]:
        texts = [name for name in self.partition_columns if pa.types.is_string(self.schema.field(name).type)]
        for batch in rows:
            refused += [name for name in texts if pc.any(pc.equal(batch[name], "")).as_py()]
            if refused:
                raise ValueError(refused[0])
            yield batch

    @cached_property
    def _files(self) -> pa.Table:
        return pa.table(self._table.get_add_actions(flatten=True))

    def _files_for(self, condition: ds.Expression | None) -> Region:
        """deltalake takes no list of files, so this is the region around those that may have such rows."""
        # With column mapping, it lists the files' ranges under other names.
        is_mapped = self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        names = [name for name in columns_in(condition, self.schema) if is_ordered(self.schema.field(name).type)]
        if is_mapped or not names:
            return EVERYTHING
        files = list(zip(*map(self._ranges_of, names), strict=True))
        kept = [files[index] for index in may_match([list(filter(None, f)) for f in files], condition, self.schema)]
        if not kept:
            return Region()
        return Region((tuple(Range.around(ranges) for ranges in zip(*kept, strict=True) if all(ranges)),))

    def _ranges_of(self, name: str) -> Sequence[Range | None]:
        """One for each file; None where it is not known."""
        files, type = self._files, self.schema.field(name).type
        unknown = [None] * files.num_rows
        try:
            if name in self.partition_columns:
                values = files[f"partition.{name}"].to_pylist()
                either = ["", None] if pa.types.is_string(type) else [None]
                return [Range.of(name, either if value in either else [value]) for value in values]
            figures = [files[f"{figure}.{name}"].to_pylist() for figure in ("min", "max", "null_count")]
            # Texts are cut short in a file's statistics, and times to milliseconds.
            if pa.types.is_string(type):
                return unknown
            slack: Any = timedelta(milliseconds=1) if pa.types.is_timestamp(type) else None
            return [
                None
                if low is None or high is None
                else Range(name, low - slack if slack else low, high + slack if slack else high, nulls != 0)
                for low, high, nulls in zip(*figures, strict=True)
            ]
        except (KeyError, OverflowError, ValueError):  # It has no statistics, or a date that Python does not have.
            return unknown


def write(
    name: TableName,
    table: DeltaTable | str,
    rows: pa.RecordBatchReader,
    notes: Notes,
    version: int,
    *,
    was_prepared: bool = False,
    **how: Any,
) -> None:
    """Commit exactly this version. Application transactions outlast the log, so they carry what must be found again."""
    transactions = [Transaction(key, token) for key, token in notes.tokens.items()]
    if notes.prepared or was_prepared:
        transactions.append(Transaction(PREPARED, version + 1 if notes.prepared else 0))
    stated = {WRITE_ID: notes.write_id, PREPARED: notes.prepared, _VERSION: notes.prepared and str(version)}
    metadata = {key: value for key, value in stated.items() if value}
    properties = CommitProperties(metadata, max_commit_retries=0, app_transactions=transactions)
    try:
        write_deltalake(table, rows, commit_properties=properties, **how)
    except DeltaError as error:
        lost_race = isinstance(error, CommitFailedError) and str(error).endswith("transaction: 0")
        if lost_race or "already exists" in str(error):
            raise WriteConflict.on(name) from None
        raise
