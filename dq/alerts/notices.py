"""The results that did not stop a run: warnings, breached SLAs and held rows. Each kind can have its own route."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import Literal, get_args

from dq.alerts.route_lookup import has_own_route
from dq.core import options, settings
from dq.core.errors import SettingsError
from dq.core.report import Report, Result

log = logging.getLogger(__name__)

Notice = Literal["warn", "sla", "held"]
NOTICES: tuple[Notice, ...] = get_args(Notice)
_RANKS = {"pass": 0, "warn": 1, "sla": 1, "held": 2, "fail": 3, "error": 3}


def held_notice(report: Report) -> Notice | None:
    """What the report's failures count as, if quarantine took their rows out. None if they alert as failures."""
    rows_are_out = report.published and report.rows_held and (report.good_table or not report.table)
    if report.status != "fail" or not rows_are_out:
        return None
    if report.rows_held <= _tolerated_rows(report):
        return "warn"
    return "held" if has_own_route(report.owner, "held") else None


def routed(report: Report) -> set[Notice]:
    """The kinds of notice that the report has, and that its owner has a route for."""
    kinds = set(_kinds(report).values())
    return {notice for notice in NOTICES if notice in kinds and has_own_route(report.owner, notice)}


def seen_as(notice: Notice, report: Report) -> Report:
    """The report in which only the checks of that kind fail.

    A check that is worse, or silenced, is left out as if by `exclude`, so that it is not taken for fixed.
    """
    kinds = _kinds(report)
    results = []
    left_out = []
    for result in report.results:
        kind = kinds[result.check_name]
        if _RANKS[kind] > _RANKS[notice]:
            left_out.append(result.check_name)
        else:
            results.append(replace(result, status="fail" if kind == notice else "pass", muted=None))
    return replace(report, results=results, exclude=[*report.exclude, *left_out], approval=None)


def _kinds(report: Report) -> dict[str, str]:
    failure = (None if report.approval else held_notice(report)) or "fail"
    has_sla = any(result.dimension == "sla" and result.status == "warn" for result in report.results)
    sla = "sla" if has_sla and has_own_route(report.owner, "sla") else "warn"

    def kind(result: Result) -> str:
        if result.status != "pass" and result.muted:
            return "fail"
        if result.status == "warn" and result.dimension == "sla":
            return sla
        return failure if result.status == "fail" else result.status

    return {result.check_name: kind(result) for result in report.results}


def _tolerated_rows(report: Report) -> float:
    try:
        limit = settings.get(options.ALERT_IF_HELD_OVER)
    except SettingsError as error:
        log.warning("%s Until then every held row alerts.", error)
        return 0
    return float(limit.removesuffix("%")) * (report.row_count or 0) / 100 if limit.endswith("%") else int(limit)
