"""Reading the figures that `drift` rules recorded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from dq.core.column_metrics import ColumnMetrics, Figure
from dq.store.database import reading
from dq.store.identity import as_moment, digest
from dq.store.runs import RanUnder
from dq.store.tables import runs


@dataclass(frozen=True)
class DriftPoint:
    report_id: str
    data_time: datetime
    """The time that the run's data is for."""
    figures: list[Figure]


@dataclass(frozen=True)
class ColumnHistory:
    """A column's figures in runs that are compared with each other."""

    id: str
    column: str
    where: str | None
    dag_id: str | None
    task_id: str | None
    map_index: int
    points: list[DriftPoint]
    """Oldest first."""


def column_metrics_in(details: Mapping[str, Any]) -> tuple[ColumnMetrics, ...]:
    return tuple(
        ColumnMetrics(**each | {"figures": [Figure(**figure) for figure in each["figures"]]})
        for each in details.get("column_metrics", ())
    )


def column_histories(
    contract_id: str, limit: int, shown: Callable[[RanUnder, ColumnMetrics], ColumnMetrics]
) -> list[ColumnHistory]:
    """From the contract's latest runs. `shown` gives the stored figures as a reader may see them."""
    of_run = ("report_id", "contract_version", "contract_checksum", "dag_id", "task_id", "map_index", "series")
    latest = (
        sa.select(*(runs.c[name] for name in of_run), runs.c.data_time, runs.c.executed_at, runs.c.details)
        .where(runs.c.contract_id == contract_id)
        .order_by(runs.c.executed_at.desc())
    )
    with reading() as connection:
        rows = connection.execute(latest.limit(limit)).all()
    histories: dict[str, ColumnHistory] = {}
    for run in sorted(rows, key=lambda run: (run.data_time, run.executed_at)):
        under = RanUnder(contract_id, run.contract_version, run.contract_checksum)
        for stored in column_metrics_in(run.details):
            id, metrics = digest(run.series, stored.column, stored.where), shown(under, stored)
            empty = ColumnHistory(id, metrics.column, metrics.where, run.dag_id, run.task_id, run.map_index, [])
            points = histories.setdefault(id, empty).points
            # Two rules may record different figures of one column.
            if not points or points[-1].report_id != run.report_id:
                points.append(DriftPoint(run.report_id, as_moment(run.data_time), []))
            points[-1].figures.extend(metrics.figures)
    return list(histories.values())
