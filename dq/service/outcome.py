"""What becomes of a finished report: it is recorded, and then stops the run or lets it go on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, ContractViolation
from dq.core.report import Report
from dq.core.run import RunContext


@dataclass(frozen=True)
class Outcome:
    report: Report
    output: Any
    """What the next task gets: the target, or under quarantine its good rows."""


def stops(report: Report, options: CheckOptions) -> bool:
    """Under quarantine, a failure stops the run unless holding its rows let the rest be published."""
    if report.status == "fail" and options.on_fail == "quarantine":
        return not report.published
    return report.status == "error" or (report.status == "fail" and options.on_fail == "fail")


def conclude(report: Report, output: Any, options: CheckOptions, run: RunContext) -> Outcome:
    if options.record:
        from dq.service.record import record

        report = record(report, run)
    if stops(report, options):
        raise (CheckError if report.status == "error" else ContractViolation)(report)
    return Outcome(report, output)
