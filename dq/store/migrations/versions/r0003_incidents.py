"""Incidents become rows with a history, and checks can be muted."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from dq.store.engines import schema_of

revision = "0003"
down_revision = "0002"

TEXT, BIG, TIME = sa.Text(), sa.BigInteger(), sa.DateTime(timezone=True)
SERIAL = BIG.with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    connection = op.get_bind()
    schema = schema_of(connection)

    def named(table: str) -> str:
        return f"{schema}.{table}" if schema else table

    def required(name: str, kind: Any, *rules: Any) -> sa.Column[Any]:
        return sa.Column(name, kind, *rules, nullable=False)

    op.create_table(
        "incidents",
        sa.Column("id", SERIAL, primary_key=True),
        required("contract_id", TEXT),
        required("kind", TEXT),
        required("opened_at", TIME),
        sa.Column("recovered_at", TIME),
        sa.Column("acknowledged_by", TEXT),
        required("checks", TEXT),
        sa.Column("report_id", TEXT),
        required("details", TEXT),
        sa.Index("incidents_by_contract", "contract_id", "recovered_at"),
        schema=schema,
        sqlite_autoincrement=True,
    )
    op.create_table(
        "incident_events",
        sa.Column("id", SERIAL, primary_key=True),
        required("incident", BIG, sa.ForeignKey(f"{named('incidents')}.id", ondelete="CASCADE")),
        required("at", TIME),
        required("action", TEXT),
        required("actor", TEXT),
        required("reason", TEXT),
        sa.Column("check_name", TEXT),
        sa.Column("until", TIME),
        sa.Column("report_id", TEXT),
        sa.Index("incident_events_by_incident", "incident"),
        schema=schema,
    )
    op.create_table(
        "mutes",
        sa.Column("contract_id", TEXT, primary_key=True),
        sa.Column("check_name", TEXT, primary_key=True),
        required("until", TIME),
        required("reason", TEXT),
        required("let_through", sa.Boolean()),
        required("muted_by", TEXT),
        required("muted_at", TIME),
        schema=schema,
    )

    # An incident that is open now dates from its last failure, since its first was not kept.
    opened = sa.text(
        f"INSERT INTO {named('incidents')} (contract_id, kind, opened_at, checks, report_id, details) "
        f"SELECT contract_id, 'failure', updated_at, :checks, (SELECT report_id FROM {named('runs')} "
        "WHERE contract_id = :id AND status IN ('fail', 'error') ORDER BY executed_at DESC LIMIT 1), '{}' "
        f"FROM {named('alert_incidents')} WHERE contract_id = :id"
    )
    for id, state in connection.execute(sa.text(f"SELECT contract_id, state FROM {named('alert_incidents')}")).all():
        checks = sorted({failure["check"] for failure in json.loads(state)["failures"]})
        connection.execute(opened, {"id": id, "checks": json.dumps(checks)})
    op.execute(
        f"INSERT INTO {named('incident_events')} (incident, at, action, actor, reason, report_id) "
        "SELECT id, opened_at, 'opened', 'dq', 'It was open when the store was upgraded.', report_id "
        f"FROM {named('incidents')}"
    )
