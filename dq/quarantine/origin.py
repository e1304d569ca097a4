"""What a release needs to know of the run that held a row. It is stored with the row, as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, fields, replace
from datetime import datetime
from typing import Any

from dq.backends.resolve import resolve_backend
from dq.checks.request import CheckRequest, RemoteTable, ResolvedTable
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.core.names import TableName
from dq.core.run import RunContext
from dq.core.table import Metadata, Table
from dq.writes.commit import PendingWrite
from dq.writes.modes.append import Append
from dq.writes.modes.base import WriteMode
from dq.writes.modes.merge import IfConflicts, Merge

FORMAT = 2
# The other options of a run apply to its releases too. `select` and `tables` have fields of their own.
_NOT_REMEMBERED = {
    *("backend", "on_fail", "record", "max_held", "incremental", "lookback", "copy_only", "select", "tables"),
    "causes",
}


@dataclass(frozen=True)
class Origin:
    """The fields from `replace_where` on are empty in rows of format 1."""

    dataset: str
    table: str | None = None
    """Where the good rows went. None if the bad ones were only copied."""
    keys: Sequence[str] = ()
    if_conflicts: IfConflicts | None = None
    contract_path: str | None = None
    select: Sequence[str] = ()
    sensitive: Sequence[str] = ()
    moments: Mapping[str, str] = field(default_factory=dict)
    """The run's logical date and data interval."""
    replace_where: str | None = None
    partition_key: str | None = None
    schema: str | None = None
    columns: Sequence[str] = ()
    """Those that the batch had."""
    write_id: str | None = None
    backfill: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """The name, schema and catalog of each table that `tables=` gave. Empty for a frame or a file."""
    remote_tables: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """Likewise for those on other connections, each followed by its backend's name."""
    held_for: Sequence[str] = ()
    """The checks that held rows of the batch. Each row's own list changes as it is fixed."""
    after_entry: int = 0
    """The number of the ledger's last entry before the write."""

    @classmethod
    def of(cls, request: CheckRequest, sensitive: frozenset[str]) -> Origin:
        stated = {known.name: getattr(request.options, known.name) for known in fields(CheckOptions)}
        return cls(
            request.own_dataset.name,
            contract_path=str(request.contract.path) if request.contract.path else None,
            select=request.options.globs or (),
            sensitive=sorted(sensitive),
            moments=request.run.moments(),
            partition_key=request.run.partition_key,
            backfill=request.run.backfill,
            options={
                name: value.isoformat() if isinstance(value, datetime) else value
                for name, value in stated.items()
                if name not in _NOT_REMEMBERED and value != getattr(CheckOptions(), name)
            },
        )

    def written_by(self, write: PendingWrite, write_id: str | None, given: ResolvedTable) -> Origin:
        backend, destination = write.stage.session.backend, write.stage.destination
        origin = replace(
            self,
            table=destination.name,
            schema=destination.schema,
            replace_where=write.batch.slice.text if write.batch.slice else None,
            columns=[column.name for column in write.batch.given],
            write_id=write_id,
            after_entry=write.attempt.ledger.last_number()
            if write.stage.target and not write.mode.replaces_table
            else 0,
            tables={
                name: () if backend.capabilities.attaches_frames and not table.schema else astuple(table)
                for name, table in given.others.items()
            },
            remote_tables={
                name: (other.table.name, *astuple(other.table.metadata), other.backend.name)
                for name, other in given.remote.items()
            },
        )
        if isinstance(write.mode, Merge):
            return replace(origin, keys=tuple(write.mode.keys), if_conflicts=write.mode.if_conflicts)
        return origin

    def destination(self, quarantine_table: TableName) -> TableName | None:
        if self.table is None:
            return None
        return TableName(self.table, self.schema or quarantine_table.schema, quarantine_table.catalog)

    def is_for(self, table: TableName) -> bool:
        return self.table is not None and table.could_be(TableName(self.table, self.schema))

    def had(self, column: str) -> bool:
        return not self.columns or column.casefold() in map(str.casefold, self.columns)

    @property
    def remote(self) -> dict[str, RemoteTable]:
        return {
            name: RemoteTable(resolve_backend(backend), Table(str(table), metadata=Metadata(schema, catalog)))
            for name, (table, schema, catalog, backend) in self.remote_tables.items()
        }

    @property
    def release_mode(self) -> WriteMode:
        held_from = (
            Merge(tuple(self.keys), self.if_conflicts or "exception") if self.keys else Append(self.replace_where)
        )
        return held_from.for_release()

    @property
    def release_options(self) -> CheckOptions:
        stated = {known.name: self.options[known.name] for known in fields(CheckOptions) if known.name in self.options}
        if "as_of" in stated:
            stated["as_of"] = datetime.fromisoformat(stated["as_of"])
        return CheckOptions(on_fail="quarantine", select=self.select or None, max_held="100%", **stated)

    @property
    def run(self) -> RunContext:
        moments: dict[str, Any] = {name: datetime.fromisoformat(text) for name, text in self.moments.items()}
        return RunContext(backfill=self.backfill, partition_key=self.partition_key, **moments)

    def to_json(self) -> str:
        stated = {name: value for name, value in asdict(self).items() if value}
        return json.dumps({"format": FORMAT} | stated, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Origin:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise UsageError("These rows were held by a newer release of dq. Upgrade airflow-dq-toolkit.")
        return cls(**{known.name: stored[known.name] for known in fields(cls) if known.name in stored})
