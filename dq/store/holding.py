"""Recording the rows that a run held, and keeping their totals correct."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, Literal, get_args

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import HeldRows, Report, Row
from dq.core.run import RunContext
from dq.store.identity import digest
from dq.store.paging import among
from dq.store.statements import insert_many, insert_one, lock
from dq.store.tables import held_checks, held_rows, held_runs

HeldState = Literal["open", "resolved", "released", "discarded"]
STATES: tuple[HeldState, ...] = get_args(HeldState)
NO_ROWS = {"unlisted": 0, "unlisted_state": "open"} | dict.fromkeys(STATES, 0)


def lock_held(connection: Connection) -> None:
    """Taken before any change to held rows, after the contract's lock if both are needed."""
    lock(connection, "held rows")


def hold(connection: Connection, report: Report, run: RunContext) -> None:
    """A retry's rows replace the open ones of the try before. A row that was dealt with stays as it is."""
    number = connection.execute(sa.select(held_runs.c.number).where(held_runs.c.report_id == report.id)).scalar()
    # A try that published nothing has left the earlier try's rows in quarantine.
    if not report.held and not (number and report.published):
        return
    lock_held(connection)
    about = {
        "report_id": report.id,
        "contract_id": report.contract_id,
        "contract_version": report.contract_version,
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "rows_held": max([report.rows_held, *(held.total for held in report.held)]),
        "rows_open": 0,
    }
    if report.held:
        about["quarantine_table"] = report.quarantine_table and asdict(report.quarantine_table)
        about["source_table"] = report.table and asdict(report.table)
    if not (number and connection.execute(held_runs.update().where(held_runs.c.number == number), about).rowcount):
        number = insert_one(connection, held_runs, about)
    known = sa.select(held_checks.c.check_name, held_checks.c.number).where(held_checks.c.held_run == number)
    checks = {name: check for name, check in connection.execute(known)}  # noqa: C416
    judged = {result.check_name: (result.dataset, result.columns) for result in report.results}
    now_held = {held.check_name: held for held in report.held}
    for name in sorted(now_held.keys() - checks.keys()):
        key = "|".join(part or "" for part in (run.dag_id, run.run_id, run.task_id, name))
        dataset, columns = judged.get(name, (report.dataset, []))
        check = {"held_run": number, "dataset": dataset, "check_name": name, "judged_columns": columns}
        checks[name] = insert_one(
            connection, held_checks, check | NO_ROWS | {"result_key": key, "held_at": report.executed_at}
        )
    for name in sorted(checks):
        _replace_rows(connection, checks[name], now_held.get(name) or HeldRows(name, 0), report)
    recount(connection, [number])


def fingerprints(rows: Sequence[Row]) -> list[str]:
    """For rows that have no id. Equal rows are told apart by their position."""
    seen: Counter[str] = Counter()
    found = []
    for content in map(digest, rows):
        seen[content] += 1
        found.append(f"{content}.{seen[content]}")
    return found


def _replace_rows(connection: Connection, check: int, held: HeldRows, report: Report) -> None:
    stored = sa.select(held_rows.c.fingerprint, held_rows.c.quarantine_id, held_rows.c.state)
    before = {row.fingerprint: row for row in connection.execute(stored.where(held_rows.c.held_check == check))}
    wanted = dict(zip(held.row_ids or fingerprints(held.rows), held.rows, strict=False))
    gone = [row for key, row in before.items() if key not in wanted]
    if stale := [row.quarantine_id for row in gone if row.state == "open"]:
        connection.execute(held_rows.delete().where(among(held_rows.c.quarantine_id, stale)))
    common: dict[str, Any] = {"held_check": check, "state": "open", "quarantined_at": report.executed_at}
    new = [
        common | {"fingerprint": key, "row_id": key if held.row_ids else None, "row_json": row}
        for key, row in wanted.items()
        if key not in before
    ]
    insert_many(connection, held_rows, new)
    unlisted = max(held.total - len(wanted), 0)
    # If there are more unlisted rows than before, some are new, so they are all open again.
    state = sa.case((held_checks.c.unlisted < unlisted, "open"), else_=held_checks.c.unlisted_state)
    connection.execute(
        held_checks.update().where(held_checks.c.number == check).values(unlisted=unlisted, unlisted_state=state)
    )


def recount(connection: Connection, numbers: Iterable[int]) -> None:
    """Sets the totals of these held runs, and of their checks, from their rows."""
    numbers = list(numbers)

    def total(state: HeldState) -> sa.ColumnElement[int]:
        listed = sa.select(sa.func.count()).where(
            held_rows.c.held_check == held_checks.c.number, held_rows.c.state == state
        )
        return listed.scalar_subquery() + sa.case(
            (held_checks.c.unlisted_state == state, held_checks.c.unlisted), else_=0
        )

    connection.execute(
        held_checks.update().where(among(held_checks.c.held_run, numbers)).values({s: total(s) for s in STATES})
    )
    own = held_checks.c.held_run == held_runs.c.number
    distinct = sa.select(sa.func.count(held_rows.c.fingerprint.distinct())).join_from(held_checks, held_rows).where(own)
    listed_open = distinct.where(held_rows.c.state == "open").scalar_subquery()
    # Unlisted rows are known only as the rest of the run's total, so they count as open until all are dealt with.
    unlisted_open = sa.exists().where(own, held_checks.c.unlisted > 0, held_checks.c.unlisted_state == "open")
    rest = held_runs.c.rows_held - distinct.scalar_subquery()
    rows_open = listed_open + sa.case((unlisted_open & (rest > 0), rest), else_=0)
    connection.execute(held_runs.update().where(among(held_runs.c.number, numbers)).values(rows_open=rows_open))
