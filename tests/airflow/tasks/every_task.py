"""A DAG with every task, for any release of Airflow. Its run succeeds only if the data is right."""

import os
from pathlib import Path

import pandas as pd

import dq

try:
    from airflow.sdk import DAG, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task

HOME = Path(os.environ["AIRFLOW_HOME"])


@task
def arrive():
    (HOME / "orders.csv").write_text("id;amount\n007;1,5\n008;2,5\n")
    (HOME / "total.sql").write_text("SELECT sum(amount) AS amount FROM {{ orders }}")
    return dq.File(HOME / "orders.csv")


@dq.transform
def above(orders, minimum):
    return "SELECT id, amount * 2 AS amount FROM {{ orders }} WHERE amount > {{ minimum }}"


@dq.dataframe
def too_large_for_xcom(orders: pd.DataFrame):
    return pd.concat([orders] * 10_000, ignore_index=True)


@dq.run_raw_sql(handler=lambda result: result.scalar())
def count(rows):
    return "SELECT count(*) FROM {{ rows }}"


@task
def expect(found, wanted):
    assert found == wanted


@task
def verify(file):
    assert Path(file.path).read_text().split() == ["amount", "11.5"]


with DAG("every_task", schedule=None) as dag:
    dq.cleanup()
    raw = dq.load_file(arrive(), dq.Table(conn_id="duckdb"))
    orders = dq.append(source_table=raw, target_table=dq.Table("orders"))
    doubled = above(raw, 2)
    merged = dq.merge(
        source_table=doubled, target_table=orders, columns=[], target_conflict_columns=["id"], if_conflicts="update"
    )
    twice = dq.append(source_table=doubled, target_table=merged)
    total = dq.transform_file(HOME / "total.sql", parameters={"orders": twice})
    verify(dq.export_to_file(total, dq.File(HOME / "total.csv")))
    expect(count(too_large_for_xcom(raw)), 20_000)
    ids = dq.get_value_list("SELECT DISTINCT id FROM orders WHERE amount > 2", "duckdb", upstream_tasks=[twice])
    expect.partial(wanted=["008"]).expand(found=ids)
    above.partial(orders=raw).expand(minimum=[0])
    dq.drop_table(twice, upstream_tasks=[total, ids])
