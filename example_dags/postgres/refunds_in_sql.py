"""SQL operators as they were written before dq, each under a contract. They need the PostgreSQL Connection `dwh`."""

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import dag

import dq

SAMPLE = """
    DROP TABLE IF EXISTS raw_refunds;
    CREATE TABLE raw_refunds (refund_id text, day date, amount numeric);
    INSERT INTO raw_refunds VALUES ('R1', '{{ ds }}', 12.50), ('R2', '{{ ds }}', 80.004), ('R3', '{{ ds }}', -7.25);
    CREATE TABLE IF NOT EXISTS refunds (LIKE raw_refunds)"""
LOAD_DAY = """
    DELETE FROM refunds WHERE day = '{{ ds }}';
    INSERT INTO refunds SELECT * FROM raw_refunds WHERE day = '{{ ds }}'"""


@dag(schedule=None, default_args={"conn_id": "dwh"})
def refunds_in_sql():
    sample = SQLExecuteQueryOperator(task_id="sample", sql=SAMPLE)
    load = SQLExecuteQueryOperator(task_id="load", sql=LOAD_DAY)
    round_off = SQLExecuteQueryOperator(task_id="round_off", sql="UPDATE refunds SET amount = round(amount, 2)")
    sample >> load >> round_off

    # Staged, so R3 is held and the other rows are published.
    dq.contract("refunds@v1", on_fail="quarantine", max_held=1)(load)
    # An UPDATE is checked before it commits.
    dq.contract("refunds@v1")(round_off)


refunds_in_sql()
