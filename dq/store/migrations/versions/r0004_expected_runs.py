"""Each DAG that checks a contract has its own due time, which no run from elsewhere can move."""

from __future__ import annotations

import sqlalchemy as sa
from alembic import op

from dq.store.engines import schema_of

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    schema = schema_of(op.get_bind())
    op.create_table(
        "expected_runs",
        sa.Column("contract_id", sa.Text(), primary_key=True),
        sa.Column("dag_id", sa.Text(), primary_key=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by_schedule", sa.Boolean(), nullable=False),
        sa.Column("last_run_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("report_id", sa.Text(), nullable=False),
        sa.Column("contract_version", sa.Integer(), nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("durations", sa.Text(), nullable=False),
        schema=schema,
    )
    expected, runs = (f"{schema}.{name}" if schema else name for name in ("expected_runs", "runs"))
    # A DAG whose contract has gone on in other DAGs since it was due was not overdue before, and is not made so.
    op.execute(
        f"INSERT INTO {expected} "
        "SELECT contract_id, dag_id, due_at, (1 = 0), executed_at, report_id, contract_version, owner, '[]' FROM ("
        "SELECT contract_id, dag_id, executed_at, report_id, contract_version, owner, "
        "max(due_at) OVER (PARTITION BY contract_id, dag_id) AS due_at, "
        "max(executed_at) OVER (PARTITION BY contract_id) AS latest, "
        "row_number() OVER (PARTITION BY contract_id, dag_id ORDER BY executed_at DESC) AS place "
        f"FROM {runs} WHERE dag_id IS NOT NULL) AS placed WHERE place = 1 AND due_at >= latest"
    )
