"""Importing the history that airflow-dq wrote. Its tables are only read."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from dq.core.report import STATUSES
from dq.core.secrets import redact
from dq.store import current_state, tables
from dq.store.holding import NO_ROWS, fingerprints, lock_held, recount
from dq.store.identity import digest
from dq.store.paging import among
from dq.store.report_rows import tally
from dq.store.statements import add_audit_entry, insert_if_absent, insert_many, insert_one, lock, read_fact, write_fact

log = logging.getLogger(__name__)

Old = Mapping[Any, Any]

RESULTS_TABLE = "dq_check_results"
_RUN_KEY = ("contract_id", "contract_version", "dag_id", "run_id")
_COPIED = ("result_id", "observed_value", "expected", "rows_scanned", "rows_failed", "task_id", "duration_ms")
# Every column of airflow-dq's but the key may be NULL.
_NO_TIME = datetime(1970, 1, 1, tzinfo=timezone.utc)


@dataclass
class Imported:
    runs: int = 0
    results: int = 0
    held_rows: int = 0
    anomalies: int = 0
    versions: int = 0
    renumbered: int = 0
    """Held rows that got a new id, because the store had given theirs to another."""

    def __str__(self) -> str:
        return (
            f"{self.results:,} results in {self.runs:,} runs, {self.held_rows:,} held rows, "
            f"{self.anomalies:,} anomalies and {self.versions:,} contract versions"
        )


def import_on_first_use(connection: Connection) -> None:
    """Part of the first migration. If it fails, the store still opens."""
    if not has_history(connection):
        return
    try:
        with connection.begin_nested():
            imported = HistoryImport(connection, connection, lambda step: None).run("dq")
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        cause = redact(str(error.orig).strip())
        log.error("airflow-dq's history was not imported: %s. Fix that, then run `dq store import`.", cause)
    else:
        log.info("Imported airflow-dq's history: %s.", imported)


def has_history(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql" and sa.inspect(connection).has_table(RESULTS_TABLE, tables.SCHEMA)


def _report_id(result: Old) -> str:
    return digest("airflow-dq", *(result[name] for name in _RUN_KEY))


class HistoryImport:
    def __init__(self, source: Connection, store: Connection, say: Callable[[str], None]) -> None:
        self.source = source
        self.store = store
        self.say = say
        old = sa.MetaData(schema=tables.SCHEMA)
        old.reflect(source, only=lambda name, _: name.startswith("dq_"))
        self.old = {table.name: table for table in old.tables.values()}
        self.imported = Imported()
        self.results = _KeptIds(store, tables.results.c.result_id)
        self.held_rows = _KeptIds(store, tables.held_rows.c.quarantine_id)

    def run(self, actor: str) -> Imported:
        lock(self.store, "import")
        # Named by the time that airflow-dq made its schema, which is the same under any address and in a restored dump.
        created = min((row["applied_at"] or _NO_TIME for row in self._rows("dq_schema_version")), default=_NO_TIME)
        fact = f"airflow-dq of {created.timestamp()}"
        reached = read_fact(self.store, fact) or {"result_id": 0, "quarantine_id": 0}
        reached["result_id"] = self._runs(reached["result_id"])
        reached["quarantine_id"] = self._held_rows(reached["quarantine_id"])
        self._versions()
        write_fact(self.store, fact, reached)
        if self.imported != Imported():
            add_audit_entry(self.store, actor, "imported", "airflow-dq's history", vars(self.imported))
        return self.imported

    def _rows(self, name: str, narrow: Callable[[Any, Any], Any] = lambda query, columns: query) -> Iterator[Old]:
        """Streamed. A table that an older airflow-dq lacked has no rows."""
        if (table := self.old.get(name)) is not None:
            query = narrow(sa.select(table), table.c).execution_options(stream_results=True)
            yield from self.source.execute(query).mappings()

    def _runs(self, reached: int) -> int:
        anomalies: dict[tuple[Any, ...], list[Old]] = {}
        for row in self._rows("dq_metric_anomalies"):
            anomalies.setdefault((row["contract_id"], row["dag_id"], row["run_id"]), []).append(row)
        rows = self._rows(RESULTS_TABLE, lambda query, c: query.order_by(*(c[name] for name in _RUN_KEY), c.result_id))
        highest = reached
        contracts = set()
        for (contract_id, _, *dag_run), group in groupby(rows, lambda row: [row[name] for name in _RUN_KEY]):
            old_results = list(group)
            flagged = anomalies.pop((contract_id, *dag_run), [])
            if old_results[-1]["result_id"] > reached:
                highest = max(highest, old_results[-1]["result_id"])
                contracts.add(self._run(old_results, flagged))
                self.say(f"{self.imported.results:,} results")
        self.results.finish()
        for contract_id in sorted(contracts):
            current_state.lock_contract(self.store, contract_id)
            current_state.refresh(self.store, contract_id)
        return highest

    def _run(self, old_results: Sequence[Old], anomalies: Sequence[Old]) -> str:
        results = [_as_result(row) for row in old_results]
        run = _as_run(old_results[-1], results, anomalies)
        self.store.execute(tables.runs.delete().where(tables.runs.c.report_id == run["report_id"]))
        number = insert_one(self.store, tables.runs, run)
        self.results.insert([result | {"run": number} for result in results])
        self.imported.runs += 1
        self.imported.results += len(results)
        self.imported.anomalies += len(anomalies)
        return str(run["contract_id"])

    def _held_rows(self, reached: int) -> int:
        if "dq_quarantine" not in self.old:
            return reached
        lock_held(self.store)
        keys = ("dag_id", "run_id", "check_name")
        result = self.old[RESULTS_TABLE].c

        def with_contracts(query: Any, c: Any) -> Any:
            same = [sa.func.coalesce(result[name], "") == sa.func.coalesce(c[name], "") for name in keys]
            found = sa.select(result.contract_id, result.contract_version).where(*same).limit(1).lateral()
            query = query.add_columns(found).outerjoin(found, sa.true()).where(c.quarantine_id > reached)
            return query.order_by(*(c[name] for name in keys), c.result_key, c.dataset, c.quarantine_id)

        highest = reached
        numbers = set()
        rows = self._rows("dq_quarantine", with_contracts)
        for _, group in groupby(rows, lambda row: [row.get(name) for name in (*keys, "result_key", "dataset")]):
            old_rows = list(group)
            highest = max(highest, old_rows[-1]["quarantine_id"])
            numbers.add(self._held_check(old_rows))
            self.say(f"{self.imported.held_rows:,} held rows")
        self.held_rows.finish()
        self.imported.renumbered = len(self.held_rows.displaced)
        recount(self.store, numbers)
        return highest

    def _held_check(self, old_rows: Sequence[Old]) -> int:
        first = old_rows[0]
        held_runs = tables.held_runs
        report_id = _report_id(first)
        counts = {"rows_held": 0, "rows_open": 0}
        insert_if_absent(
            self.store, held_runs, {name: first[name] for name in _RUN_KEY} | counts | {"report_id": report_id}
        )
        number = self.store.execute(
            sa.select(held_runs.c.number).where(held_runs.c.report_id == report_id)
        ).scalar_one()
        about = {
            "held_run": number,
            "dataset": first["dataset"] or "",
            "check_name": first["check_name"] or "",
            "judged_columns": [],
            "result_key": first.get("result_key"),
            "held_at": first["quarantined_at"] or _NO_TIME,
        }
        check = insert_one(self.store, tables.held_checks, about | NO_ROWS)
        rows = [
            {name: old.get(name) for name in ("quarantine_id", "resolved_at", "resolved_by")}
            | {
                "held_check": check,
                "fingerprint": fingerprint,
                "state": "resolved" if old.get("resolved_at") else "open",
                "quarantined_at": old["quarantined_at"] or _NO_TIME,
                "row_json": old["row_json"] or {},
            }
            for old, fingerprint in zip(old_rows, fingerprints([old["row_json"] for old in old_rows]), strict=True)
        ]
        self.held_rows.insert(rows)
        self.imported.held_rows += len(rows)
        return int(number)

    def _versions(self) -> None:
        for old in list(self._rows("dq_contract_versions")):
            version = {name: old.get(name) for name in tables.versions.c.keys()}  # noqa: SIM118
            self.imported.versions += insert_if_absent(self.store, tables.versions, version)


class _KeptIds:
    """Inserts rows under their old ids. Those whose id is taken get new ones last, so that they displace no others."""

    def __init__(self, store: Connection, id: sa.Column[int]) -> None:
        self.store = store
        self.id = id
        self.displaced: list[dict[str, Any]] = []

    def insert(self, rows: list[dict[str, Any]]) -> None:
        name = self.id.name
        taken = set(self.store.execute(sa.select(self.id).where(among(self.id, [row[name] for row in rows]))).scalars())
        insert_many(self.store, self.id.table, [row for row in rows if row[name] not in taken])
        self.displaced += [{key: row[key] for key in row if key != name} for row in rows if row[name] in taken]

    def finish(self) -> None:
        # SQLite counts on from the highest id by itself.
        if self.store.dialect.name == "postgresql":
            sequence = sa.func.pg_get_serial_sequence(self.id.table.fullname, self.id.name)
            highest = sa.func.greatest(sa.select(sa.func.max(self.id)).scalar_subquery(), sa.func.nextval(sequence))
            self.store.execute(sa.select(sa.func.setval(sequence, highest)))
        insert_many(self.store, self.id.table, self.displaced)


def _as_result(old: Old) -> dict[str, Any]:
    return {name: old.get(name) for name in (*_COPIED, "sample_ref", "sample_json")} | {
        **{name: old[name] or "" for name in ("check_name", "dataset", "dimension")},
        # What is not understood must not come back as a pass.
        "status": old["status"] if old["status"] in STATUSES else "error",
        "severity": "blocking" if old["severity"] == "blocking" else "warning",
        "executed_at": old["executed_at"] or _NO_TIME,
        "attempt": old.get("attempt") or 1,
        "alerted": bool(old.get("alerted")),
        "details": {},
    }


def _as_run(last: Old, results: Sequence[Mapping[str, Any]], anomalies: Sequence[Old]) -> dict[str, Any]:
    times = [result["executed_at"] for result in results]
    return tally(results) | {
        **{name: last[name] for name in ("dag_id", "run_id", "task_id", "owner")},
        **dict.fromkeys(("selection", "scope", "series", "contract_checksum"), ""),
        "report_id": _report_id(last),
        "contract_id": last["contract_id"] or "",
        "contract_version": last["contract_version"] or 0,
        "dataset": last["dataset"] or "",
        "map_index": -1,
        "attempt": max(result["attempt"] for result in results),
        "started_at": min(times),
        "executed_at": max(times),
        "data_time": int((last["logical_date"] or max(times)).timestamp()),
        "rows_held": 0,
        "anomaly_count": len(anomalies),
        "anomalies": [_as_anomaly(row) for row in anomalies],
        "standing": True,
        "failure_rates": {},
        "details": {
            "as_of": max(times).isoformat(),
            "logical_date": last["logical_date"] and last["logical_date"].isoformat(),
            "notes": ["Imported from airflow-dq."],
        },
    }


def _as_anomaly(old: Old) -> dict[str, Any]:
    value, mean, deviation = (float(old[name] or 0) for name in ("value", "baseline_mean", "baseline_std"))
    message = f"{old['metric']} was {value:g}, where {mean:.3g} was usual"
    return {"metric": str(old["metric"]), "value": value, "baseline": mean, "spread": deviation, "message": message}
