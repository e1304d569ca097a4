"""What a task's templates are given: real values, Airflow's context, and a partition."""

from datetime import datetime, timezone
from pathlib import Path

import airflow.sdk
import pandas as pd
import pytest
from airflow.models import dagrun
from airflow.models.renderedtifields import RenderedTaskInstanceFields
from airflow.sdk import DAG, task
from airflow.utils.session import create_session

import dq
from dq.store.runs import find_run, trends
from tests.support.airflow import run_dag

DAY = datetime(2026, 3, 2, tzinfo=timezone.utc)
KEYED = """
id: keyed
version: 1
dataset: keyed
quality:
  - {rule: rowCount, params: {mustBe: 1, where: "key = '{{ partition_key }}' AND day = '{{ ds }}'"}}
  - {rule: notNull, property: key, params: {where: "key = {{ partition_key }}"}}
"""


def test_a_transform_gets_mapped_tables_macros_and_context(orders, duck, csv, monkeypatch):
    monkeypatch.setenv("DQ_DEFAULT_BACKEND", "nowhere")
    folder = Path(csv("{% macro equals(value) %}= {{ value }}{% endmacro %}", "macros.sql")).parent
    file, table = (
        dq.File(csv("n\n1\n", "2026-03-02.csv").replace("2026-03-02", "{{ ds }}")),
        dq.Table("t_{{ ds_nodash }}"),
    )

    @dq.transform
    def union(parts, word, **context):
        assert context["ds"] == "2026-03-02"
        return (
            "{% import 'macros.sql' as sql %}{% for part in parts %}SELECT n FROM {{ part }} "
            "WHERE 'it''s' {{ sql.equals(word) }}{{ '' if loop.last else ' UNION ALL ' }}{% endfor %}"
        )

    @dq.dataframe
    def framed(rows: pd.DataFrame, **context):
        return rows.assign(day=context["ds"])

    with DAG("templates", template_searchpath=[str(folder)], render_template_as_native_obj=True) as dag:
        load = dq.LoadFileOperator.partial(task_id="load", output_table=dq.Table(conn_id="duckdb"))
        both = union(load.expand(input_file=[file, file]).output, "it's", output_table=table)
        framed(both, output_table=dq.Table("framed"))
        dq.publish(dq.Table("orders", conn_id="duckdb"), dq.Table("copied"))
        task(lambda file: file.path, task_id="plain")(file)
    done = run_dag(dag, logical_date=DAY).succeeded()

    assert duck.run("FROM framed") == [(1, "2026-03-02")] * 2
    assert (file.path.endswith("{{ ds }}.csv"), table.name) == (True, "t_{{ ds_nodash }}")
    assert done.returned["plain"].endswith("2026-03-02.csv")
    assert sorted(uri for _, uri, _ in done.events) == [
        f"x-dq://table/duckdb/{name}" for name in ("copied", "framed", "t_20260302")
    ]
    with create_session() as session:
        shown = session.query(RenderedTaskInstanceFields).filter_by(task_id="union").one().rendered_fields["sql"]
    assert "WHERE 'it''s' = :p0 UNION ALL" in shown


@pytest.mark.skipif(not hasattr(dagrun.DagRun, "partition_date"), reason="This Airflow has no dated partitions.")
def test_a_partition_gives_the_dates_and_its_key_stays_text(orders, duck, save_contract, monkeypatch):
    save_contract(KEYED, "keyed")
    duck.run("CREATE TABLE keyed AS SELECT 'other' AS key, DATE '2026-03-01' AS day, 'other' AS bound")
    key, midnight_in_taipei = "x' OR '1'='1", datetime(2026, 3, 1, 16, tzinfo=timezone.utc)
    create = dagrun.get_or_create_dagrun

    def create_partitioned(**arguments):
        run = create(**arguments)
        run.partition_key, run.partition_date = key, midnight_in_taipei
        arguments["session"].commit()
        return run

    monkeypatch.setattr(dagrun, "get_or_create_dagrun", create_partitioned)

    @dq.contract("keyed@v1", where="key = '{{ partition_key }}'")
    @dq.transform(replace_where="key = '{{ partition_key }}'")
    def keyed():
        return "SELECT '{{ partition_key }}' AS key, DATE '{{ ds }}' AS day, {{ dag_run.partition_key }} AS bound"

    with DAG("partitioned", schedule=airflow.sdk.CronPartitionTimetable("0 0 * * *", timezone="Asia/Taipei")) as dag:
        keyed(output_table=dq.Table("keyed"))
    run_dag(dag, logical_date=None).succeeded()

    assert duck.run("SELECT key, day(day), bound FROM keyed ORDER BY day") == [("other", 1, "other"), (key, 2, key)]
    [run] = trends()
    assert (run.status, run.partition_key, run.logical_date) == ("pass", key, None)
    assert find_run(run.report_id).report.as_of == midnight_in_taipei
