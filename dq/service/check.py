"""Checking a table, a file or a frame now."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dq.checks.request import Job
from dq.checks.runner import evaluate, explain, unreadable
from dq.core.check_options import CheckOptions
from dq.core.errors import BackendError, FileError
from dq.core.run import RunContext
from dq.core.table import Metadata, Table
from dq.service.policy import Outcome as Outcome
from dq.service.policy import conclude
from dq.service.targets import Target

log = logging.getLogger(__name__)


def check(
    target: Any,
    contract: Any,
    options: CheckOptions,
    run: RunContext,
    progress: Callable[[str], None] = lambda step: None,
) -> Outcome:
    """Check, record, and raise `ContractViolation` or `CheckError` as the policy says."""
    found = Target.of(target, contract, options)
    log.info("Checking %s against %s in %s", found.dataset.name, found.contract.ref, found.backend.description)
    job = found.job(run, progress)
    if not options.incremental:
        outcome = _run(found, job)
        return conclude(outcome.report, outcome.output, options, run)

    from dq.checks.incremental import Increment

    increment = Increment(job)
    outcome = _run(found, replace(job, new_rows=increment.new_rows))
    outcome = conclude(increment.described(outcome.report), outcome.output, options, run)
    # Under quarantine a failure has been dealt with: its rows are held, and would only be held again.
    if options.record and (outcome.report.status != "fail" or outcome.report.published):
        increment.advance()
    return outcome


def explain_check(target: Any, contract: Any, options: CheckOptions, run: RunContext) -> list[str]:
    """The SQL that a check would run. It reads the catalog, since the SQL depends on the columns' types."""
    found = Target.of(target, contract, options)
    with found.backend.reading() as session:
        return list(explain(session, found.located(session, found.job(run))))


def _run(target: Target, job: Job) -> Outcome:
    try:
        if job.options.on_fail != "quarantine":
            return _look(target, job)
        from dq.quarantine.foreign import check_and_hold

        return check_and_hold(target, job)
    except (BackendError, FileError) as error:
        return Outcome(unreadable(target.backend, job, str(error)), target.value)


def _look(target: Target, job: Job) -> Outcome:
    with target.backend.reading() as session:
        report = evaluate(session, target.located(session, job)).report
    if report.table is None or isinstance(target.value, Table):
        return Outcome(report, target.value)
    where = Metadata(report.table.schema, report.table.catalog)
    return Outcome(report, Table(report.table.name, report.table.backend, where))
