"""Held rows are counted from their quarantine table, each row once, and may be superseded."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from dq.store.engines import schema_of

revision = "0002"
down_revision = "0001"

STATES = ("open", "resolved", "released", "discarded")


def upgrade() -> None:
    connection = op.get_bind()
    schema = schema_of(connection)

    def add(table: str, name: str, kind: Any, default: Any) -> None:
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default), schema=schema)

    op.add_column("held_runs", sa.Column("counted_at", sa.DateTime(timezone=True)), schema=schema)
    add("held_runs", "table_key", sa.Text(), "none")
    add("held_runs", "resolved_offline", sa.Boolean(), sa.false())
    for name in ("superseded", "unlisted_first", "first_superseded", *(f"first_{state}" for state in STATES)):
        add("held_checks", name, sa.BigInteger(), "0")
    add("held_rows", "is_sample", sa.Boolean(), sa.true())
    add("held_rows", "repeated", sa.Boolean(), sa.false())

    runs, checks, rows = (f"{schema}.{name}" if schema else name for name in ("held_runs", "held_checks", "held_rows"))
    refs = sa.text(f"SELECT DISTINCT quarantine_table FROM {runs} WHERE quarantine_table IS NOT NULL")
    for stored in connection.execute(refs).scalars().all():
        ref = json.loads(stored)
        key = f"{ref['backend']}/{'.'.join(filter(None, (ref['catalog'], ref['schema'], ref['name'])))}"
        keyed = sa.text(f"UPDATE {runs} SET table_key = :key WHERE quarantine_table = :stored")
        connection.execute(keyed, {"key": key, "stored": stored})
    # Until now only the store knew which rows were resolved. The next count writes that into their table.
    op.execute(
        f"UPDATE {runs} SET resolved_offline = (1 = 1) "
        f"WHERE quarantine_table IS NOT NULL AND number IN (SELECT held_run FROM {checks} WHERE resolved > 0)"
    )
    op.execute(
        f"UPDATE {rows} SET repeated = (1 = 1) WHERE quarantine_id IN (SELECT quarantine_id FROM ("
        "SELECT quarantine_id, "
        "row_number() OVER (PARTITION BY held_run, dataset, fingerprint, state ORDER BY quarantine_id) AS place "
        f"FROM {rows} JOIN {checks} ON number = held_check) AS placed WHERE place > 1)"
    )
    for state in STATES:
        own = f"held_check = number AND state = '{state}' AND NOT repeated"
        op.execute(f"UPDATE {checks} SET first_{state} = (SELECT count(*) FROM {rows} WHERE {own})")
    listed = " + ".join(f"other.first_{state}" for state in STATES)
    others = f"FROM {checks} AS other WHERE other.held_run = held_checks.held_run"
    op.execute(
        f"UPDATE {checks} SET unlisted_first = "
        f"(SELECT rows_held FROM {runs} WHERE held_runs.number = held_run) - (SELECT sum({listed}) {others}) "
        f"WHERE unlisted > 0 AND number = (SELECT other.number {others} AND other.unlisted > 0 "
        "ORDER BY other.unlisted_state <> 'open', other.number LIMIT 1)"
    )
    op.execute(f"UPDATE {checks} SET unlisted_first = 0 WHERE unlisted_first < 0")
