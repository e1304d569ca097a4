"""What a mute does to a result. It never makes a `pass` of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dq.checks.request import CheckRequest
from dq.core.report import Result
from dq.sql.columns import Relation


def let_through(results: Sequence[Result], request: CheckRequest, batch: Relation | None = None) -> list[Result]:
    """A failure that is let through becomes a warning. `batch` is the staging table, if the rows are to be written."""
    if not any(result.status == "fail" for result in results):
        return list(results)
    mutes = request.mutes()

    def judged(result: Result) -> Result:
        muted = mutes.get(result.check_name)
        if result.status == "fail" and muted and muted.let_through and _can_be_written(result, batch):
            return replace(result, status="warn", muted=muted)
        return result

    return list(map(judged, results))


def _can_be_written(result: Result, batch: Relation | None) -> bool:
    """No commit takes a row that has lost a value, or that a rerun would double. Such rows are held or refused."""
    if batch is None:
        return True
    return result.rule not in ("malformedLine", "slice") and not (result.rule == "type" and batch.raw_columns)
