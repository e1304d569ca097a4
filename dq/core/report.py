"""What a run of a contract found."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from dq.core import render
from dq.core.column_metrics import ColumnMetrics
from dq.core.run import now

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Status = Literal["pass", "warn", "fail", "error"]
Severity = Literal["blocking", "warning"]
Protection = Literal["before_publish", "in_transaction", "after_write"]
Row = dict[str, Any]
"""A table's row with JSON-safe values, its sensitive columns masked."""

STATUSES: tuple[Status, ...] = ("pass", "warn", "fail", "error")


def worst(statuses: Iterable[Status]) -> Status:
    """The worst status. With none, nothing was verified, which is an error."""
    return max(statuses, key=STATUSES.index, default="error")


@dataclass(frozen=True)
class Muted:
    """The mute that a check ran under. It sends no alert."""

    until: str
    """In ISO 8601."""
    by: str
    reason: str
    let_through: bool = False
    """Whether the mute made a `warn` of this result, which would have been a `fail`."""


@dataclass(frozen=True)
class Approval:
    """Who had a refused batch published after all, and why."""

    at: str
    """In ISO 8601."""
    by: str
    reason: str


@dataclass(frozen=True)
class Cause:
    """The rows that have `value` in `column`, where a check's bad rows gather. The shares run from 0 to 1."""

    column: str
    value: str | int | float | bool | None
    """For a date or a timestamp, a period such as `2026-03-05` or `2026-03-05 to 2026-03-09`."""
    share_of_bad: float
    share_of_all: float


@dataclass(frozen=True)
class Result:
    """One check's verdict. In an `error`, `observed_value` is the message and the counts are None."""

    check_name: str
    dataset: str
    dimension: str
    severity: Severity
    status: Status
    observed_value: str
    expected: str
    rows_scanned: int | None = None
    rows_failed: int | None = None
    sample: list[Row] = field(default_factory=list)
    rule: str = ""
    columns: list[str] = field(default_factory=list)
    """The checked columns, named as in the sample."""
    row_level: bool = False
    """Whether `rows_failed` counts rows, which can be sampled and held."""
    failed_groups: list[Row] = field(default_factory=list)
    sql: str | None = None
    """A query that finds the bad rows."""
    duration_ms: int = 0
    causes: list[Cause] = field(default_factory=list)
    """Where the bad rows gather, strongest first."""
    muted: Muted | None = None
    sql_setup: str | None = None
    """The statement to run before `sql`, if its rows may depend on the session's time zone."""
    sql_note: str | None = None
    """When `sql` gives other rows than the check saw, or why there is none."""


@dataclass(frozen=True)
class Skipped:
    """Something in the contract that was not checked, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class Anomaly:
    """A metric of this run that is unusual compared with the contract's earlier runs."""

    metric: str
    value: float
    baseline: float
    spread: float
    message: str


@dataclass(frozen=True)
class HeldRows:
    """The rows that quarantine held for one check: the true total, and some of them for the dashboard."""

    check_name: str
    total: int
    rows: list[Row] = field(default_factory=list)
    row_ids: list[str] = field(default_factory=list)
    """The id of each of `rows` in the quarantine table, if they went to one."""


@dataclass(frozen=True)
class TableRef:
    """Where a table is. `backend` is a configured name, or a URL without its password."""

    backend: str
    name: str
    schema: str | None = None
    catalog: str | None = None


