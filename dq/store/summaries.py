"""Reading each contract's current state, for the overview. `current_state.py` keeps it up to date."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from dq.core.report import Status
from dq.store.database import reading
from dq.store.expected_runs import ExpectedRun, soonest
from dq.store.identity import as_moment
from dq.store.tables import held_runs, runs, summaries

# Few contracts run between two overviews, so this many parsed summaries are cached.
REMEMBERED = 4096


# Not frozen, which would double the cost of the many thousands in one overview.
@dataclass(slots=True)
class RunPoint:
    report_id: str
    executed_at: datetime
    status: Status
    partial: bool
    data_time: datetime
    map_index: int


@dataclass(frozen=True)
class SlaStatus:
    check_name: str
    status: Status


@dataclass(frozen=True)
class ContractSummary:
    """A contract, as its worst standing run shows it."""

    contract_id: str
    contract_version: int
    contract_checksum: str
    dataset: str
    owner: str | None
    report_id: str
    dag_id: str | None
    run_id: str | None
    map_index: int
    last_executed_at: datetime
    expected: ExpectedRun | None
    """The run that is due first; None if no DAG has a schedule or a known pace."""
    status: Status
    partial: bool
    """Whether every standing run had a `select` or an `exclude`, so that some checks have no verdict."""
    total: int
    passed: int
    warned: int
    failed: int
    errored: int
    anomalous: bool
    anomaly_count: int
    open_held: int
    problems: list[str]
    """The names of its worst checks."""
    sla: list[SlaStatus]
    history: list[RunPoint]
    """Oldest first."""

    def __hash__(self) -> int:
        return hash(self.report_id)

    @property
    def due_at(self) -> datetime | None:
        return self.expected.due_at if self.expected else None

    @property
    def pass_rate(self) -> float:
        return self.passed / self.total if self.total else 0.0


_OPEN_HELD = sa.select(sa.func.sum(held_runs.c.rows_open)).where(
    held_runs.c.contract_id == summaries.c.contract_id, held_runs.c.rows_open > 0
)
_OF_HEADLINE = (
    *("contract_version", "contract_checksum", "dataset", "owner", "report_id", "dag_id", "run_id"),
    *("map_index", "status", "total", "passed", "warned", "failed", "errored"),
)
_OVERVIEW = sa.select(
    *(summaries.c[name] for name in ("contract_id", "partial", "anomaly_count")),
    *(runs.c[name] for name in _OF_HEADLINE),
    *(
        sa.type_coerce(each, sa.Text).label(each.name)
        for each in (summaries.c.problems, summaries.c.history, runs.c.sla)
    ),
    runs.c.executed_at.label("last_executed_at"),
    (runs.c.anomaly_count > 0).label("anomalous"),
    _OPEN_HELD.scalar_subquery().label("open_held"),
).join_from(summaries, runs, runs.c.number == summaries.c.headline)


def overview() -> list[ContractSummary]:
    """Every contract that has a run, by id. Callers share the summaries, and must not change their lists."""
    with reading() as connection:
        rows = connection.execute(_OVERVIEW).all()
        expected = soonest(connection)
    found = (_summary(expected.get(row.contract_id), *row) for row in rows)
    return sorted(found, key=lambda summary: summary.contract_id)


@lru_cache(REMEMBERED)
def _summary(expected: ExpectedRun | None, *values: Any) -> ContractSummary:
    row = dict(zip(_OVERVIEW.selected_columns.keys(), values, strict=True))
    row["problems"] = json.loads(row["problems"])
    row["sla"] = [SlaStatus(*pair) for pair in json.loads(row["sla"])]
    row["history"] = [_point(*stored) for stored in json.loads(row["history"])]
    row["open_held"] = int(row["open_held"] or 0)
    return ContractSummary(**row, expected=expected)


def _point(id: str, at: str, status: Status, partial: bool, data_time: int | None = None, index: int = -1) -> RunPoint:
    """Release 0.1.0 stored only the first four."""
    executed_at = datetime.fromisoformat(at)
    return RunPoint(id, executed_at, status, partial, executed_at if data_time is None else as_moment(data_time), index)
