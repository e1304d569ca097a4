"""A task for each model of the dbt project in shop/. Its order without a customer is held, and the totals lack it.

It needs dbt and dbt-duckdb, with DBT_EXECUTABLE set to that environment's bin/dbt, and DQ_DUCKDB_PATH.
"""

import os

from airflow.sdk import dag

import dq


@dag(schedule=None)
def shop_models():
    dq.dbt_models(
        "shop", conn_id="duckdb", dbt_executable=os.environ.get("DBT_EXECUTABLE", "dbt"), on_fail="quarantine"
    )


shop_models()
