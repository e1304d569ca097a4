"""Recording the samples of the rows that a run held, and counting the rows that no table has been read for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, Literal, get_args

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import HeldRows, Report, Row, TableRef
from dq.core.run import RunContext, in_utc
from dq.store.identity import digest
from dq.store.paging import among
from dq.store.statements import insert_many, insert_one, lock
from dq.store.tables import held_checks, held_rows, held_runs

HeldState = Literal["open", "resolved", "released", "discarded", "superseded"]
STATES: tuple[HeldState, ...] = get_args(HeldState)
COUNTS = (*STATES, *(f"first_{state}" for state in STATES))
NO_ROWS: dict[str, Any] = {"unlisted": 0, "unlisted_first": 0, "unlisted_state": "open"} | dict.fromkeys(COUNTS, 0)


def table_key(table: TableRef | None) -> str:
    """What a filter knows a quarantine table by."""
    return f"{table.backend}/{'.'.join(filter(None, (table.catalog, table.schema, table.name)))}" if table else "none"


def result_key(*parts: str | None) -> str:
    return "|".join(part or "" for part in parts)


def lock_held(connection: Connection) -> None:
    """Taken before any change to held rows, after the contract's lock if both are needed."""
    lock(connection, "held rows")


def hold(connection: Connection, report: Report, run: RunContext) -> None:
    """A retry's rows replace the open ones of the try before. A row that was dealt with stays as it is."""
    own = sa.select(held_runs.c.number, held_runs.c.counted_at).where(held_runs.c.report_id == report.id)
    # A try that published nothing has left the earlier try's rows in quarantine.
    if not report.held and not (report.published and connection.execute(own).first()):
        return
    lock_held(connection)
    number, counted_at = connection.execute(own).first() or (None, None)
    is_counted = bool(counted_at and counted_at >= in_utc(report.executed_at))
    about: dict[str, Any] = {
        "report_id": report.id,
        "contract_id": report.contract_id,
        "contract_version": report.contract_version,
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "rows_held": max([report.rows_held, *(held.total for held in report.held)]),
        "rows_open": 0,
        "counted_at": counted_at if is_counted else None,
    }
    if report.held:
        about["quarantine_table"] = report.quarantine_table and asdict(report.quarantine_table)
        about["table_key"] = table_key(report.quarantine_table)
        about["source_table"] = report.table and asdict(report.table)
    if number:
        connection.execute(held_runs.update().where(held_runs.c.number == number), about)
    else:
        number = insert_one(connection, held_runs, about)
    known = sa.select(held_checks.c.check_name, held_checks.c.number).where(held_checks.c.held_run == number)
    checks = {name: check for name, check in connection.execute(known)}  # noqa: C416
    judged = {result.check_name: (result.dataset, result.columns) for result in report.results}
    now_held = {held.check_name: held for held in report.held}
    for name in sorted(now_held):
        dataset, columns = judged.get(name, (report.dataset, []))
        check: dict[str, Any] = {"dataset": dataset, "judged_columns": columns}
        if name in checks:
            connection.execute(held_checks.update().where(held_checks.c.number == checks[name]), check)
        else:
            check |= {"held_run": number, "check_name": name, "held_at": report.executed_at}
            key = result_key(run.dag_id, run.run_id, run.task_id, name)
            checks[name] = insert_one(connection, held_checks, check | NO_ROWS | {"result_key": key})
    for name in sorted(checks):
        _replace_rows(connection, checks[name], now_held.get(name) or HeldRows(name, 0), report, is_counted)
    recount(connection, [number])


def fingerprints(rows: Sequence[Row]) -> list[str]:
    """For rows that have no id. Equal rows are told apart by their position."""
    seen: Counter[str] = Counter()
    found = []
    for content in map(digest, rows):
        seen[content] += 1
        found.append(f"{content}.{seen[content]}")
    return found


