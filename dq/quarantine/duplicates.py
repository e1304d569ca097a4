"""Releasing rows that were held as duplicates of a row that was kept."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from sqlglot import exp

from dq.checks.request import CheckRequest, Evaluation
from dq.quarantine.failed_checks import broke
from dq.quarantine.staged_batch import StagedBatch
from dq.quarantine.table import ROW_ID
from dq.rules.measures import BadRows
from dq.sql import build
from dq.writes.commit import PendingWrite


def take_out_published_keys(
    batch: StagedBatch,
    pending: PendingWrite,
    request: CheckRequest,
    found: Evaluation,
    held_ids: exp.Select,
    held_for: Collection[str],
) -> int:
    """Take out the duplicates whose key the target has, and return how many they were.

    A merge is not compared with the rows that it updates, so these would overwrite the rows that were kept for them.
    `held_ids` selects the ids of the batch's rows from their quarantine table.
    """
    if not (found.subject and pending.mode.updates_rows):
        return 0
    subject, ran = replace(found.subject, existing=pending.target_rows), {r.check_name for r in found.report.results}
    bad_rows: dict[str, BadRows] = {}
    for check in request.own_dataset.checks:
        if check.rule and check.rule.keeps_one_row and check.name in ran.intersection(held_for):
            rows = check.rule.probe(subject, list(map(subject.field, check.paths))).bad_rows
            duplicates = exp.Subquery(this=held_ids.where(broke(check.name)))
            was_duplicate = exp.In(this=build.column(ROW_ID, subject.alias), query=duplicates)
            bad_rows |= {check.name: replace(rows, scope=build.both(rows.scope, was_duplicate))} if rows else {}
    return batch.take_out(replace(found, row_hints={}), subject, bad_rows) if bad_rows else 0
