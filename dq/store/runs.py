"""Reading runs: a trend, one in full, and the grid of checks by runs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.engine import Connection, RowMapping

from dq.core.report import Anomaly, Cause, Report, Result, Status
from dq.store.current_state import PARTIAL_PASS, STATUS_RANK
from dq.store.database import reading
from dq.store.identity import as_moment
from dq.store.paging import among, as_dicts
from dq.store.statements import equal_to
from dq.store.tables import results, runs


@dataclass(frozen=True)
class RunSummary:
    report_id: str
    contract_id: str
    contract_version: int
    dataset: str
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    map_index: int
    attempt: int
    executed_at: datetime
    status: Status
    total: int
    passed: int
    warned: int
    failed: int
    errored: int
    rows_failed: int
    row_count: int | None
    rows_held: int
    anomalous: bool
    anomalies: list[Anomaly]
    partial: bool
    """Whether `select` or `exclude` left checks out."""
    slice: str | None
    """The `replace_where` of a write that replaced only part of its table."""
    logical_date: datetime | None
    partition_key: str | None
    data_time: datetime
    """The time that its data is for: its logical date, else its partition's date, else its `as_of`."""


@dataclass(frozen=True)
class Listing:
    """Which of the latest runs to list."""

    offset: int = 0
    """How many of the very latest to pass over."""
    by: Literal["executed_at", "data_time"] = "executed_at"
    partial_passes: bool = True
    """False leaves out passes of only some checks, unless all the runs are partial."""


_LATEST = Listing()


@dataclass(frozen=True)
class RanUnder:
    """The text of a contract that a run had."""

    contract_id: str
    version: int
    checksum: str | None


@dataclass(frozen=True)
class StoredRun:
    summary: RunSummary
    report: Report
    """Its `held` has the totals alone; `dq.store.held` has the rows."""
    learning: str | None
    """Why it was not compared with earlier runs, if it was not."""


@dataclass(frozen=True)
class GridRow:
    check_name: str
    dimension: str
    statuses: list[Status | None]
    """One for each of the grid's runs; None where the check did not run."""


@dataclass(frozen=True)
class Grid:
    runs: list[RunSummary]
    checks: list[GridRow]
    total_checks: int
    total_runs: int
    partial_passes: int
    """How many runs `Listing.partial_passes` leaves out when it is false."""


_DERIVED = {"anomalous": runs.c.anomaly_count > 0, "partial": runs.c.selection != ""}
_IN_DETAILS = ("slice", "logical_date", "partition_key")
_IN_COLUMNS = [name for name in RunSummary.__annotations__ if name not in _IN_DETAILS]
_SUMMARY = [*(_DERIVED[name].label(name) if name in _DERIVED else runs.c[name] for name in _IN_COLUMNS), runs.c.details]
OF_RESULT = [column for column in results.c if column.name in (*Result.__annotations__, "sample_json", "details")]


def trends(
    contract_id: str | None = None, *, version: int | None = None, limit: int = 60, listing: Listing = _LATEST
) -> list[RunSummary]:
    """The latest runs, oldest first."""
    with reading() as connection:
        return list(
            _latest(
                connection, _listed(connection, contract_id, version, listing.partial_passes), limit, listing
            ).values()
        )


def find_run(report_id: str) -> StoredRun | None:
    with reading() as connection:
        rest = runs.c.number, runs.c.owner, runs.c.contract_checksum, runs.c.learning
        run = connection.execute(sa.select(*_SUMMARY, *rest).where(runs.c.report_id == report_id)).first()
        if not run:
            return None
        own = sa.select(*OF_RESULT).where(results.c.run == run.number).order_by(results.c.result_id)
        found = [as_result(row) for row in as_dicts(connection.execute(own))]
    report = Report.from_dict({**run.details, **run._mapping, "id": report_id, "results": found})
    return StoredRun(_as_summary(run._mapping), report, run.learning)


