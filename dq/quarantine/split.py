"""Deciding whether a batch may be published, and under quarantine splitting its bad rows off."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from dq.checks.request import CheckRequest, Evaluation
from dq.contracts.model import Check
from dq.core.names import TableName
from dq.core.report import Report, Result, worst
from dq.rules.measures import BadRows
from dq.rules.subject import Subject

MAX_ROUNDS = 100


class Splittable(Protocol):
    """Rows from which the bad ones can be taken out."""

    updates_rows: bool
    """Set for upserts: a held row's old version stays in the target, so keys must be checked again."""

    def evaluate(self, request: CheckRequest) -> Evaluation:
        """Check the rows that are left."""

    def take_out(self, found: Evaluation, subject: Subject, bad_rows: Mapping[str, BadRows]) -> int:
        """Take these rows out, and return how many they were."""


def check_and_split(batch: Splittable, request: CheckRequest) -> Report:
    """The report, with `published` saying whether the rows that are left may go on."""
    found = batch.evaluate(request)
    report, policy = found.report, request.options.on_fail
    if policy != "quarantine" or report.status != "fail":
        return replace(report, published=report.status != "error" and (report.status != "fail" or policy == "warn"))
    if refusal := refusal_at_first_look(found, request):
        return refusal
    report = take_out_bad_rows(batch, request, found)
    on_good_rows = _checks_of_good_rows(report, request)
    if report.published and on_good_rows:
        report = _with_results(report, batch.evaluate(replace(request, only="table")).report, on_good_rows)
    if report.published and any(result.status == "fail" and not result.row_level for result in report.results):
        return _refused(report, f"A table-level check fails on what is left without {report.rows_held:,} bad rows.")
    return replace(report, published=report.published and report.status != "error")


def refusal_at_first_look(found: Evaluation, request: CheckRequest) -> Report | None:
    """The refusal, if the first check already shows that holding rows would not be enough."""
    report = found.report
    failed = [result for result in report.results if result.status == "fail"]
    if report.status == "error" or not found.bad_rows:
        return replace(report, published=False)
    if any(result.rule == "schema" or result.dataset != report.dataset for result in failed):
        return replace(report, published=False)
    return _over_max_held(report, request, max(result.rows_failed or 0 for result in failed if result.row_level))


def take_out_bad_rows(
    batch: Splittable,
    request: CheckRequest,
    found: Evaluation,
    bad_rows_in: Callable[[Evaluation], Mapping[str, BadRows]] = lambda found: found.bad_rows,
) -> Report:
    """Take out the bad rows, then those that fail once these are gone, such as the children of a held parent."""
    report, held = found.report, 0
    ran = {result.check_name for result in report.results if result.row_level}
    again = [c.name for c in request.own_dataset.checks if c.name in ran and _may_change(c, request, batch)]
    for _ in range(MAX_ROUNDS):
        if not (found.subject and (bad_rows := bad_rows_in(found))):
            return replace(report, rows_held=held, published=True)
        held += batch.take_out(found, found.subject, bad_rows)
        if refusal := _over_max_held(report, request, held):
            return refusal
        if not again:
            return replace(report, rows_held=held, published=True)
        found = batch.evaluate(replace(request, only="rows", options=replace(request.options, select=again)))
        later = {result.check_name: result for result in found.report.results}
        report = replace(report, results=[_combined(r, later.get(r.check_name)) for r in report.results])
        if found.report.status == "error":
            return replace(report, published=False)
    return _refused(
        report,
        f"Stopped after {MAX_ROUNDS} rounds: each round of held rows made more rows fail. "
        "Fix the first failures and run again.",
    )


def recheck_with_released_rows(batch: Splittable, request: CheckRequest, report: Report) -> Report:
    """For a retry whose batch has gained released rows: it may have changed since those were checked against it."""
    again = batch.evaluate(replace(request, only="rows", samples=False)).report
    if again.status in ("pass", "warn"):
        return report
    failed = again.problems[0].check_name
    return _refused(report, f"With the rows that were released from an earlier try, {failed} fails. Fix the batch.")


def _may_change(check: Check, request: CheckRequest, batch: Splittable) -> bool:
    """Whether a row that passed this check could fail it once other rows are taken out."""
    if check.rule is None:
        return False
    own = [TableName.parse(name) for name in (request.own_dataset.name, request.own_dataset.table)]
    return (batch.updates_rows and check.rule.compares_keys) or check.rule.reads_other_rows(own)


def _combined(first: Result, later: Result | None) -> Result:
    """One check's result over two rounds."""
    if later is None or (later.status != "fail" and worst([first.status, later.status]) == first.status):
        return first
    if first.status == later.status == "fail":
        failed = (first.rows_failed or 0) + (later.rows_failed or 0)
        return replace(first, rows_failed=failed, observed_value=str(failed))
    return replace(later, rows_scanned=first.rows_scanned)


def _checks_of_good_rows(report: Report, request: CheckRequest) -> set[str]:
    """The table-level checks. A rule on the whole run compares its input with earlier runs', so it is not one."""
    on_the_run = {check.name for check in request.contract.checks if check.rule and check.rule.level == "run"}
    return {r.check_name for r in report.results if not r.row_level and r.rule != "schema"} - on_the_run


def _with_results(report: Report, later: Report, checks: set[str]) -> Report:
    newer = {result.check_name: result for result in later.results if result.check_name in checks}
    results = [newer.get(result.check_name, result) for result in report.results]
    return replace(report, results=results, duration_ms=report.duration_ms + later.duration_ms)


def _over_max_held(report: Report, request: CheckRequest, bad: int) -> Report | None:
    limit = request.options.max_held_rows(report.row_count or 0)
    if bad <= limit:
        return None
    return _refused(report, f"At least {bad:,} rows are bad, and max_held lets quarantine hold {limit:,}.")


def _refused(report: Report, why: str) -> Report:
    return replace(report, published=False, rows_held=0, notes=[*report.notes, why])
