"""Deciding whether a batch may be published, and under quarantine without which of its rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Protocol

from dq.checks.request import Evaluation, Job
from dq.contracts.model import Check
from dq.core.names import TableName
from dq.core.report import Report, Result, worst
from dq.rules.builtin.run_anomaly import RunAnomaly
from dq.rules.builtin.unique import Unique
from dq.rules.measures import BadRows
from dq.rules.subject import Subject

MAX_ROUNDS = 100

_SUBQUERY = re.compile(r"\b(select|from)\b", re.IGNORECASE)


class Batch(Protocol):
    """Rows from which the bad ones can be taken out."""

    def evaluate(self, job: Job) -> Evaluation:
        """Check the rows that are left."""

    def set_apart(self, found: Evaluation, subject: Subject, bad_rows: Mapping[str, BadRows]) -> int:
        """Take these rows out, and return how many they were."""


def audit(batch: Batch, job: Job, *, keys_shift: bool = False) -> Report:
    """The report, with `published` saying whether the rows that are left may go on."""
    found = batch.evaluate(job)
    report, policy = found.report, job.options.on_fail
    if policy != "quarantine" or report.status != "fail":
        return replace(report, published=report.status != "error" and (report.status != "fail" or policy == "warn"))
    if refusal := beyond_holding(found, job):
        return refusal
    report = sift(batch, job, found, keys_shift=keys_shift)
    if report.published and any(map(_judges_good_rows, report.results)):
        report = _with_table_checks(report, batch.evaluate(replace(job, only="table")).report)
    if report.published and any(result.status == "fail" and not result.row_level for result in report.results):
        return _refused(report, f"A table-level check fails on what is left without {report.rows_held:,} bad rows.")
    return replace(report, published=report.published and report.status != "error")


def beyond_holding(found: Evaluation, job: Job) -> Report | None:
    """The refusal, if it is plain from the first look that holding rows would not do."""
    report = found.report
    failed = [result for result in report.results if result.status == "fail"]
    if report.status == "error" or not found.bad_rows:
        return replace(report, published=False)
    if any(result.rule == "schema" or result.dataset != report.dataset for result in failed):
        return replace(report, published=False)
    return _too_many(report, job, max(result.rows_failed or 0 for result in failed if result.row_level))


def sift(
    batch: Batch,
    job: Job,
    found: Evaluation,
    *,
    keys_shift: bool = False,
    bad_in: Callable[[Evaluation], Mapping[str, BadRows]] = lambda found: found.bad_rows,
) -> Report:
    """Set bad rows apart, and then those that only their absence makes bad, such as the children of a held parent.

    `keys_shift` says that a held row leaves the one in place that it would have updated.
    """
    report, held = found.report, 0
    ran = {result.check_name for result in report.results}
    again = [c.name for c in job.own_dataset.checks if c.name in ran and _reads_other_rows(c, job, keys_shift)]
    for _ in range(MAX_ROUNDS):
        if not (found.subject and (bad_rows := bad_in(found))):
            return replace(report, rows_held=held, published=True)
        held += batch.set_apart(found, found.subject, bad_rows)
        if refusal := _too_many(report, job, held):
            return refusal
        if not again:
            return replace(report, rows_held=held, published=True)
        found = batch.evaluate(replace(job, only="rows", options=replace(job.options, select=again)))
        later = {result.check_name: result for result in found.report.results}
        report = replace(report, results=[_together(r, later.get(r.check_name)) for r in report.results])
        if found.report.status == "error":
            return replace(report, published=False)
    return _refused(report, f"Holding rows still made others bad after {MAX_ROUNDS} rounds. Mend the first ones.")


def _reads_other_rows(check: Check, job: Job, keys_shift: bool) -> bool:
    if check.rule is None:
        return False
    own = [TableName.parse(name) for name in (job.own_dataset.name, job.own_dataset.table)]
    return (
        (keys_shift and isinstance(check.rule, Unique))
        or any(name.could_be(TableName.parse(other)) for other in check.rule.other_datasets() for name in own)
        or any(
            text and _SUBQUERY.search(text) and name.name.casefold() in text.casefold()
            for text in check.rule.written_sql()
            for name in own
        )
    )


def _together(first: Result, later: Result | None) -> Result:
    if later is None or (later.status != "fail" and worst([first.status, later.status]) == first.status):
        return first
    if first.status == later.status == "fail":
        failed = (first.rows_failed or 0) + (later.rows_failed or 0)
        return replace(first, rows_failed=failed, observed_value=str(failed))
    return replace(later, rows_scanned=first.rows_scanned)


def _judges_good_rows(result: Result) -> bool:
    # runAnomaly compares the whole input with earlier runs' inputs.
    return not result.row_level and result.rule not in ("schema", RunAnomaly.rule_name)


def _with_table_checks(report: Report, on_good_rows: Report) -> Report:
    later = {result.check_name: result for result in on_good_rows.results}
    results = [later.get(r.check_name, r) if _judges_good_rows(r) else r for r in report.results]
    return replace(report, results=results, duration_ms=report.duration_ms + on_good_rows.duration_ms)


def _too_many(report: Report, job: Job, bad: int) -> Report | None:
    most = job.options.max_held_rows(report.row_count or 0)
    if bad <= most:
        return None
    return _refused(report, f"At least {bad:,} rows are bad, and max_held lets quarantine hold {most:,}.")


def _refused(report: Report, why: str) -> Report:
    return replace(report, published=False, rows_held=0, notes=[*report.notes, why])
