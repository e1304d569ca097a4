"""PostgreSQL's COPY fills a staging table, which is checked and then published. It needs the Connection `dwh`."""

from pathlib import Path

from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sdk import dag, task

import dq

FILES = Path(__file__).parents[1] / "data/refunds"
REFUNDS = dq.Table("copied_refunds", conn_id="dwh", metadata=dq.Metadata(schema="public"))


@task(outlets=[dq.asset("refunds")])
def copy_files():
    with dq.staging(REFUNDS, "refunds@v1") as stage:
        for path in sorted(FILES.glob("*.csv")):
            PostgresHook("dwh").copy_expert(f"COPY {stage.sql_name} FROM STDIN (FORMAT csv, HEADER)", str(path))
    return stage.published.rows


@dag(schedule=None)
def refunds_by_copy():
    copy_files()


refunds_by_copy()
