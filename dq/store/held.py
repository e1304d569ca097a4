"""Held rows: listing them, their true totals, and marking them resolved, released or discarded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import Row, TableRef
from dq.core.run import now
from dq.store.database import reading, writing
from dq.store.holding import STATES, HeldState, lock_held, recount
from dq.store.paging import Page, among, window
from dq.store.statements import add_audit_entry, equal_to, in_parts
from dq.store.tables import held_checks, held_rows, held_runs

SETTLED: tuple[HeldState, ...] = ("resolved", "released", "discarded")
WAITING: tuple[HeldState, ...] = ("open", "resolved")
"""The states of a row that is still in quarantine."""
_LARGEST_ID = 2**63 - 1
_CHECKS = held_checks.join(held_runs)
_ROWS = held_rows.join(held_checks).join(held_runs)


@dataclass(frozen=True)
class HeldFilter:
    """A filter on held rows. A field that is None matches every row."""

    contract_id: str | None = None
    dataset: str | None = None
    check: str | None = None
    report_id: str | None = None
    quarantine_table: TableRef | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        return equal_to(
            (held_runs.c.contract_id, self.contract_id),
            (held_checks.c.dataset, self.dataset),
            (held_checks.c.check_name, self.check),
            (held_runs.c.report_id, self.report_id),
            (held_runs.c.quarantine_table, self.quarantine_table and asdict(self.quarantine_table)),
        )


EVERYTHING = HeldFilter()


@dataclass(frozen=True)
class HeldRow:
    """One row under one check. A row that fails two checks is two of these, with one `row_id`."""

    quarantine_id: int
    report_id: str
    contract_id: str | None
    contract_version: int | None
    dataset: str
    check_name: str
    dag_id: str | None
    run_id: str | None
    result_key: str | None
    row_json: Row
    row_id: str | None
    quarantined_at: datetime
    state: HeldState
    resolved_at: datetime | None
    resolved_by: str | None
    quarantine_table: TableRef | None
    source_table: TableRef | None
    columns: list[str]
    """The checked columns."""
    releasable: bool


@dataclass(frozen=True)
class HeldGroup:
    contract_id: str | None
    dataset: str
    check_name: str
    state: HeldState
    total: int
    stored: int
    """How many of them the store can list."""


@dataclass(frozen=True)
class HeldRun:
    report_id: str
    contract_id: str | None
    contract_version: int | None
    quarantine_table: TableRef | None
    source_table: TableRef | None


def find_held(
    which: HeldFilter = EVERYTHING, *, states: Sequence[HeldState] = STATES, limit: int = 50, offset: int = 0
) -> Page[HeldRow]:
    """Newest first. The total counts the rows that can be listed; `held_groups` has the true ones."""
    size = sum((_stored(state) for state in set(states)), sa.literal(0))
    newest_first = held_checks.c.held_at.desc(), held_checks.c.number.desc()
    groups = sa.select(held_checks.c.number, size.label("size")).select_from(_CHECKS).where(*which.conditions())
    with reading() as connection:
        found = window(connection, groups.order_by(*newest_first), limit, offset)
        page = (
            _held_rows()
            .where(among(held_checks.c.number, found.groups), held_rows.c.state.in_(states))
            .order_by(*newest_first, held_rows.c.quarantine_id.desc())
        )
        rows = connection.execute(page.limit(limit).offset(found.skip)).mappings().all() if found.groups else []
    return Page([HeldRow(**_with_tables(row)) for row in rows], found.total)


def held_by_id(ids: Sequence[int]) -> list[HeldRow]:
    """Those of the ids that exist."""
    with reading() as connection:
        rows = connection.execute(_held_rows().where(_with_ids(ids)).order_by(held_rows.c.quarantine_id)).mappings()
        return [HeldRow(**_with_tables(row)) for row in rows]


def held_groups(which: HeldFilter = EVERYTHING) -> list[HeldGroup]:
    """True totals by contract, dataset, check and state."""
    keys = held_runs.c.contract_id, held_checks.c.dataset, held_checks.c.check_name
    sums = [sa.func.sum(count) for state in STATES for count in (held_checks.c[state], _stored(state))]
    query = sa.select(*keys, *sums).select_from(_CHECKS).where(*which.conditions()).group_by(*keys).order_by(*keys)
    with reading() as connection:
        return [
            HeldGroup(contract_id, dataset, check_name, state, int(total), int(stored))
            for contract_id, dataset, check_name, *counts in connection.execute(query).all()
            for state, total, stored in zip(STATES, counts[::2], counts[1::2], strict=True)
            if total
        ]


def runs_holding(which: HeldFilter = EVERYTHING) -> list[HeldRun]:
    """The runs with rows that are neither released nor discarded, oldest first, and where those rows are."""
    waiting = sa.select(held_checks.c.held_run).select_from(_CHECKS)
    waiting = waiting.where(*which.conditions(), held_checks.c.open + held_checks.c.resolved > 0).correlate(None)
    query = sa.select(*(held_runs.c[name] for name in HeldRun.__annotations__)).where(held_runs.c.number.in_(waiting))
    with reading() as connection:
        return [HeldRun(**_with_tables(row)) for row in connection.execute(query.order_by("number")).mappings()]


def settle(which: Sequence[int] | HeldFilter, state: HeldState, *, by: str, actor: str | None = None) -> int:
    """Marks rows by their ids, or all that a filter matches, unlisted ones too. Returns how many changed.

    An open row may be resolved; an open or resolved one released or discarded, under every check that held it.
    `actor` is the signed-in user, for the audit trail, where `by` is a name that the caller gave.
    """
    with writing() as connection:
        lock_held(connection)
        if isinstance(which, HeldFilter):
            changed = _settle_unlisted(connection, which, state)
            changed += _settle_listed(connection, which.conditions(), state, by)
            details: dict[str, Any] = {name: value for name, value in asdict(which).items() if value}
        else:
            changed = _settle_listed(connection, [_with_ids(which)], state, by)
            details = {"ids": list(which)}
        if changed:
            add_audit_entry(connection, actor or by, state, "held rows", details | {"rows": changed, "by": by})
    return changed


def settle_rows(table: TableRef, row_ids: Sequence[str], state: HeldState, *, by: str, actor: str | None = None) -> int:
    """Like `settle`, for rows named by their ids in a quarantine table."""
    in_table = HeldFilter(quarantine_table=table).conditions()
    with writing() as connection:
        lock_held(connection)
        changed = sum(
            _settle_listed(connection, [*in_table, held_rows.c.row_id.in_(part)], state, by)
            for part in in_parts(row_ids)
        )
        if row_ids:
            details = {"quarantine_table": asdict(table), "rows": len(row_ids), "by": by}
            add_audit_entry(connection, actor or by, state, "held rows", details)
    return changed


def settle_unlisted(which: HeldFilter, state: HeldState) -> int:
    """Marks only the rows past `quarantine_limit`, which the store counts and does not list."""
    with writing() as connection:
        lock_held(connection)
        return _settle_unlisted(connection, which, state)


def _may_become(state: HeldState) -> tuple[HeldState, ...]:
    return ("open",) if state == "resolved" else WAITING


def _settle_listed(connection: Connection, conditions: Sequence[Any], state: HeldState, by: str) -> int:
    rows = sa.select(held_rows.c.quarantine_id, held_checks.c.held_run, held_rows.c.fingerprint).select_from(_ROWS)
    rows = rows.where(held_rows.c.state.in_(_may_become(state)))
    named = changing = connection.execute(rows.where(*conditions)).all()
    if not named:
        return 0
    numbers = list({row.held_run for row in named})
    if state != "resolved":
        leaving = {row[1:] for row in named}
        of_same_runs = connection.execute(rows.where(among(held_checks.c.held_run, numbers)))
        changing = [row for row in of_same_runs if row[1:] in leaving]
    update = held_rows.update().where(_with_ids([row.quarantine_id for row in changing]))
    connection.execute(update.values(state=state, resolved_at=now(), resolved_by=by))
    recount(connection, numbers)
    return len(named)


def _settle_unlisted(connection: Connection, which: HeldFilter, state: HeldState) -> int:
    checks = sa.select(held_checks.c.number, held_checks.c.held_run, held_checks.c.unlisted).select_from(_CHECKS)
    waiting = held_checks.c.unlisted > 0, held_checks.c.unlisted_state.in_(_may_become(state))
    found = connection.execute(checks.where(*which.conditions(), *waiting)).all()
    if found:
        chosen = among(held_checks.c.number, [check.number for check in found])
        connection.execute(held_checks.update().where(chosen).values(unlisted_state=state))
        recount(connection, {check.held_run for check in found})
    return sum(check.unlisted for check in found)


def _stored(state: HeldState) -> sa.ColumnElement[int]:
    return held_checks.c[state] - sa.case((held_checks.c.unlisted_state == state, held_checks.c.unlisted), else_=0)


def _with_ids(ids: Sequence[int]) -> sa.ColumnElement[bool]:
    return among(held_rows.c.quarantine_id, [int(id) for id in ids if 0 <= id <= _LARGEST_ID])


def _held_rows() -> sa.Select[Any]:
    in_table = held_rows.c.row_id.is_not(None) & held_runs.c.quarantine_table.is_not(None)
    known: dict[str, Any] = {column.name: column for table in (held_runs, held_checks, held_rows) for column in table.c}
    known["columns"] = held_checks.c.judged_columns
    known["releasable"] = in_table & held_rows.c.state.in_(_may_become("released"))
    return sa.select(*(known[name].label(name) for name in HeldRow.__annotations__)).select_from(_ROWS)


def _with_tables(row: Any) -> dict[str, Any]:
    return {**row, **{name: row[name] and TableRef(**row[name]) for name in ("quarantine_table", "source_table")}}
