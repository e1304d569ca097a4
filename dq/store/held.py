"""Reading what the store knows of held rows: their counts, their ids and their samples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import Row, TableRef
from dq.store.database import reading
from dq.store.holding import STATES, HeldState
from dq.store.paging import Page, among, window
from dq.store.statements import equal_to, in_parts
from dq.store.tables import held_checks, held_rows, held_runs

WAITING: tuple[HeldState, ...] = ("open", "resolved")
"""The states of a row that is still in quarantine."""
CHECKS = held_checks.join(held_runs)
ROWS = held_rows.join(held_checks).join(held_runs)
_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class HeldFilter:
    """A filter on held rows. A field that is None matches every row."""

    contract_id: str | None = None
    dataset: str | None = None
    check: str | None = None
    report_id: str | None = None
    table: str | None = None
    """As `holding.table_key` writes it."""
    except_ids: Sequence[int] = ()
    """Rows that an action spares. Lists and totals ignore it."""

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        return equal_to(
            (held_runs.c.contract_id, self.contract_id),
            (held_checks.c.dataset, self.dataset),
            (held_checks.c.check_name, self.check),
            (held_runs.c.report_id, self.report_id),
            (held_runs.c.table_key, self.table),
        )


EVERYTHING = HeldFilter()
Which = Sequence[int] | HeldFilter
"""Rows by their ids, or every row that a filter matches."""


@dataclass(frozen=True)
class Edit:
    column: str
    was: str | None
    by: str
    at: datetime


@dataclass(frozen=True)
class HeldRow:
    """One row under one check. A row that fails two checks has two ids, with one `row_id`."""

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
    """For a superseded row, the run that superseded it."""
    quarantine_table: TableRef | None
    source_table: TableRef | None
    columns: list[str]
    """The checked columns."""
    releasable: bool
    failed_checks: list[str]
    edits: list[Edit]
    """Oldest first, so the first of a column has its original value."""
    failed_columns: list[str]
    """The checked columns of all of `failed_checks`. `dq.quarantine.listing` fills them in."""


@dataclass(frozen=True)
class HeldGroup:
    contract_id: str | None
    dataset: str
    check_name: str
    table: str
    quarantine_table: TableRef | None
    state: HeldState
    total: int
    stored: int
    """How many of them can be listed."""
    rows: int
    """Counts a row only under the first check that it broke, so that groups add up to the number of rows."""
    rows_stored: int
    counted_at: datetime | None
    """When the quarantine table had these counts; None if it has not been read yet, or there is none."""


@dataclass(frozen=True)
class PagePart:
    """The rows of a page that one check held in one run."""

    check: int
    about: Mapping[str, Any] = field(repr=False)
    """The fields of `HeldRow` that they share."""
    skip: int
    take: int


def find_held(
    which: HeldFilter = EVERYTHING,
    *,
    states: Sequence[HeldState] = STATES,
    limit: int = 50,
    offset: int = 0,
    once: bool = False,
    from_table: Callable[[PagePart], list[HeldRow] | None] = lambda part: None,
) -> Page[HeldRow]:
    """Newest first. With `once`, a row is listed only under its first check.

    `from_table` reads a part of the page from its quarantine table. Where it gives None, the samples stand in.
    """
    once = once and not which.check
    size = sum((_listable(state, once) for state in set(states)), sa.literal(0)).label("size")
    newest_first = held_checks.c.held_at.desc(), held_checks.c.number.desc()
    groups = sa.select(held_checks.c.number, size).select_from(CHECKS).where(*which.conditions())
    with reading() as connection:
        found = window(connection, groups.order_by(*newest_first), limit, offset)
        touched = sa.select(held_checks.c.number, size, *_ABOUT).select_from(CHECKS)
        touched = touched.where(among(held_checks.c.number, found.groups)).order_by(*newest_first)
        checks = connection.execute(touched).mappings().all()
    items: list[HeldRow] = []
    skip, wanted = found.skip, limit
    for check in checks:
        part = PagePart(check["number"], _about(check), skip, max(min(wanted, check["size"] - skip), 0))
        rows = from_table(part) if part.about["quarantine_table"] else None
        items += _samples(part, states, once) if rows is None else rows
        skip, wanted = 0, wanted - part.take
    return Page(items, found.total)


def held_by_id(ids: Sequence[int]) -> list[HeldRow]:
    """Those of the ids that exist. Only a sample has its values."""
    with reading() as connection:
        return _read(connection, _rows().where(with_ids(ids)).order_by(held_rows.c.quarantine_id))


def held_groups(which: HeldFilter = EVERYTHING) -> list[HeldGroup]:
    """True totals by contract, dataset, check, table and state."""
    run, check = held_runs.c, held_checks.c
    keys = run.contract_id, check.dataset, check.check_name, run.table_key, run.quarantine_table
    counted_at = sa.func.min(run.counted_at), sa.func.count() == sa.func.count(run.counted_at)
    sums = [
        sa.func.sum(count)
        for state in STATES
        for count in (check[state], _listable(state, False), _rows_in(state), _listable(state, True))
    ]
    query = sa.select(*keys, *counted_at, *sums).select_from(CHECKS).where(*which.conditions())
    with reading() as connection:
        found = connection.execute(query.group_by(*keys).order_by(*keys)).all()
    groups = []
    for contract_id, dataset, name, key, table, oldest, all_counted, *counts in found:
        for index, state in enumerate(STATES):
            total, stored, rows, rows_stored = map(int, counts[4 * index : 4 * index + 4])
            about = contract_id, dataset, name, key, table and TableRef(**table), state
            as_of = oldest if all_counted else None
            groups += [HeldGroup(*about, total, stored, rows, rows_stored, as_of)] if total else []
    return groups


def count_rows(which: HeldFilter, states: Collection[HeldState], *, kept: bool = False) -> int:
    """Each row counts once. With `kept`, only those that can be listed."""
    groups = [group for group in held_groups(which) if group.state in states]
    if which.check:
        return sum(group.stored if kept else group.total for group in groups)
    return sum(group.rows_stored if kept else group.rows for group in groups)


def runs_by_table(which: HeldFilter, states: Collection[HeldState] | None = None) -> dict[TableRef, list[str]]:
    """The report ids of the runs with such rows in each quarantine table. The table counted longest ago is first."""
    query = sa.select(held_runs.c.quarantine_table, held_runs.c.report_id, held_runs.c.counted_at).select_from(CHECKS)
    query = query.where(*which.conditions(), held_runs.c.quarantine_table.is_not(None)).distinct()
    if states is not None:
        query = query.where(sum((held_checks.c[state] for state in states), sa.literal(0)) > 0)
    found = defaultdict(list)
    with reading() as connection:
        for table, report_id, _ in connection.execute(query.order_by(held_runs.c.counted_at.asc().nulls_first())):
            found[TableRef(**table)].append(report_id)
    return dict(found)


def judged_columns(report_ids: Collection[str]) -> dict[tuple[str, str], list[str]]:
    """By report id and check."""
    query = sa.select(held_runs.c.report_id, held_checks.c.check_name, held_checks.c.judged_columns).select_from(CHECKS)
    with reading() as connection:
        found = (connection.execute(query.where(held_runs.c.report_id.in_(ids))) for ids in in_parts(list(report_ids)))
        return {(report_id, check): columns for part in found for report_id, check, columns in part}


def with_ids(ids: Sequence[int]) -> sa.ColumnElement[bool]:
    return among(held_rows.c.quarantine_id, [int(id) for id in ids if 0 <= id <= _LARGEST_ID])


def _listable(state: HeldState, once: bool) -> sa.ColumnElement[int]:
    if once:
        return held_checks.c[f"first_{state}"]
    return held_checks.c[state] - sa.case((held_checks.c.unlisted_state == state, held_checks.c.unlisted), else_=0)


def _rows_in(state: HeldState) -> sa.ColumnElement[int]:
    unlisted = sa.case((held_checks.c.unlisted_state == state, held_checks.c.unlisted_first), else_=0)
    return held_checks.c[f"first_{state}"] + unlisted


_ABOUT = (
    *(held_runs.c[name] for name in ("report_id", "contract_id", "contract_version", "dag_id", "run_id")),
    *(held_runs.c[name] for name in ("quarantine_table", "source_table")),
    *(held_checks.c[name] for name in ("dataset", "check_name", "result_key")),
    held_checks.c.judged_columns.label("columns"),
)
_OWN = ("quarantine_id", "row_json", "row_id", "quarantined_at", "state", "resolved_at", "resolved_by")


def _about(row: Any) -> dict[str, Any]:
    tables = {name: row[name] and TableRef(**row[name]) for name in ("quarantine_table", "source_table")}
    return {column.name: row[column.name] for column in _ABOUT} | tables


def _rows() -> sa.Select[Any]:
    own = [held_rows.c[name] for name in _OWN]
    return sa.select(*_ABOUT, *own, held_checks.c.held_run, held_rows.c.fingerprint).select_from(ROWS)


def _samples(part: PagePart, states: Sequence[HeldState], once: bool) -> list[HeldRow]:
    query = _rows().where(held_rows.c.held_check == part.check, held_rows.c.state.in_(states), held_rows.c.is_sample)
    query = query.where(~held_rows.c.repeated) if once else query
    with reading() as connection:
        return _read(connection, query.order_by(held_rows.c.quarantine_id.desc()).limit(part.take).offset(part.skip))


def _read(connection: Connection, query: sa.Select[Any]) -> list[HeldRow]:
    rows = connection.execute(query).mappings().all()
    failed_checks = defaultdict(list)
    of_runs = sa.select(held_checks.c.held_run, held_rows.c.fingerprint, held_checks.c.check_name).select_from(ROWS)
    of_runs = of_runs.where(among(held_checks.c.held_run, list({row["held_run"] for row in rows})))
    for fingerprints in in_parts(list({row["fingerprint"] for row in rows})):
        for run, fingerprint, name in connection.execute(of_runs.where(held_rows.c.fingerprint.in_(fingerprints))):
            failed_checks[run, fingerprint].append(name)
    return [
        HeldRow(
            **_about(row),
            **{name: row[name] for name in _OWN},
            releasable=bool(row["row_id"] and row["quarantine_table"]) and row["state"] in WAITING,
            failed_checks=sorted(failed_checks[row["held_run"], row["fingerprint"]]),
            edits=[],
            failed_columns=[],
        )
        for row in rows
    ]