def _replace_rows(connection: Connection, check: int, held: HeldRows, report: Report, is_counted: bool) -> None:
    stored = sa.select(held_rows.c.fingerprint, held_rows.c.quarantine_id, held_rows.c.state)
    before = {row.fingerprint: row for row in connection.execute(stored.where(held_rows.c.held_check == check))}
    wanted = dict(zip(held.row_ids or fingerprints(held.rows), held.rows, strict=False))
    common: dict[str, Any] = {"held_check": check, "state": "open", "quarantined_at": report.executed_at}
    new = [
        common | {"fingerprint": key, "row_id": key if held.row_ids else None, "row_json": row}
        for key, row in wanted.items()
        if key not in before
    ]
    insert_many(connection, held_rows, new)
    if is_counted:
        return
    stale = [row.quarantine_id for key, row in before.items() if key not in wanted and row.state == "open"]
    connection.execute(held_rows.delete().where(among(held_rows.c.quarantine_id, stale)))
    unlisted = max(held.total - len(wanted), 0)
    # If there are more unlisted rows than before, some are new, so they are all open again.
    state = sa.case((held_checks.c.unlisted < unlisted, "open"), else_=held_checks.c.unlisted_state)
    connection.execute(
        held_checks.update().where(held_checks.c.number == check).values(unlisted=unlisted, unlisted_state=state)
    )


def recount(connection: Connection, numbers: Iterable[int]) -> None:
    """Sets the totals of these held runs from their rows, unless they were read from a quarantine table."""
    numbers = list(numbers)
    of_runs = among(held_checks.c.held_run, numbers)
    _mark_repeated(connection, numbers)
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    keys = held_rows.c.held_check, held_rows.c.state, held_rows.c.repeated
    listed = sa.select(*keys, sa.func.count()).join_from(held_rows, held_checks).where(of_runs).group_by(*keys)
    for number, state, repeated, rows in connection.execute(listed):
        counts[number].update({state: rows, f"first_{state}": 0 if repeated else rows})
    checks = sa.select(held_checks, held_runs.c.rows_held).join_from(held_checks, held_runs)
    checks = checks.where(of_runs, held_runs.c.counted_at.is_(None))
    found = connection.execute(checks.order_by(held_checks.c.unlisted_state != "open", held_checks.c.number)).all()
    # Unlisted rows are known only as the rest of the run's total, so they count as open until all are dealt with.
    rest = {check.held_run: check.rows_held for check in found}
    for check in found:
        rest[check.held_run] -= sum(counts[check.number][f"first_{state}"] for state in STATES)
    changes = []
    for check in found:
        own = counts[check.number] + Counter({check.unlisted_state: check.unlisted})
        unlisted_first = max(rest.pop(check.held_run, 0), 0) if check.unlisted else 0
        changes.append({name: own[name] for name in COUNTS} | {"unlisted_first": unlisted_first, "own": check.number})
    if changes:
        connection.execute(held_checks.update().where(held_checks.c.number == sa.bindparam("own")), changes)
    sum_open_rows(connection, numbers)


def sum_open_rows(connection: Connection, numbers: list[int]) -> None:
    unlisted = sa.case((held_checks.c.unlisted_state == "open", held_checks.c.unlisted_first), else_=0)
    total = sa.select(sa.func.sum(held_checks.c.first_open + unlisted))
    rows_open = sa.func.coalesce(total.where(held_checks.c.held_run == held_runs.c.number).scalar_subquery(), 0)
    connection.execute(held_runs.update().where(among(held_runs.c.number, numbers)).values(rows_open=rows_open))


def _mark_repeated(connection: Connection, numbers: list[int]) -> None:
    row, check = held_rows.c, held_checks.c
    same_row = check.held_run, check.dataset, row.fingerprint, row.state
    place = sa.func.row_number().over(partition_by=same_row, order_by=row.quarantine_id).label("place")
    rows = sa.select(row.quarantine_id, row.repeated, place).join_from(held_rows, held_checks)
    placed = rows.where(among(check.held_run, numbers)).subquery()
    wrong = sa.select(placed.c.quarantine_id).where(placed.c.repeated != (placed.c.place > 1))
    if ids := list(connection.execute(wrong).scalars()):
        connection.execute(held_rows.update().where(among(row.quarantine_id, ids)).values(repeated=~row.repeated))
