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


def test_values_are_real_in_tests_filters_and_loops(duck, csv, monkeypatch):
    monkeypatch.setenv("DQ_DEFAULT_BACKEND", duck.url)
    duck.run("CREATE TABLE towns AS FROM (VALUES (1, 'Oslo'), (2, 'Lund'), (5, 'Bern')) t (id, town)")
    sql = (
        "SELECT id FROM {{ source }} WHERE true {% if town is not none %}AND town = {{ town | title }}{% endif %} "
        "{% if n > 3 %}AND id >= {{ n }}{% endif %} {% if but | length %}AND town NOT IN {{ but }}{% endif %} "
        "{% for name, part in others.items() %}AND id NOT IN (SELECT id FROM {{ part }}){% endfor %}"
    )

    @dq.transform
    def chosen(source, town=None, n=0, but=(), others={}):  # noqa: B006
        return sql

    @dq.run_raw_sql(results_format="pandas_dataframe")
    def raw(parts, **context):
        assert context["ti"].task_id == "raw"
        return "SELECT {{ big }} + count(*) AS n FROM {{ parts['all'] | last }} UNION ALL SELECT NULL", {"big": 2**60}

    @dq.transform
    def broken(n):
        return "SELECT missing + {{ n }} AS n"

    with DAG("real_values") as dag:
        towns = dq.Table("towns")
        for name, given in {"a": {}, "b": {"town": "lund"}, "c": {"n": 4}, "d": {"but": ["Oslo"]}}.items():
            chosen(towns, **given, output_table=dq.Table(name))
        chosen(towns, others={"one": pd.DataFrame({"id": [5]})}, output_table=dq.Table("e"))
        mapped = chosen.override(task_id="mapped").partial(source=towns).expand(n=[4, 0])
        task(lambda frame: str(frame["n"].dropna().tolist()), task_id="big")(raw({"all": mapped}))
        broken(1)
    done = run_dag(dag)

    assert [[id for (id,) in duck.run(f"FROM {name} ORDER BY id")] for name in "abcde"] == [
        [1, 2, 5], [2], [5], [2, 5], [1, 2],
    ]  # fmt: skip
    assert done.returned["big"] == str([2**60 + 3])
    with create_session() as session:
        shown = session.query(RenderedTaskInstanceFields).filter_by(task_id="broken").one().rendered_fields["sql"]
    assert shown == "SELECT missing + :p0 AS n"
