"""What the runs found."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

from fastapi import Depends, HTTPException, Query, Request, Response
from pydantic import AfterValidator, TypeAdapter, with_config

from dq.core.limits import CONTRACT_CHECKS
from dq.core.report import STATUSES, Approval, Protection, Result, Skipped, TableRef
from dq.core.run import RunContext, in_utc
from dq.service.overview import ContractOverview, contract_overviews
from dq.service.stored_results import MaskedAsNow
from dq.store import results as stored_results
from dq.store import runs, summaries
from dq.store.check_runs import CheckRuns, check_runs
from dq.store.paging import Page
from dq.store.related_runs import OtherRun, related_runs
from dq.web import limits
from dq.web.host import host_of
from dq.web.limits import Offset, PageSize
from dq.web.routes.refs import id_and_version
from dq.web.routing import Answer, guarded_router

router = guarded_router()

_UNPAGED_RESULTS = 500


def _in_utc(moment: datetime) -> datetime:
    try:
        return in_utc(moment)
    except OverflowError:
        raise ValueError("must be within the years 1 to 9999 in UTC") from None


Moment = Annotated[datetime, AfterValidator(_in_utc)]


async def _listing(
    offset: Offset = 0, by: Literal["executed_at", "data_time"] = "executed_at", partial_passes: bool = True
) -> runs.Listing:
    return runs.Listing(offset, by, partial_passes)


Listing = Annotated[runs.Listing, Depends(_listing)]


@with_config(Answer.model_config)
@dataclass(frozen=True)
class RunDetail(runs.RunSummary):
    owner: str | None
    backend: str
    task_url: str | None
    scope: str | None
    select: list[str]
    exclude: list[str]
    published: bool | None
    table: TableRef | None
    quarantine_table: TableRef | None
    protection: Protection | None
    good_table: TableRef | None
    refused_table: TableRef | None
    approval: Approval | None
    duration_ms: int
    results: list[Result]
    skipped: list[Skipped]
    learning: str | None
    notes: list[str]
    held_by_check: dict[str, int]
    later_run: OtherRun | None
    table_seen_again_at: datetime | None
    failed_siblings: tuple[OtherRun, ...]


# Writing out a thousand histories costs as much as the rest of an overview.
_overview_json = lru_cache(summaries.REMEMBERED)(TypeAdapter(ContractOverview).dump_json)


@router.get("/overview", response_model=list[ContractOverview])
def overview(everything: Annotated[bool, Query(alias="all")] = False) -> Response:
    """How each contract that has run stands; with `all`, also those that never ran or do not load."""
    shown = (_overview_json(contract) for contract in contract_overviews() if everything or contract.report_id)
    return Response(b"[%b]" % b",".join(shown), media_type="application/json")


@router.get("/results")
def results(
    request: Request,
    contract: str | None = None,
    dag_id: str | None = None,
    status: str | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    limit: PageSize = 100,
    offset: Offset = 0,
) -> Page[stored_results.StoredResult] | list[stored_results.StoredResult]:
    """Results, newest first. With no parameter but `contract`, a bare list of up to 500."""
    paged = not {"dag_id", "status", "since", "until", "limit", "offset"}.isdisjoint(request.query_params)
    contract_id, version = id_and_version(contract)
    page = stored_results.find_results(
        contract_id=contract_id,
        version=version,
        dag_id=dag_id or None,
        status=status or None,
        since=since,
        until=until,
        limit=limit if paged else _UNPAGED_RESULTS,
        offset=offset,
        shown=MaskedAsNow().result,
    )
    return page if paged else page.items


@router.get("/trends")
def trends(listing: Listing, contract: str | None = None, limit: PageSize = 60) -> list[runs.RunSummary]:
    """The latest runs, oldest first."""
    contract_id, version = id_and_version(contract)
    return runs.trends(contract_id, version=version, limit=limit, listing=listing)


@router.get("/runs/{report_id}")
def run(report_id: str, request: Request) -> RunDetail:
    """One run in full, its worst results first."""
    stored = runs.find_run(report_id)
    if stored is None:
        raise HTTPException(404, f"There is no run {report_id!r}. It may have been pruned, or not be recorded yet.")
    summary = stored.summary
    report = MaskedAsNow().report(stored.report)
    task = RunContext(summary.dag_id, summary.run_id, summary.task_id, summary.map_index)
    known: dict[str, Any] = vars(report) | vars(summary) | vars(related_runs(report_id))
    known["learning"] = stored.learning
    known["results"] = sorted(report.results, key=lambda result: -STATUSES.index(result.status))
    known["task_url"] = host_of(request).task_url(request, task)
    known["held_by_check"] = {held.check_name: held.total for held in report.held}
    return RunDetail(**{name: known[name] for name in RunDetail.__dataclass_fields__})


@router.get("/grid")
def grid(
    contract: str,
    listing: Listing,
    limit: Annotated[int, Query(ge=0, le=limits.GRID_RUNS)] = 30,
    checks: Annotated[int, Query(ge=0, le=CONTRACT_CHECKS)] = 200,
) -> runs.Grid:
    """The latest runs by their checks, those that did worst first."""
    contract_id, version = id_and_version(contract)
    return runs.grid(contract_id or "", version=version, limit=limit, max_checks=checks, listing=listing)


@router.get("/checks/runs")
def runs_of_check(
    contract: str, check: str, limit: PageSize = 60, offset: Offset = 0, partial_passes: bool = True
) -> CheckRuns:
    """One check in all the runs that had it, newest first by the time of their data, and since when it fails."""
    contract_id, version = id_and_version(contract)
    return check_runs(
        contract_id or "",
        check,
        version=version,
        limit=limit,
        offset=offset,
        partial_passes=partial_passes,
        shown=MaskedAsNow().result,
    )


@router.get("/checks/history")
def check_history(contract: str, check: str, limit: PageSize = 60) -> list[stored_results.CheckPoint]:
    """One check in the latest runs that had it, oldest first."""
    contract_id, version = id_and_version(contract)
    return stored_results.check_history(
        contract_id or "", check, version=version, limit=limit, shown=MaskedAsNow().result
    )
