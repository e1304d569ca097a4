"""Reading results across runs."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import Result, Status
from dq.store.database import reading
from dq.store.identity import as_moment
from dq.store.paging import Page, among, as_dicts, window
from dq.store.runs import RanUnder, as_result
from dq.store.statements import equal_to
from dq.store.tables import alerts, results, runs

_COUNT_OF = {None: runs.c.total, "pass": runs.c.passed, "warn": runs.c.warned, "fail": runs.c.failed}
_COUNT_OF["error"] = runs.c.errored

Shown = Callable[[RanUnder, Result], Result]
"""Gives a stored result as a reader may see it."""


@dataclass(frozen=True)
class StoredResult:
    report_id: str
    contract_id: str
    contract_version: int
    owner: str | None
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    dataset: str
    check_name: str
    dimension: str
    severity: str
    status: Status
    observed_value: str | None
    expected: str | None
    rows_scanned: int | None
    rows_failed: int | None
    sample_json: str | None
    sample_ref: str | None
    executed_at: datetime
    duration_ms: int | None
    attempt: int
    alerted: bool


@dataclass(frozen=True)
class CheckPoint:
    report_id: str
    executed_at: datetime
    status: Status
    observed_value: str | None
    expected: str | None
    rows_scanned: int | None
    rows_failed: int | None
    run_id: str | None
    map_index: int
    data_time: datetime
    partial: bool
    """Whether `select` or `exclude` left other checks out of the run."""


def find_results(
    *,
    contract_id: str | None = None,
    version: int | None = None,
    dag_id: str | None = None,
    status: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int = 100,
    offset: int = 0,
    shown: Shown | None = None,
) -> Page[StoredResult]:
    """Newest run first. `since` is inclusive and `until` exclusive."""
    if status not in _COUNT_OF:
        return Page([], 0)
    of_run = equal_to((runs.c.contract_id, contract_id), (runs.c.contract_version, version), (runs.c.dag_id, dag_id))
    of_result = equal_to((results.c.status, status))
    all_in_range = []
    if since:
        of_run.append(runs.c.executed_at >= since)
        of_result.append(results.c.executed_at >= since)
        all_in_range.append(runs.c.started_at >= since)
    if until:
        of_run.append(runs.c.started_at < until)
        of_result.append(results.c.executed_at < until)
        all_in_range.append(runs.c.executed_at < until)
    size: sa.ColumnElement[Any] = _COUNT_OF[status]
    if all_in_range:
        counted = sa.select(sa.func.count()).where(results.c.run == runs.c.number, *of_result).scalar_subquery()
        size = sa.case((sa.and_(*all_in_range), size), else_=counted)
    newest_first = runs.c.executed_at.desc(), runs.c.number.desc()
    groups = sa.select(runs.c.number, size.label("size")).select_from(runs).where(*of_run).order_by(*newest_first)
    with reading() as connection:
        found = window(connection, groups, limit, offset, newest_first_by=runs.c.executed_at)
        page = (
            _stored_results()
            .where(among(runs.c.number, found.groups), *of_result)
            .order_by(*newest_first, results.c.executed_at.desc(), results.c.result_id.desc())
        )
        rows = as_dicts(connection.execute(page.limit(limit).offset(found.skip))) if found.groups else []
    return Page([StoredResult(**_as_shown(row, shown)) for row in rows], found.total)


def check_history(
    contract_id: str, check_name: str, *, version: int | None = None, limit: int = 60, shown: Shown | None = None
) -> list[CheckPoint]:
    """One check in the latest runs that had it, oldest first."""
    own = [runs.c.contract_id == contract_id, results.c.check_name == check_name]
    own += equal_to((runs.c.contract_version, version))
    with reading() as connection:
        return check_points(connection, own, [runs.c.executed_at.desc()], limit, 0, shown)[::-1]


def check_points(
    connection: Connection, where: Sequence[Any], order: Sequence[Any], limit: int, offset: int, shown: Shown | None
) -> list[CheckPoint]:
    """`where` and `order` may use the columns of `runs` and of `results`."""
    query = _stored_results(with_alerts=False).add_columns(runs.c.map_index, runs.c.data_time, runs.c.selection)
    points = []
    for stored in as_dicts(connection.execute(query.where(*where).order_by(*order).limit(limit).offset(offset))):
        row = _as_shown(stored, shown)
        row.update(data_time=as_moment(row["data_time"]), partial=bool(row["selection"]))
        points.append(CheckPoint(*(row[name] for name in CheckPoint.__annotations__)))
    return points


def _as_shown(row: dict[str, Any], shown: Shown | None) -> dict[str, Any]:
    under = RanUnder(row["contract_id"], row["contract_version"], row.pop("contract_checksum"))
    details = row.pop("details")
    if shown is None:
        return row
    known = as_result(row | {"details": details})
    stored = Result(**{name: known[name] for name in Result.__annotations__ if name in known})
    if (result := shown(under, stored)) == stored:
        return row
    sample = json.dumps(result.sample) if result.sample else None
    return row | {"observed_value": result.observed_value, "sample_json": sample}


def _stored_results(*, with_alerts: bool = True) -> sa.Select[Any]:
    delivered = sa.exists().where(alerts.c.kind == "failure", alerts.c.delivered_at.is_not(None))
    for_report = delivered.where(alerts.c.report_id == runs.c.report_id)
    for_dag_run = delivered.where(*(alerts.c[name] == runs.c[name] for name in ("contract_id", "run_id", "dag_id")))
    alerted = results.c.alerted | (results.c.status.in_(("fail", "error")) & (for_report | for_dag_run))
    of_run = ("report_id", "contract_id", "contract_version", "owner", "dag_id", "run_id")
    columns = [
        (runs if name in of_run else results).c[name] for name in StoredResult.__annotations__ if name != "alerted"
    ]
    columns += [runs.c.contract_checksum, results.c.details]
    return sa.select(*columns, *([alerted.label("alerted")] if with_alerts else [])).join_from(runs, results)
