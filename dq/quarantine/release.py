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
from dq.backends.base.writer import LABEL
from dq.checks.request import Evaluation, Job, dataset_for
from dq.contracts.contract import Contract, load_ref
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, ContractError, ContractViolation, UsageError
from dq.core.run import RunContext
from dq.core.table import Table
from dq.quarantine.hold import sift
from dq.quarantine.staged_batch import StagedBatch
from dq.quarantine.table import STATE, HeldTable, Origin, equals, own_columns
from dq.rules.measures import BadRows
from dq.sql import build
from dq.sql.build import Sql
from dq.writes.commit import Landing, Write
from dq.writes.row_ids import CONTENT_ID, among
from dq.writes.stage import Stage, staged


def release_rows(
    session: Session, table: HeldTable, chosen: Sql, by: str, against: Any = None
) -> tuple[int, int] | None:
    """How many of the chosen open rows, all of one run, were published, and how many still fail.

    None for mere copies, whose rows were never kept back from anything.
    """
    waiting = build.all_of([chosen, equals(STATE, "open")])
    if not (table.relation and (first := table.first(waiting))):
        return 0, 0
    ref, origin = first
    if origin.table is None:
        return None
    job = _job(Contract.load(against) if against else _contract(ref, origin), origin)
    with staged(session, replace(table.name, name=origin.table)) as stage:
        if stage.target is None:
            raise UsageError(f"{stage.destination} is gone, so there is nothing to release into. Discard the rows.")
        shared = [column.sql for column in own_columns(table.relation) if stage.target.find(column.name)]
        stage.create_as(table.select([*shared, build.column(CONTENT_ID)], waiting))
        # A row that a merge would ignore must not be called released, so a known key is an error instead.
        write = Write(
            Table(origin.table), "merge", origin.keys, "update" if origin.if_conflicts == "update" else "exception"
        )
        landing = Landing(stage, write, carried=CONTENT_ID)
        failing = _sift(stage, landing, job, _held_for(session, table, waiting))
        landing.prepare()
        passed = build.select([build.column(CONTENT_ID)], build.table(landing.batch.name))
        with stage.writer.atomically():
            landing.land()
            table.settle(build.all_of([chosen, among(passed, table.name.name)]), "released", by)
    return landing.rows, failing


def _sift(stage: Stage, landing: Landing, job: Job, held_for: Collection[str]) -> int:
    batch = StagedBatch(stage, landing.batch, landing.existing, stage.session.backend.ref(stage.destination))
    found = batch.evaluate(job)
    report = found.report
    if report.status != "error" and not any(result.rule == "schema" for result in report.problems):
        report = sift(batch, job, found, keys_shift=landing.updates, bad_in=partial(_still_bad, job, held_for))
    if not report.published:
        raise (CheckError if report.status == "error" else ContractViolation)(report)
    return report.rows_held


def _still_bad(job: Job, held_for: Collection[str], found: Evaluation) -> Mapping[str, BadRows]:
    """A few rows are always within a tolerance, so a check that held rows lets none of its bad ones through."""
    bad_rows, subject = dict(found.bad_rows), found.subject
    broken = {result.check_name for result in found.report.results if result.row_level and result.rows_failed}
    for check in job.own_dataset.checks:
        if subject and check.rule and check.name in broken.intersection(held_for):
            rows = check.rule.probe(subject, list(map(subject.column, check.columns))).bad_rows
            bad_rows |= {check.name: rows} if rows else {}
    return bad_rows


def _held_for(session: Session, table: HeldTable, waiting: Sql) -> set[str]:
    labels = session.query(table.select([build.column(LABEL)], waiting).distinct()).rows
    return {name for (label,) in labels for name in json.loads(label)}


def _contract(ref: str, origin: Origin) -> Contract:
    if origin.contract_path and Path(origin.contract_path).is_file():
        with suppress(ContractError):
            if (contract := Contract.load(Path(origin.contract_path))).ref == ref:
                return contract
    return load_ref(ref)


def _job(contract: Contract, origin: Origin) -> Job:
    moments: dict[str, Any] = {name: datetime.fromisoformat(text) for name, text in origin.moments.items()}
    options = CheckOptions(on_fail="quarantine", select=origin.select or None, max_held="100%")
    dataset = dataset_for(contract, origin.dataset)
    return Job(contract, options, RunContext(**moments), dataset=dataset, only="rows", samples=False)
