"""Copying into the store what a quarantine table says, and giving its rows their ids."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core import options, settings
from dq.core.report import TableRef
from dq.core.run import now
from dq.store.database import reading, writing
from dq.store.held import CHECKS, ROWS, with_ids
from dq.store.holding import COUNTS, NO_ROWS, HeldState, lock_held, result_key, sum_open_rows, table_key
from dq.store.paging import among
from dq.store.statements import in_parts, insert_many, insert_one
from dq.store.tables import held_checks, held_rows, held_runs, results
from dq.store.tables import runs as recorded_runs


@dataclass(frozen=True)
class CountedRun:
    contract_id: str
    contract_version: int
    dataset: str
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    held_at: datetime
    checks: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each check, its `COUNTS`."""

    def add(self, failed_checks: Sequence[str], state: HeldState, rows: int) -> None:
        for name in failed_checks:
            self.checks[name][state] += rows
        self.checks[failed_checks[0]][f"first_{state}"] += rows


Counted = Mapping[str, CountedRun]
"""By report id."""
RowStates = Mapping[tuple[str, str], tuple[HeldState, str | None, datetime | None]]
"""By report id and row id: the state, who set it, and when."""


@dataclass(frozen=True)
class OfflineResolution:
    """Rows that are resolved in the store, and not yet in their table."""

    report_id: str
    by: str
    at: datetime
    row_ids: list[str]
    check: str | None = None
    """If set, all the rows that broke it are meant, except `row_ids`."""


def outdated_row_ids(table: TableRef, counted: Counted) -> list[str]:
    """The rows that the store knows of the runs whose counts have changed."""
    with reading() as connection:
        changed = [run.number for run in _known_runs(connection, table, counted) if run.differs]
        rows = sa.select(held_rows.c.row_id).select_from(ROWS).where(among(held_checks.c.held_run, changed))
        return list(connection.execute(rows.where(held_rows.c.row_id.is_not(None)).distinct()).scalars())


def save_counts(table: TableRef, counted: Counted, asked: Sequence[str], states: RowStates, as_of: datetime) -> None:
    """`states` has those of the row ids `asked` that the table has. Counts that were read after `as_of` stay."""
    with writing() as connection:
        lock_held(connection)
        known = _known_runs(connection, table, counted)
        runs = [run for run in known if not (run.counted_at and run.counted_at > as_of)]
        for report_id in counted.keys() - {run.report_id for run in known}:
            if not _may_have_been_pruned(counted[report_id]):
                runs.append(_add_run(connection, table, report_id, counted[report_id]))
        changed = [run for run in runs if run.differs]
        for run in changed:
            _set_counts(connection, run, counted.get(run.report_id))
        _set_states(connection, [run.number for run in changed], set(asked), states)
        sum_open_rows(connection, [run.number for run in changed])
        up_to_date = held_runs.update().where(among(held_runs.c.number, [run.number for run in runs]))
        connection.execute(up_to_date.values(counted_at=as_of, resolved_offline=False))


def ids_of(check: int, rows: Mapping[str, Mapping[str, Any]]) -> dict[str, int]:
    """The id of each row under this check, by its row id. One that has none yet is noted with these values."""
    query = sa.select(held_rows.c.row_id, held_rows.c.quarantine_id).where(held_rows.c.held_check == check)

    def known(connection: Connection) -> dict[str, int]:
        found = (connection.execute(query.where(held_rows.c.row_id.in_(part))) for part in in_parts(list(rows)))
        return {row_id: id for result in found for row_id, id in result}

    with reading() as connection:
        if len(ids := known(connection)) == len(rows):
            return ids
    with writing() as connection:
        lock_held(connection)
        common = {"held_check": check, "row_json": {}, "is_sample": False}
        ids = known(connection)
        new = [{**common, **values, "row_id": id, "fingerprint": id} for id, values in rows.items() if id not in ids]
        insert_many(connection, held_rows, new)
        return known(connection)


def offline_resolutions(table: TableRef) -> list[OfflineResolution]:
    pending = held_runs.c.table_key == table_key(table), held_runs.c.resolved_offline
    run_and_check = held_runs.c.report_id, held_checks.c.check_name
    with reading() as connection:
        rows = connection.execute(sa.select(*run_and_check, held_rows).select_from(ROWS).where(*pending)).all()
        whole = (
            sa.select(*run_and_check).select_from(CHECKS).where(*pending, held_checks.c.unlisted_state == "resolved")
        )
        checks = connection.execute(whole).all()
    by_id = defaultdict(list)
    for row in rows:
        if row.state == "resolved" and row.row_id:
            by_id[row.report_id, row.resolved_by, row.resolved_at].append(row.row_id)
    found = [OfflineResolution(*key, row_ids) for key, row_ids in by_id.items()]
    for report_id, check in checks:
        # The rows that are only counted were resolved along with the latest of the samples.
        at, by = max(((key[2], key[1]) for key in by_id if key[0] == report_id), default=(now(), "unknown"))
        still_open = [row.row_id for row in rows if row.report_id == report_id and row.state == "open" and row.row_id]
        found.append(OfflineResolution(report_id, by, at, still_open, check))
    return found


