"""The store's tables as they are now. A change here needs a migration, and `REVISION` then names it.

No name starts with `dq_`, `ix_` or `ux_`: those are airflow-dq's, whose tables may share the schema.
"""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer

from dq.store.column_types import Json, Moment, Serial, Text

SCHEMA = "dq"
REVISION = "0004"
VERSION_TABLE = "store_version"

metadata = sa.MetaData(schema=SCHEMA)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _count(name: str) -> Column[Any]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _part_of(name: str, owner: Column[Any]) -> Column[Any]:
    return Column(name, BigInteger, sa.ForeignKey(owner, ondelete="CASCADE"), nullable=False)


# One row a report, with the counts that let totals and trends leave `results` unread.
runs = sa.Table(
    "runs",
    metadata,
    Column("number", Serial, primary_key=True),
    _required("report_id", Text),
    _required("contract_id", Text),
    _required("contract_version", Integer),
    Column("dag_id", Text),
    Column("run_id", Text),
    Column("task_id", Text),
    _required("map_index", Integer),
    _required("attempt", Integer),
    # The first and the last result's time. They differ only in airflow-dq's runs, which had a task for each check.
    _required("started_at", Moment),
    _required("executed_at", Moment),
    _required("status", Text),
    _required("total", Integer),
    _required("passed", Integer),
    _required("warned", Integer),
    _required("failed", Integer),
    _required("errored", Integer),
    _required("rows_failed", BigInteger),
    Column("row_count", BigInteger),
    _required("rows_held", BigInteger),
    _required("anomaly_count", Integer),
    # What the run covered (`identity.Coverage`), and whether no later run has covered the same.
    Column("target", Text),
    _required("selection", Text),
    _required("scope", Text),
    _required("standing", Boolean),
    # The runs that it is compared with, and the time that its data is for, in seconds since 1970.
    _required("series", Text),
    _required("data_time", BigInteger),
    Column("due_at", Moment),
    _required("dataset", Text),
    Column("owner", Text),
    _required("contract_checksum", Text),
    _required("failure_rates", Json),
    _required("sla", Json),
    _required("anomalies", Json),
    # Why the run could not be compared with earlier ones.
    Column("learning", Text),
    # The rest of the report. It comes last, so that SQLite reads the other columns without it.
    _required("details", Json),
    Index("runs_by_report", "report_id", unique=True),
    Index("runs_by_time", "executed_at"),
    Index("runs_by_contract", "contract_id", "executed_at"),
    Index("runs_by_dag", "dag_id", "executed_at"),
    Index("runs_by_series", "series", "data_time"),
    Index("runs_by_standing", "contract_id", "standing", "anomaly_count"),
)

results = sa.Table(
    "results",
    metadata,
    Column("result_id", Serial, primary_key=True),
    _part_of("run", runs.c.number),
    _required("check_name", Text),
    _required("status", Text),
    _required("dataset", Text),
    _required("dimension", Text),
    _required("severity", Text),
    Column("observed_value", Text),
    Column("expected", Text),
    Column("rows_scanned", BigInteger),
    Column("rows_failed", BigInteger),
    Column("task_id", Text),
    _required("executed_at", Moment),
    Column("duration_ms", BigInteger),
    _required("attempt", Integer),
    # Set in airflow-dq's results. For dq's own, `alerts` says whether one went out.
    _required("alerted", Boolean),
    Column("sample_ref", Text),
    Column("sample_json", Text),
    _required("details", Json),
    Index("results_by_run", "run", "check_name", "status"),
)

# One row a contract that has run, derived from `runs` at each write so that the overview is one join.
summaries = sa.Table(
    "summaries",
    metadata,
    Column("contract_id", Text, primary_key=True),
    _required("headline", BigInteger),
    _required("partial", Boolean),
    _required("anomaly_count", Integer),
    _required("problems", Json),
    _required("history", Json),
)

# One row for each DAG that is expected to check a contract again. It outlives the runs that are pruned.
expected_runs = sa.Table(
    "expected_runs",
    metadata,
    Column("contract_id", Text, primary_key=True),
    Column("dag_id", Text, primary_key=True),
    _required("due_at", Moment),
    _required("by_schedule", Boolean),
    _required("last_run_at", Moment),
    _required("report_id", Text),
    _required("contract_version", Integer),
    Column("owner", Text),
    # How long the latest DAG runs took to reach the contract.
    _required("durations", Json),
)

# Held rows have no foreign key to `runs`, because open ones outlive it.
held_runs = sa.Table(
    "held_runs",
    metadata,
    Column("number", Serial, primary_key=True),
    _required("report_id", Text),
    Column("contract_id", Text),
    Column("contract_version", Integer),
    Column("dag_id", Text),
    Column("run_id", Text),
    # A row that fails several checks counts once in these two.
    _required("rows_held", BigInteger),
    _required("rows_open", BigInteger),
    Column("quarantine_table", Json),
    Column("source_table", Json),
    # When its counts were read from the quarantine table. Until then they are worked out from `held_rows`.
    Column("counted_at", Moment),
    Column("table_key", Text, nullable=False, server_default="none"),
    # Whether rows are resolved here that the quarantine table has not been told of.
    Column("resolved_offline", Boolean, nullable=False, server_default=sa.false()),
    Index("held_runs_by_report", "report_id", unique=True),
    Index("held_runs_by_contract", "contract_id", "rows_open"),
)

