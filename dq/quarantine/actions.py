"""Releasing, discarding and exporting held rows.

Each change goes to the warehouse first, then to the store. If the store is lost between the two, asking again brings
it up to date.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from dq.backends.base.session import Session
from dq.core.errors import UsageError
from dq.core.report import TableRef
from dq.quarantine.export import export as export
from dq.quarantine.failed_checks import broke
from dq.quarantine.release import Release
from dq.quarantine.selection import Part, Which, backend_of, parts, quarantine_table
from dq.quarantine.table import REPORT_ID, ROW_ID, SETTLED_BY, STATE, QuarantineTable, equals
from dq.sql import build
from dq.store import held
from dq.store.held import WAITING, HeldFilter
from dq.store.holding import HeldState
from dq.writes.stage import staged


@dataclass(frozen=True)
class Released:
    released: int
    still_failing: int


def release(
    which: Which, *, by: str, states: Collection[HeldState] = WAITING, backend: str | None = None, against: Any = None
) -> Released:
    """Check the rows as they now stand in their quarantine table, and publish those that pass.

    `against` is a contract to use in place of the one that held them, and `backend` one in place of the recorded name.
    """
    chosen = parts(which, states)
    done = [counts for part in chosen if part.table and (counts := _release(part, part.table, by, backend, against))]
    if chosen and not done:
        raise UsageError(
            "These rows have no table to be released into: they are from a frame or a file, or were only copied "
            "by dq.build_contract_checks. Fix them at their source, and discard them here."
        )
    return Released(sum(passed for passed, _ in done), sum(failed for _, failed in done))


def discard(which: Which, *, by: str, states: Collection[HeldState] = WAITING, backend: str | None = None) -> int:
    """Give the rows up, and return how many. They stay in their table, marked, so that no retry brings them back."""
    discarded = 0
    for part in parts(which, states):
        in_table = _discard(part, part.table, by, backend) if part.table else None
        discarded += held.settle(part.in_store, "discarded", by=by) if in_table is None else in_table
    return discarded


def _release(part: Part, ref: TableRef, by: str, backend: str | None, against: Any) -> tuple[int, int] | None:
    with backend_of(ref, backend).writing() as session:
        table = quarantine_table(session, ref)
        if table.first(part.condition) is None:
            raise UsageError(f"These rows are no longer in {table.name}. Discard them.")
        batches = table.batches(part.condition, equals(STATE, "open"))
        if any(batch.origin.table is None for batch in batches):
            return None
        verdicts = [Release(session, table, batch, against).run(part.condition, by) for batch in batches]
        counts = sum(verdict.passed for verdict in verdicts), sum(verdict.failed for verdict in verdicts)
        _tell_store(session, table, ref, part, "released")
    return counts


def _discard(part: Part, ref: TableRef, by: str, backend: str | None) -> int | None:
    with backend_of(ref, backend).writing() as session:
        table = quarantine_table(session, ref)
        if (first := table.first(part.condition)) is None:
            return None
        # Under the lock of the table that a release or a retry would write.
        with staged(session, first[1].destination(table.name) or table.name):
            waiting = build.all_of([part.condition, equals(STATE, "open")])
            discarded = table.count(waiting)
            table.settle(waiting, "discarded", by)
        _tell_store(session, table, ref, part, "discarded")
    # A row that someone deleted from the table would otherwise stay open in the store for good.
    held.settle(part.in_store, "discarded", by=by)
    return discarded


def _tell_store(session: Session, table: QuarantineTable, ref: TableRef, part: Part, state: HeldState) -> None:
    """It hears of every settled row of the part, and so of those that an earlier call could not tell it of."""
    settled: dict[tuple[HeldState, str], list[str]] = defaultdict(list)
    values = list(map(build.column, (STATE, SETTLED_BY, ROW_ID)))
    for became, by, row_id in session.query(table.select(values, part.condition)).rows:
        if became in ("released", "discarded"):
            settled[became, by or ""].append(row_id)
    for (became, by), row_ids in settled.items():
        held.settle_rows(ref, row_ids, became, by=by)
    # The rows that the store only counts are settled together, once none of a check's is open.
    of_run = HeldFilter(report_id=part.report_id)
    waiting = [group for group in held.held_groups(of_run) if group.state in WAITING]
    for check in {group.check_name for group in waiting if group.total > group.stored}:
        is_open = build.all_of([equals(REPORT_ID, part.report_id), equals(STATE, "open"), broke(check)])
        listed = sum(group.stored for group in waiting if group.check_name == check)
        if table.count(is_open) <= listed:
            held.settle_unlisted(replace(of_run, check=check), state)
