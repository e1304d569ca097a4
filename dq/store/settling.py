"""Resolving and discarding rows in the store: those that no table has, and those whose table cannot be reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.run import now
from dq.store.database import writing
from dq.store.held import CHECKS, ROWS, WAITING, HeldFilter, Which, with_ids
from dq.store.holding import HeldState, lock_held, recount
from dq.store.paging import among
from dq.store.statements import add_audit_entry
from dq.store.tables import held_checks, held_rows, held_runs


def settle(
    which: Which, state: HeldState, *, by: str, actor: str | None = None, states: Collection[HeldState] = WAITING
) -> int:
    """Marks rows that are in one of `states`, under every check that held them. Returns how many changed.

    A filter also reaches the rows that are only counted. `actor` is the signed-in user, for the audit trail, where
    `by` is a name that the caller gave.
    """
    before = [each for each in states if each in WAITING and each != state]
    with writing() as connection:
        lock_held(connection)
        changed, runs = _settle_listed(connection, which, before, state, by)
        if isinstance(which, HeldFilter):
            changed += _settle_unlisted(connection, which, before, state, runs)
            details: dict[str, Any] = {name: value for name, value in asdict(which).items() if value}
        else:
            details = {"ids": list(which)}
        recount(connection, runs)
        in_table = among(held_runs.c.number, list(runs)), held_runs.c.quarantine_table.is_not(None)
        connection.execute(held_runs.update().where(*in_table).values(resolved_offline=True))
        if changed:
            add_audit_entry(connection, actor or by, state, "held rows", details | {"rows": changed, "by": by})
    return changed


def _settle_listed(
    connection: Connection, which: Which, before: Sequence[HeldState], state: HeldState, by: str
) -> tuple[int, set[int]]:
    """How many rows changed, and in which runs."""
    row, is_filter = held_rows.c, isinstance(which, HeldFilter)
    values = held_checks.c.held_run, row.fingerprint, row.quarantine_id, row.held_check, row.state, row.repeated
    rows = sa.select(*values).select_from(ROWS).where(row.state.in_(before))
    if isinstance(which, HeldFilter):
        spared = {found[:2] for found in connection.execute(rows.where(with_ids(which.except_ids)))}
        named = [found for found in connection.execute(rows.where(*which.conditions())) if found[:2] not in spared]
    else:
        named = list(connection.execute(rows.where(with_ids(which))))
    runs, leaving = {found.held_run for found in named}, {found[:2] for found in named}
    of_same_runs = connection.execute(rows.where(among(held_checks.c.held_run, list(runs))))
    changing = [found for found in of_same_runs if found[:2] in leaving]
    update = held_rows.update().where(with_ids([found.quarantine_id for found in changing]))
    connection.execute(update.values(state=state, resolved_at=now(), resolved_by=by))
    for (check, was, repeated), count in Counter(found[3:] for found in changing).items():
        _move(connection, check, was, state, count, 0 if repeated else count)
    return len(leaving) if is_filter else len(named), runs


def _settle_unlisted(
    connection: Connection, which: HeldFilter, before: Sequence[HeldState], state: HeldState, runs: set[int]
) -> int:
    changed = 0
    checks = sa.select(held_checks, held_runs.c.counted_at).select_from(CHECKS).where(*which.conditions())
    is_unlisted = (held_checks.c.unlisted > 0) & held_checks.c.unlisted_state.in_(before)
    is_counted = held_runs.c.counted_at.is_not(None) & (held_checks.c.open > 0)
    for check in connection.execute(checks.where(is_unlisted | is_counted)).all():
        total, first = (check.open, check.first_open) if check.counted_at else (check.unlisted, check.unlisted_first)
        _move(connection, check.number, "open" if check.counted_at else check.unlisted_state, state, total, first)
        connection.execute(held_checks.update().where(held_checks.c.number == check.number), {"unlisted_state": state})
        changed += total if which.check else first
        runs.add(check.held_run)
    return changed


def _move(connection: Connection, check: int, was: str, state: str, total: int, first: int) -> None:
    """Counts that came from a quarantine table cannot be worked out again from the samples, so they are adjusted."""
    changes = {was: -total, state: total, f"first_{was}": -first, f"first_{state}": first}
    update = held_checks.update().where(held_checks.c.number == check)
    connection.execute(update.values({name: held_checks.c[name] + change for name, change in changes.items()}))
