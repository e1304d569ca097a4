"""Releasing, editing, resolving and discarding held rows.

Each change is made in the quarantine table, from which the store's counts are then read again.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from dq.backends.base.session import Session
from dq.core.errors import DqError
from dq.core.report import TableRef
from dq.core.run import now
from dq.quarantine.counts import recount, refresh
from dq.quarantine.edits import set_values
from dq.quarantine.export import export as export
from dq.quarantine.release import Verdict, no_table_to_release_into, release_rows
from dq.quarantine.selection import (
    RowsGone,
    TableGone,
    backend_of,
    count_chosen,
    existing_table,
    in_tables,
    of_table,
)
from dq.quarantine.table import QuarantineTable
from dq.sql.build import Sql
from dq.store import audit, held_counts, settling
from dq.store.held import WAITING, HeldFilter, Which
from dq.store.holding import HeldState
from dq.writes.stage import staged

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BrokenCheck:
    check_name: str
    expected: str
    rows: int


@dataclass(frozen=True)
class Released:
    released: int
    still_failing: int
    problems: list[str] | None = None
    """What kept rows from being published, other than a check."""
    broken_checks: list[BrokenCheck] | None = field(default=None, compare=False)
    """What the rows that are still failing break."""


@dataclass(frozen=True)
class Edited:
    edited: int
    passing: int
    still_failing: int
    broken_checks: list[BrokenCheck]
    problems: list[str]


def release(
    which: Which,
    *,
    by: str,
    states: Collection[HeldState] = WAITING,
    backend: str | None = None,
    against: Any = None,
    force: bool = False,
) -> Released:
    """Check the rows as they now stand in their quarantine table, and publish those that pass.

    `against` is a contract to use in place of the one that held them, and `backend` one in place of the recorded name.
    With `force`, rows that pass are published even if they may undo newer work.
    """
    action, verdict = _Action(which, states, backend), Verdict()
    action.require_rows()
    change = partial(release_rows, by=by, verdict=verdict, against=against, force=force)
    action.run("released", by, change, **({"force": True} if force else {}))
    errors = [*action.errors.values(), *verdict.errors]
    errors += [no_table_to_release_into()] if action.has_stored_rows else []
    if errors and not (verdict.passed or verdict.failed):
        raise errors[0]
    problems = verdict.problems + verdict.advice + _messages(errors)
    return Released(verdict.passed, verdict.failed, problems or None, _broken_checks(verdict) or None)


def edit(which: Which, values: Mapping[str, str | None], *, by: str, states: Collection[HeldState] = WAITING) -> Edited:
    """Set these columns of the rows, and say whether they would now be released."""
    action, verdict = _Action(which, states), Verdict()
    action.require_rows()
    if action.has_stored_rows:
        raise no_table_to_release_into()

    def change(session: Session, table: QuarantineTable, rows: Sql) -> int:
        with _locked(session, table, rows):
            edited = table.count(rows)
            set_values(session, table, rows, values, by)
        release_rows(session, table, rows, None, verdict)
        return edited

    # The values stay out of the audit trail, which any reader may see.
    edited = action.run("edited", by, change, columns=list(values))
    action.raise_errors(edited, "edited")
    problems = verdict.problems + verdict.advice + _messages(verdict.errors)
    return Edited(edited, verdict.passed, verdict.failed, _broken_checks(verdict), problems)


def discard(which: Which, *, by: str, states: Collection[HeldState] = WAITING, backend: str | None = None) -> int:
    """Give the rows up, and return how many. They stay in their table, marked, so that no retry brings them back."""
    action = _Action(which, states, backend)
    action.require_rows()
    discarded = action.run("discarded", by, _settling("discarded", by))
    discarded += settling.settle(of_table(which, None), "discarded", by=by, states=states)
    for ref, error in action.errors.items():
        if isinstance(error, TableGone):
            held_counts.save_counts(ref, {}, held_counts.outdated_row_ids(ref, {}), {}, now())
            action.errors[ref] = TableGone(f"{error} Its rows are no longer counted as held.")
    action.raise_errors(discarded, "discarded")
    return discarded


def resolve(which: Which, *, by: str, actor: str | None = None) -> int:
    """Mark open rows as seen to. They can still be released or discarded. `actor` is who the audit trail names."""
    action = _Action(which, ["open"])
    resolved = action.run("resolved", actor or by, _settling("open", by), by=by)
    if isinstance(which, HeldFilter) and which.except_ids:
        action.raise_errors(resolved, "resolved")
    # The mark for a table that is out of reach waits in the store.
    for ref in (None, *action.errors):
        resolved += settling.settle(of_table(which, ref), "resolved", by=by, actor=actor)
    return resolved


_Change = Callable[[Session, QuarantineTable, Sql], int]


class _Action:
    """One change to the chosen rows of each table. An error in one table does not keep the others from it."""

    def __init__(self, which: Which, states: Collection[HeldState], backend: str | None = None) -> None:
        self._which = which
        self._states = states
        self._backend = backend
        unreachable = refresh(which, backend)
        self._rows = in_tables(which, states)
        self.errors = {ref: error for ref, error in unreachable.items() if ref in self._rows}
        self.has_stored_rows = count_chosen(of_table(which, None), states) > 0

    def require_rows(self) -> None:
        if self._which and not isinstance(self._which, HeldFilter) and not (self._rows or self.has_stored_rows):
            raise RowsGone(
                f"These rows are no longer {' or '.join(self._states)}: they were settled, superseded or removed. "
                "Nothing was changed."
            )

    def run(self, action: str, actor: str, change: _Change, **details: Any) -> int:
        """The number of rows that changed."""
        total = 0
        for ref, rows in self._rows.items():
            if ref in self.errors:
                continue
            try:
                with backend_of(ref, self._backend).writing() as session:
                    changed = change(session, existing_table(session, ref), rows)
            except DqError as error:
                self.errors[ref] = error
            else:
                total += changed
                self._tell_store(ref, action, actor, {"by": actor, "rows": changed} | details)
        return total

    def raise_errors(self, changed: int, action: str) -> None:
        for error in self.errors.values():
            raise DqError(f"{changed:,} rows were {action}, and the others were not. {error}") if changed else error

    def _tell_store(self, ref: TableRef, action: str, actor: str, details: dict[str, Any]) -> None:
        try:
            if details["rows"]:
                audit.note(actor, action, "held rows", quarantine_table=asdict(ref), **details)
            recount(backend_of(ref, self._backend), ref)
        except DqError as error:
            log.warning("The rows were %s, and the store will learn of it when they are next read. %s", action, error)


def _settling(stored_state: str, by: str) -> _Change:
    def change(session: Session, table: QuarantineTable, rows: Sql) -> int:
        with _locked(session, table, rows):
            settled = table.count(rows)
            table.settle(rows, stored_state, by)
        return settled

    return change


@contextmanager
def _locked(session: Session, table: QuarantineTable, rows: Sql) -> Iterator[None]:
    """Under the lock of each table that a release or a retry of these rows would write."""
    destinations = {batch.origin.destination(table.name) or table.name for batch in table.batches(rows)}
    with ExitStack() as locks:
        for destination in sorted(destinations, key=str):
            locks.enter_context(staged(session, destination))
        yield


def _broken_checks(verdict: Verdict) -> list[BrokenCheck]:
    return [BrokenCheck(name, expected, rows) for (name, expected), rows in verdict.by_check.most_common()]


def _messages(errors: list[DqError]) -> list[str]:
    return list(dict.fromkeys(map(str, errors)))
