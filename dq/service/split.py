"""`dq.split`: a frame's good and bad rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from dq.backends.duckdb.session import DuckDBSession
from dq.checks.runner import evaluate
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, ContractViolation, UsageError
from dq.core.frames import frame_kind
from dq.core.run import RunContext
from dq.quarantine.frame_split import split_frame
from dq.service.inputs import CheckInput, history


def split(
    frame: Any, contract: Any, *, tables: Mapping[str, Any] | None = None, as_of: datetime | None = None
) -> tuple[Any, Any]:
    """`(good, bad)` frames of the caller's kind. A row is bad if it broke a row check that ends in `fail`.

    `bad` has the column `dq_failed_checks`. Nothing is recorded. Raises `CheckError` if a row check cannot be
    measured and `ContractViolation` if `schema` fails, since no row could then be called good.

    Args:
        frame: A pandas, Polars or Arrow frame.
        contract: A ref such as "payments@v1", a path, or a `dq.Contract`.
        tables: Frames, files or tables for the other datasets that the contract's rules name, by those names.
        as_of: The moment that ages are measured from; now by default.
    """
    if not frame_kind(frame):
        raise UsageError(f"dq.split takes a pandas, Polars or Arrow frame, not a {type(frame).__name__}.")
    data = CheckInput.of(frame, contract, CheckOptions(tables=tables, as_of=as_of))
    with data.backend.reading() as session:
        request = replace(data.request(RunContext()), only="rows", samples=False)
        found = evaluate(session, request, data.resolve(session), history)
        if found.subject is None or found.report.status == "error":
            raise CheckError(found.report)
        if any(result.rule == "schema" for result in found.report.problems):
            raise ContractViolation(found.report)
        return split_frame(cast(DuckDBSession, session), found.subject, found.bad_rows, data.value)