def grid(
    contract_id: str, *, version: int | None = None, limit: int = 30, max_checks: int = 200, listing: Listing = _LATEST
) -> Grid:
    """The latest runs, oldest first, by their checks. The worst checks come first, so a cut drops passes."""
    with reading() as connection:
        every_run, telling = (_listed(connection, contract_id, version, too) for too in (True, False))
        latest = _latest(connection, every_run if listing.partial_passes else telling, limit, listing)
        in_all, in_telling = _count(connection, every_run), _count(connection, telling)
        names = _worst_first(connection, latest)
        chosen = among(results.c.run, list(latest)), results.c.check_name.in_(names[:max_checks])
        cells = sa.select(results.c.check_name, results.c.run, results.c.status, results.c.result_id).where(*chosen)
        statuses: dict[str, dict[int, Status]] = {name: {} for name in names[:max_checks]}
        newest: dict[str, int] = {}
        for name, run, status, result_id in connection.execute(cells).all():
            statuses[name][run] = status
            newest[name] = max(result_id, newest.get(name, 0))
        of_newest = among(results.c.result_id, list(newest.values()))
        found = connection.execute(sa.select(results.c.check_name, results.c.dimension).where(of_newest))
        dimensions = {name: dimension for name, dimension in found}  # noqa: C416
    rows = [
        GridRow(name, dimensions[name], [by_run.get(run) for run in latest])
        for name, by_run in statuses.items()
        if name in dimensions
    ]
    return Grid(
        list(latest.values()), rows, len(names), in_all if listing.partial_passes else in_telling, in_all - in_telling
    )


def summaries_of(connection: Connection, chosen: sa.Select[Any]) -> list[RunSummary]:
    """The runs that a query on `runs` chooses, in its order."""
    return [_as_summary(row) for row in connection.execute(chosen.with_only_columns(*_SUMMARY)).mappings()]


def _worst_first(connection: Connection, of_runs: dict[int, RunSummary]) -> list[str]:
    """The names of the runs' checks. Only problems are ranked, which spares sorting the passes."""
    name = results.c.check_name
    troubled = among(results.c.run, [number for number, run in of_runs.items() if run.status != "pass"])
    problems = sa.select(name).where(troubled, results.c.status != "pass").group_by(name)
    ranked = connection.execute(problems.order_by(sa.func.max(STATUS_RANK).desc(), name)).scalars().all()
    every = sa.select(name).where(among(results.c.run, list(of_runs))).distinct().subquery()
    by_name = connection.execute(sa.select(every).order_by(every.c.check_name)).scalars().all()
    return list(dict.fromkeys([*ranked, *by_name]))


def _listed(
    connection: Connection, contract_id: str | None, version: int | None, partial_passes: bool
) -> sa.Select[Any]:
    """A query for the runs' numbers."""
    own = equal_to((runs.c.contract_id, contract_id), (runs.c.contract_version, version))
    numbers = sa.select(runs.c.number).where(*own)
    if not partial_passes and connection.execute(numbers.where(runs.c.selection == "").limit(1)).first():
        return numbers.where(~PARTIAL_PASS)
    return numbers


def _count(connection: Connection, numbers: sa.Select[Any]) -> int:
    return connection.execute(numbers.with_only_columns(sa.func.count(runs.c.number))).scalar_one()


def _latest(connection: Connection, numbers: sa.Select[Any], limit: int, listing: Listing) -> dict[int, RunSummary]:
    order = [runs.c[name] for name in dict.fromkeys((listing.by, "executed_at", "number"))]
    page = numbers.order_by(*(column.desc() for column in order)).limit(limit).offset(listing.offset)
    query = sa.select(runs.c.number, *_SUMMARY).where(runs.c.number.in_(page.correlate(None))).order_by(*order)
    return {row["number"]: _as_summary(row) for row in connection.execute(query).mappings().all()}


def _as_summary(row: RowMapping) -> RunSummary:
    values = {name: row[name] for name in _IN_COLUMNS} | {name: row["details"].get(name) for name in _IN_DETAILS}
    values["logical_date"] = values["logical_date"] and datetime.fromisoformat(values["logical_date"])
    values["data_time"] = as_moment(row["data_time"])
    values["anomalies"] = [Anomaly(**anomaly) for anomaly in row["anomalies"]]
    return RunSummary(**values)


def as_result(row: dict[str, Any]) -> dict[str, Any]:
    # airflow-dq left these three NULL in an error.
    for name, empty in (("observed_value", ""), ("expected", ""), ("duration_ms", 0)):
        row[name] = row[name] or empty
    row["sample"] = json.loads(row["sample_json"]) if row["sample_json"] else []
    row.update(row.pop("details"))
    row["causes"] = [Cause(**cause) for cause in row.get("causes", ())]
    return row