held_checks = sa.Table(
    "held_checks",
    metadata,
    Column("number", Serial, primary_key=True),
    _part_of("held_run", held_runs.c.number),
    _required("dataset", Text),
    _required("check_name", Text),
    _required("judged_columns", Json),
    Column("result_key", Text),
    _required("held_at", Moment),
    # Rows past `quarantine_limit` that no table has been read for are only counted, and share one state.
    _required("unlisted", BigInteger),
    _required("unlisted_state", Text),
    # True totals by state, the unlisted rows included.
    _required("open", BigInteger),
    _required("resolved", BigInteger),
    _required("released", BigInteger),
    _required("discarded", BigInteger),
    _count("superseded"),
    # The same for the rows whose first check this is, so that a run's checks add up to its rows.
    _count("unlisted_first"),
    *(_count(f"first_{state}") for state in ("superseded", "open", "resolved", "released", "discarded")),
    Index("held_checks_by_run", "held_run"),
    Index("held_checks_by_time", "held_at"),
)

held_rows = sa.Table(
    "held_rows",
    metadata,
    Column("quarantine_id", Serial, primary_key=True),
    _part_of("held_check", held_checks.c.number),
    # Identifies a row in a retry, and under another check of the same run.
    _required("fingerprint", Text),
    Column("row_id", Text),
    _required("state", Text),
    _required("quarantined_at", Moment),
    Column("resolved_at", Moment),
    Column("resolved_by", Text),
    _required("row_json", Json),
    # False for a row that is here only to have an id, and whose `row_json` is empty.
    Column("is_sample", Boolean, nullable=False, server_default=sa.true()),
    # Whether the same row is under an earlier check too.
    Column("repeated", Boolean, nullable=False, server_default=sa.false()),
    Index("held_rows_by_check", "held_check", "state"),
    Index("held_rows_by_row", "row_id"),
    # A client may still have the id of a row that a retry removed.
    sqlite_autoincrement=True,
)

versions = sa.Table(
    "versions",
    metadata,
    Column("contract_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("checksum", Text),
    Column("created_at", Moment),
    Column("is_breaking", Boolean),
    Column("diff_summary", Text),
    Column("saved_by", Text),
    Column("yaml", Text),
)

checksums = sa.Table(
    "checksums",
    metadata,
    Column("contract_id", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("checksum", Text, primary_key=True),
    _required("first_run_at", Moment),
)

marks = sa.Table(
    "marks",
    metadata,
    Column("key", Text, primary_key=True),
    _required("contract_id", Text),
    _required("contract_version", Integer),
    _required("dataset", Text),
    _required("value", Json),
    _required("moved_at", Moment),
)

audit = sa.Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("at", Moment),
    _required("actor", Text),
    _required("action", Text),
    _required("subject", Text),
    _required("details", Json),
)

# The store's own book-keeping: when it was last pruned, and how far each import got.
facts = sa.Table("facts", metadata, Column("name", Text, primary_key=True), _required("value", Json))

# A contract has at most one open incident of each kind.
incidents = sa.Table(
    "incidents",
    metadata,
    Column("id", Serial, primary_key=True),
    _required("contract_id", Text),
    _required("kind", Text),
    _required("opened_at", Moment),
    Column("recovered_at", Moment),
    Column("acknowledged_by", Text),
    _required("checks", Json),
    Column("report_id", Text),
    _required("details", Json),
    Index("incidents_by_contract", "contract_id", "recovered_at"),
    sqlite_autoincrement=True,
)

incident_events = sa.Table(
    "incident_events",
    metadata,
    Column("id", Serial, primary_key=True),
    _part_of("incident", incidents.c.id),
    _required("at", Moment),
    _required("action", Text),
    _required("actor", Text),
    _required("reason", Text),
    Column("check_name", Text),
    Column("until", Moment),
    Column("report_id", Text),
    Index("incident_events_by_incident", "incident"),
)

# Each check's latest mute. The audit trail has the earlier ones.
mutes = sa.Table(
    "mutes",
    metadata,
    Column("contract_id", Text, primary_key=True),
    Column("check_name", Text, primary_key=True),
    _required("until", Moment),
    _required("reason", Text),
    _required("let_through", Boolean),
    _required("muted_by", Text),
    _required("muted_at", Moment),
)

# The failures behind each contract's open incident, and who was alerted of them.
alert_incidents = sa.Table(
    "alert_incidents",
    metadata,
    Column("contract_id", Text, primary_key=True),
    _required("state", Text),
    _required("updated_at", Moment),
)

alerts = sa.Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),
    _required("contract_id", Text),
    _required("report_id", Text),
    Column("dag_id", Text),
    Column("run_id", Text),
    _required("kind", Text),
    _required("message", Text),
    _required("state", Text),
    _required("attempts", Integer),
    Column("last_error", Text),
    _required("created_at", Moment),
    Column("next_attempt_at", Moment),
    Column("delivered_at", Moment),
    Index("alerts_by_contract", "contract_id", "run_id"),
    Index("alerts_by_report", "report_id"),
    Index("alerts_by_state", "state"),
)
