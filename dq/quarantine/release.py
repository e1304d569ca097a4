"""Checking one run's held rows again, and publishing those that now pass."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from dq.backends.base.session import Session
from dq.checks.implied import with_slice_check
from dq.checks.request import CheckRequest, Evaluation, ResolvedTable, dataset_for
from dq.contracts.contract import Contract, load_ref
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, ContractError, ContractViolation, UsageError
from dq.core.run import RunContext
from dq.quarantine.failed_checks import FAILED_CHECKS
from dq.quarantine.origin import Origin
from dq.quarantine.split import take_out_bad_rows
from dq.quarantine.staged_batch import StagedBatch
from dq.quarantine.table import STATE, QuarantineTable, data_columns, equals
from dq.rules.measures import BadRows
from dq.sql import build
from dq.sql.build import Sql
from dq.writes.commit import PendingWrite, commit, prepare
from dq.writes.row_ids import CONTENT_ID, among
from dq.writes.stage import staged


def release_rows(
    session: Session, table: QuarantineTable, chosen: Sql, by: str, against: Any = None
) -> tuple[int, int] | None:
    """How many of the chosen open rows, all of one run, were published, and how many still fail.

    None for rows that were only copied, and so were never kept out of any table.
    """
    waiting = build.all_of([chosen, equals(STATE, "open")])
    if not (table.relation and (first := table.first(waiting))):
        return 0, 0
    ref, origin = first
    if origin.table is None:
        return None
    request = _request(Contract.load(against) if against else _contract(ref, origin), origin)
    with staged(session, replace(table.name, name=origin.table)) as stage:
        if stage.target is None:
            raise UsageError(f"{stage.destination} is gone, so there is nothing to release into. Discard the rows.")
        shared = [column.sql for column in data_columns(table.relation) if stage.target.find(column.name)]
        stage.create_as(table.select([*shared, build.column(CONTENT_ID)], waiting))
        pending = prepare(stage, origin.release_mode, carried=CONTENT_ID)
        if within := pending.batch.slice:
            request = with_slice_check(request, within.text, within.outside)
        failing = _take_out_failing(pending, request, _held_for(session, table, waiting))
        passed = among(build.select([build.column(CONTENT_ID)], pending.batch.source()), table.name.name)
        released = commit(pending, after=lambda: table.settle(build.all_of([chosen, passed]), "released", by))
    return released, failing


def _take_out_failing(pending: PendingWrite, request: CheckRequest, held_for: Collection[str]) -> int:
    stage = pending.stage
    batch = StagedBatch(pending, ResolvedTable(reported_as=stage.session.backend.ref(stage.destination)))
    found = batch.evaluate(request)
    report = found.report
    if report.status != "error" and not any(result.rule == "schema" for result in report.problems):
        report = take_out_bad_rows(batch, request, found, partial(_still_bad, request, held_for))
    if not report.published:
        raise (CheckError if report.status == "error" else ContractViolation)(report)
    return report.rows_held


def _still_bad(request: CheckRequest, held_for: Collection[str], found: Evaluation) -> Mapping[str, BadRows]:
    """A few rows would always be within a tolerance, so none applies to the checks that held them."""
    bad_rows, subject = dict(found.bad_rows), found.subject
    broken = {result.check_name for result in found.report.results if result.row_level and result.rows_failed}
    for check in request.own_dataset.checks:
        if subject and check.rule and check.name in broken.intersection(held_for):
            rows = check.rule.probe(subject, list(map(subject.field, check.paths))).bad_rows
            bad_rows |= {check.name: rows} if rows else {}
    return bad_rows


def _held_for(session: Session, table: QuarantineTable, waiting: Sql) -> set[str]:
    labels = session.query(table.select([build.column(FAILED_CHECKS)], waiting).distinct()).rows
    return {name for (label,) in labels for name in json.loads(label)}


def _contract(ref: str, origin: Origin) -> Contract:
    if origin.contract_path and Path(origin.contract_path).is_file():
        with suppress(ContractError):
            if (contract := Contract.load(Path(origin.contract_path))).ref == ref:
                return contract
    return load_ref(ref)


def _request(contract: Contract, origin: Origin) -> CheckRequest:
    moments: dict[str, Any] = {name: datetime.fromisoformat(text) for name, text in origin.moments.items()}
    options = CheckOptions(on_fail="quarantine", select=origin.select or None, exclude=origin.exclude, max_held="100%")
    dataset = dataset_for(contract, origin.dataset)
    return CheckRequest(contract, options, RunContext(**moments), dataset=dataset, only="rows", samples=False)