@dataclass(frozen=True, repr=False)
class Report:
    """The results of one contract on one table, file or frame.

    Attributes:
        contract_id: The contract's id.
        contract_version: The contract's version.
        dataset: The name of what was checked.
        results: One result for each check that ran.
        skipped: What the contract asks for and this run did not check, with the reasons.
        owner: The contract's owner, who gets its alerts.
        contract_checksum: The SHA-256 of the contract's text.
        backend: What the backend's name resolved to, without the password.
        table: The table that was checked or published; None for a frame or a file.
        scope: Which rows were covered, if not all.
        select: The globs that chose the checks, if not all of them ran.
        row_count: How many rows were covered; None if they could not be counted.
        rows_held: How many rows quarantine held.
        held: For each check, how many rows it held, and some of them.
        quarantine_table: The table that has the held rows.
        published: Whether the rows (under quarantine, the good ones) were passed on; None if the run only checked.
        notes: What else the reader should know, such as where a refused batch can be queried.
        anomalies: The metrics that are unusual compared with earlier runs.
        id: The run's id in the store and in the dashboard's links.
        executed_at: When the run took place.
        as_of: The time that ages were measured from.
        duration_ms: How long the run took, in milliseconds.
        slice: The `replace_where` of a write that replaced only part of its table.
        exclude: The globs that left checks out. Those checks are listed under `skipped`.
        protection: When the rows were checked: "before_publish" in a staging table, "in_transaction" before the write
            was committed, or "after_write" when readers could see them already. None if no table was checked.
        good_table: The table that has the rows that passed, without those that failed; None if there is none.
        refused_table: The table that the batch was kept in when it was refused; None if it was not.
        approval: Who had the batch published although it failed, when and why; None if nobody did.
        from_contracts_folder: Whether the contract's file was in the contracts folder; None if that was not noted.
        column_metrics: The figures that `drift` rules recorded, each with its usual range once that is known.
        column_types: The columns of what was checked, with their types as the engine writes them.
    """

    contract_id: str
    contract_version: int
    dataset: str
    results: list[Result]
    skipped: list[Skipped] = field(default_factory=list)
    owner: str | None = None
    contract_checksum: str = ""
    backend: str = ""
    table: TableRef | None = None
    scope: str | None = None
    select: list[str] = field(default_factory=list)
    row_count: int | None = None
    rows_held: int = 0
    held: list[HeldRows] = field(default_factory=list)
    quarantine_table: TableRef | None = None
    published: bool | None = None
    notes: list[str] = field(default_factory=list)
    anomalies: list[Anomaly] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    executed_at: datetime = field(default_factory=now)
    as_of: datetime = field(default_factory=now)
    duration_ms: int = 0
    slice: str | None = None
    exclude: list[str] = field(default_factory=list)
    protection: Protection | None = None
    good_table: TableRef | None = None
    refused_table: TableRef | None = None
    approval: Approval | None = None
    from_contracts_folder: bool | None = None
    column_metrics: list[ColumnMetrics] = field(default_factory=list)
    column_types: dict[str, str] = field(default_factory=dict)

    @property
    def contract(self) -> str:
        return f"{self.contract_id}@v{self.contract_version}"

    @property
    def status(self) -> Status:
        return worst(result.status for result in self.results)

    @property
    def is_partial(self) -> bool:
        """Whether `select` or `exclude` left checks out, so that a pass does not stand for the whole contract."""
        return bool(self.select or self.exclude)

    @property
    def counts(self) -> dict[Status, int]:
        return {status: sum(result.status == status for result in self.results) for status in STATUSES}

    @property
    def problems(self) -> list[Result]:
        """The results that did not pass, worst first."""
        found = (result for result in self.results if result.status != "pass")
        return sorted(found, key=lambda result: -STATUSES.index(result.status))

    def summary(self) -> str:
        """The verdict and its chief causes, in a few lines."""
        return render.summary(self)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON."""
        moments = {"executed_at": self.executed_at.isoformat(), "as_of": self.as_of.isoformat()}
        return {"contract": self.contract, "status": self.status, "counts": self.counts} | asdict(self) | moments

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Report:
        """The inverse of `to_dict`.

        Args:
            data: What `to_dict` returned, in this release or an earlier one.
        """
        return _adapter().validate_python({f.name: data[f.name] for f in fields(cls) if f.name in data})

    def __str__(self) -> str:
        return render.as_text(self)

    def __repr__(self) -> str:
        return f"<Report {self.contract} {self.status}>"

    def _repr_html_(self) -> str:
        return render.as_html(self)


@cache
def _adapter() -> TypeAdapter[Report]:
    from pydantic import TypeAdapter

    return TypeAdapter(Report)
