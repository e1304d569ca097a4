"""Reading one snapshot of an Iceberg table, and committing the next.

PyIceberg's own overwrite and upsert make several snapshots and want all rows in memory, so files are added and removed
here, in one.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyiceberg.conversions import from_bytes
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, _dataframe_to_data_files, bin_pack_record_batches, schema_to_pyarrow
from pyiceberg.manifest import DataFile
from pyiceberg.schema import Schema
from pyiceberg.table import FileScanTask, Table, TableProperties, Transaction, snapshots
from pyiceberg.table.refs import MAIN_BRANCH, SnapshotRef
from pyiceberg.transforms import IdentityTransform

from dq.backends.lake.catalog import PREPARED, WRITE_ID, Change, Notes, PreparedCommit, Snapshot, WriteConflict
from dq.backends.lake.ranges import Range, Region, columns_in, is_ordered, may_match
from dq.core.names import TableName

# Rows are in memory until they make a file.
_FILE_BYTES = 128 * 2**20


class IcebergSnapshot(Snapshot):
    needs_sorted_rows = True

    def __init__(self, name: TableName, table: Table) -> None:
        self.name = name
        self.schema = schema_to_pyarrow(table.schema(), include_field_ids=False)
        self.version = f"{table.metadata.table_uuid}:{table.metadata.current_snapshot_id}"
        sources = (table.schema().find_column_name(field.source_id) for field in table.spec().fields)
        self.partition_columns = list(dict.fromkeys(name for name in sources if name in self.schema.names))
        self._table = table

    def at(self, snapshot: snapshots.Snapshot) -> IcebergSnapshot:
        """An earlier state, with today's columns."""
        main = SnapshotRef(snapshot_id=snapshot.snapshot_id, snapshot_ref_type="branch")
        refs = {**self._table.metadata.refs, MAIN_BRANCH: main}
        return IcebergSnapshot(self.name, self._with(current_snapshot_id=snapshot.snapshot_id, refs=refs))

    def batches(self, columns: Sequence[str], condition: ds.Expression | None) -> Iterator[pa.RecordBatch]:
        for task in self._files_for(condition):
            yield from self._read(task, columns)

    def row_count(self) -> int | None:
        if any(task.delete_files for task in self._files):
            return None
        return sum(task.file.record_count for task in self._files)

    def commit(self, change: Change, notes: Notes) -> Snapshot:
        # PyIceberg would otherwise retry on top of a commit that the checks have not seen.
        table = self._with(properties={**self._table.properties, TableProperties.COMMIT_NUM_RETRIES: "0"})
        transaction = table.transaction()
        self._change_columns(transaction, change)
        added, removed = list(data_files(transaction, change.rows)), []
        for task, kept in self._files_with_rows_in(change.replaced):
            removed.append(task.file)
            added += data_files(transaction, kept)
        commit_files(self.name, transaction, added, removed, notes)
        return IcebergSnapshot(self.name, table)

    def prepared_commit(self) -> PreparedCommit | None:
        for snapshot in snapshots.ancestors_of(self._table.current_snapshot(), self._table.metadata):
            note = snapshot.summary.additional_properties.get(PREPARED) if snapshot.summary else None
            if note is None:
                continue
            parent_id = snapshot.parent_snapshot_id
            parent = None if parent_id is None else self._table.snapshot_by_id(parent_id)
            if not note or (parent_id is not None and parent is None):
                return None
            return PreparedCommit(note, self.at(parent) if parent else None, self.at(snapshot))
        return None

    def token(self, key: str) -> int | None:
        stored = self._table.properties.get(key)
        return int(stored) if stored else None

    def _with(self, **metadata: Any) -> Table:
        table = copy.copy(self._table)
        table.metadata = table.metadata.model_copy(update=metadata)
        return table

    @cached_property
    def _files(self) -> list[FileScanTask]:
        return list(self._table.scan().plan_files())

    def _read(self, task: FileScanTask, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """One file at a time: given several, PyIceberg reads them all into memory."""
        projected = Schema(*(field for field in self._table.schema().fields if field.name in columns))
        yield from ArrowScan(self._table.metadata, self._table.io, projected, AlwaysTrue()).to_record_batches([task])

    def _files_for(self, condition: ds.Expression | None) -> list[FileScanTask]:
        names = [name for name in columns_in(condition, self.schema) if is_ordered(self.schema.field(name).type)]
        if not names:
            return self._files
        ranges = [list(filter(None, (self._range(task.file, name) for name in names))) for task in self._files]
        return [self._files[index] for index in may_match(ranges, condition, self.schema)]

    def _range(self, file: DataFile, name: str) -> Range | None:
        field = next(field for field in self._table.schema().fields if field.name == name)
        partition = enumerate(self._table.specs()[file.spec_id].fields)
        own = [i for i, f in partition if f.source_id == field.field_id and isinstance(f.transform, IdentityTransform)]
        ends = [(bounds or {}).get(field.field_id) for bounds in (file.lower_bounds, file.upper_bounds)]
        nulls, type = (file.null_value_counts or {}).get(field.field_id), self.schema.field(name).type
        try:
            if own:
                return Range.of(name, [pa.scalar(file.partition[own[0]], type).as_py()])
            if ends[0] is None or ends[1] is None:
                return None
            low, high = (pa.scalar(from_bytes(field.field_type, end), type).as_py() for end in ends)
        except Exception:  # Bounds from before a change of type, or a date that Python does not have.
            return None
        return Range(name, low, high, nulls != 0)

    def _files_with_rows_in(self, region: Region) -> Iterator[tuple[FileScanTask, Iterable[pa.RecordBatch]]]:
        """Each with its other rows, which have to be written again."""
        if region.is_everything:
            yield from ((task, ()) for task in self._files)
        elif not region.is_empty:
            inside = region.expression(self.schema)
            for task in self._files_for(inside):
                if any(batch.filter(inside).num_rows for batch in self._read(task, region.columns)):
                    rows = (batch.cast(self.schema).filter(~inside) for batch in self._read(task, self.schema.names))
                    yield task, rows

    def _change_columns(self, transaction: Transaction, change: Change) -> None:
        wanted = change.rows.schema
        if not change.dropped_columns and len(wanted) == len(self.schema):
            return
        if change.dropped_columns:
            with transaction.update_schema() as update:
                for name in change.dropped_columns:
                    update.delete_column((name,))
        with transaction.update_schema() as update:
            new = (
                field for field in wanted if field.name in change.dropped_columns or field.name not in self.schema.names
            )
            update.union_by_name(pa.schema(new))
        if transaction.table_metadata.schema().as_arrow().names != wanted.names:
            with transaction.update_schema() as update:
                for name in reversed(wanted.names):
                    update.move_first((name,))


def data_files(transaction: Transaction, rows: Iterable[pa.RecordBatch]) -> Iterator[DataFile]:
    """Write the rows as files that the table does not have yet."""
    for batches in bin_pack_record_batches((batch for batch in rows if batch.num_rows), _FILE_BYTES):
        yield from _dataframe_to_data_files(
            transaction.table_metadata, pa.Table.from_batches(batches), transaction._table.io
        )


def commit_files(
    name: TableName, transaction: Transaction, added: Sequence[DataFile], removed: Sequence[DataFile], notes: Notes
) -> None:
    """Snapshots expire, so tokens are properties of the table. An empty PREPARED marks a snapshot as dq's."""
    summary = {PREPARED: notes.prepared or "", **({WRITE_ID: notes.write_id} if notes.write_id else {})}
    update = transaction.update_snapshot(summary)
    with update.overwrite() if removed else update.fast_append() as snapshot:
        if removed:
            # This only says in which manifests to look for the files.
            snapshot.delete_by_predicate(AlwaysTrue())
        for file in removed:
            snapshot.delete_data_file(file)
        for file in added:
            snapshot.append_data_file(file)
    if notes.tokens:
        transaction.set_properties({key: str(token) for key, token in notes.tokens.items()})
    try:
        transaction.commit_transaction()
    except CommitFailedException:
        raise WriteConflict.on(name) from None