@dataclass
class _KnownRun:
    number: int
    report_id: str
    counted_at: datetime | None = None
    checks: dict[str, int] = field(default_factory=dict)
    differs: bool = True


def _known_runs(connection: Connection, table: TableRef, counted: Counted) -> list[_KnownRun]:
    """A run may have been recorded under another name for the same warehouse, so it is also found by its id."""
    about = held_runs.c.report_id, held_runs.c.counted_at, held_runs.c.resolved_offline
    query = sa.select(*about, held_checks).select_from(CHECKS)
    checks = list(connection.execute(query.where(held_runs.c.table_key == table_key(table))).mappings())
    for part in in_parts(list(counted.keys() - {check["report_id"] for check in checks})):
        checks += connection.execute(query.where(held_runs.c.report_id.in_(part))).mappings()
    runs: dict[str, _KnownRun] = {}
    for check in checks:
        id, name = check["report_id"], check["check_name"]
        run = runs.setdefault(id, _KnownRun(check["held_run"], id, check["counted_at"], differs=False))
        run.checks[name] = check["number"]
        now_has: Mapping[str, int] = counted[id].checks.get(name, {}) if id in counted else {}
        is_same = all(check[count] == now_has.get(count, 0) for count in COUNTS)
        run.differs |= not is_same or not run.counted_at or check["resolved_offline"]
    for id in runs.keys() & counted.keys():
        runs[id].differs |= not counted[id].checks.keys() <= runs[id].checks.keys()
    return list(runs.values())


def _may_have_been_pruned(run: CountedRun) -> bool:
    days = settings.get(options.RESULTS_RETENTION_DAYS)
    return 0 < days <= (now() - run.held_at).days and not any(counts["open"] for counts in run.checks.values())


def _add_run(connection: Connection, table: TableRef, report_id: str, run: CountedRun) -> _KnownRun:
    about = {name: getattr(run, name) for name in ("contract_id", "contract_version", "dag_id", "run_id")}
    about |= {"report_id": report_id, "quarantine_table": asdict(table), "table_key": table_key(table)}
    return _KnownRun(insert_one(connection, held_runs, about | {"rows_held": 0, "rows_open": 0}), report_id)


def _set_counts(connection: Connection, known: _KnownRun, run: CountedRun | None) -> None:
    checks = run.checks if run else {}
    for name in sorted(known.checks.keys() | checks.keys()):
        counts = NO_ROWS | dict(checks.get(name, {}))
        if name in known.checks:
            connection.execute(held_checks.update().where(held_checks.c.number == known.checks[name]), counts)
        elif run:
            about = {"held_run": known.number, "dataset": run.dataset, "check_name": name}
            about["judged_columns"] = _judged_columns(connection, known.report_id, name)
            key = result_key(run.dag_id, run.run_id, run.task_id, name)
            insert_one(connection, held_checks, about | counts | {"result_key": key, "held_at": run.held_at})


def _judged_columns(connection: Connection, report_id: str, check: str) -> list[str]:
    """For a check that held no row of the run, and that one breaks after a fix."""
    details = (
        sa.select(results.c.details).join_from(recorded_runs, results).where(recorded_runs.c.report_id == report_id)
    )
    return list((connection.scalar(details.where(results.c.check_name == check)) or {}).get("columns", []))


def _set_states(connection: Connection, runs: list[int], asked: set[str], states: RowStates) -> None:
    rows = sa.select(held_runs.c.report_id, held_rows.c.row_id, held_rows.c.quarantine_id, held_rows.c.state)
    changes = defaultdict(list)
    for report_id, row_id, id, state in connection.execute(
        rows.select_from(ROWS).where(among(held_runs.c.number, runs))
    ):
        in_table = states.get((report_id, row_id))
        if row_id in asked and not (in_table and in_table[0] == state):
            changes[in_table].append(id)
    for change, ids in changes.items():
        if change is None:
            connection.execute(held_rows.delete().where(with_ids(ids)))
        else:
            values = dict(zip(("state", "resolved_by", "resolved_at"), change, strict=True))
            connection.execute(held_rows.update().where(with_ids(ids)), values)
