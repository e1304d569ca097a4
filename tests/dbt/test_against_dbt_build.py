"""One project, run by dq in one database and by `dbt build` in another. Each call of dbt costs seconds."""

import logging

import pytest
from airflow.sdk import DAG

import dq
from dq.airflow.dbt.build import DbtTestsFailed
from tests.support.airflow import run_dag
from tests.support.dbt import DBT, copy_project, dbt_build
from tests.support.postgres import PASSWORD
from tests.support.warehouse import Warehouse

FIRST = """
    CREATE SCHEMA raw;
    CREATE TABLE raw.orders (id int, region int, amount numeric(8, 2), day date);
    INSERT INTO raw.orders VALUES (1, 1, 10, '2026-03-01'), (2, 2, 20.5, '2026-03-01'), (3, 1, 30, '2026-03-01')"""
SECOND = """
    ALTER TABLE raw.orders ADD COLUMN note text;
    DELETE FROM raw.orders WHERE id IN (1, 2);
    INSERT INTO raw.orders VALUES (2, 1, 25, '2026-03-02', 'moved'), (4, 2, 40, '2026-03-02', NULL)"""
COLUMNS = """
    SELECT table_schema || '.' || table_name, column_name, data_type, numeric_scale FROM information_schema.columns
    WHERE table_schema LIKE 'dw%' AND left(table_name, 11) <> '_dq_writes_' ORDER BY 1, ordinal_position"""

LATEST = "id: latest_orders\ndataset: latest\nquality: [{rule: unique, property: id}]"
# A model under a contract of its own, with a unit test, and with a data test that its rows fail.
EXTRA_SQL = (
    "{{ config(materialized='table') }} select id, {{ var('factor') }} * id as v from {{ source('raw', 'orders') }}"
)
EXTRA_YML = """
models:
  - name: extra
    config: {meta: {dq_contract: extra@v1}}
    columns: [{name: v, data_tests: [{accepted_values: {name: small, arguments: {values: [4]}}}]}]
unit_tests:
  - name: doubles
    model: extra
    given: [{input: "source('raw', 'orders')", rows: [{id: 3}]}]
    expect: {rows: [{v: 6}]}
"""


@pytest.fixture
def reference(warehouse, tmp_path, request):
    if warehouse.engine == "duckdb":
        yield Warehouse("duckdb", f"duckdb:///{tmp_path / 'reference.duckdb'}")
    else:
        with request.getfixturevalue("postgres_server").database() as dsn:
            yield Warehouse("postgres", dsn)


def contents(warehouse):
    columns = warehouse.run(COLUMNS)
    return columns, {table: sorted(warehouse.run(f"SELECT * FROM {table}"), key=repr) for table, *_ in columns}


def run(project, warehouse, run_id, **options):
    # Each run has a DAG of its own, since the tests' Airflow forgets earlier runs.
    with DAG(run_id) as dag:
        dq.dbt_models(project, warehouse.url, dbt_executable=DBT, **options)
    return run_dag(dag)


def verdicts(done):
    return {task.removeprefix("sales."): extra for task, uri, extra in done.events if extra and "/table/" in uri}


def test_good_data_gives_dbts_tables_and_bad_data_is_stopped(warehouse, reference, tmp_path, caplog, save_contract):
    caplog.set_level(logging.INFO, "dq")
    save_contract(LATEST, "latest_orders")
    project = copy_project("sales", tmp_path, ours=warehouse, theirs=reference)
    files = sorted(project.rglob("*"))
    expected = {
        "orders": ("dbt.sales.orders@v1", "before_publish"),
        "order_log": ("dbt.sales.order_log@v1", "before_publish"),
        "latest": ("latest_orders@v1", "before_publish"),
    }
    sizes = {"dw_marts.orders": 3, "dw.order_log": 5, "dw.latest": 4}
    if warehouse.engine == "postgres":
        expected |= {name: (f"dbt.sales.{name}@v1", "after_write") for name in ("totals", "hooked")}
        sizes |= {"dw.totals": 2, "dw.hooked": 3}
    else:
        sizes |= {"dw.regions": 2, "dw.history": 5}

    for name, change in {"first": FIRST, "second": SECOND}.items():
        warehouse.run(change)
        reference.run(change)
        done = run(project, warehouse, name).succeeded()
        dbt_build(project, "theirs")

        assert contents(warehouse) == contents(reference)
        assert {task: (extra["ref"], extra["protection"]) for task, extra in verdicts(done).items()} == expected

    assert {table: len(rows) for table, rows in contents(warehouse)[1].items()} == sizes
    assert sorted(project.rglob("*")) == files
    if warehouse.engine == "postgres":
        assert "dbt builds hooked, and it is checked afterwards, because its config has post-hook." in caplog.text
        save_contract("id: extra\ndataset: dw.extra\nquality: [{rule: notNull, property: v}]", "extra")
        assert_bad_data_is_stopped(project, warehouse)
        assert "PASS doubles" in caplog.text.replace("extra::", "")
        assert PASSWORD not in caplog.text


def assert_bad_data_is_stopped(project, warehouse):
    """It goes on from the tables of the good runs, to spare building them again."""
    good = contents(warehouse)[1]
    (project / "models/extra.sql").write_text(EXTRA_SQL)
    (project / "models/extra.yml").write_text(EXTRA_YML)
    # No rule matches the test `positive`, which this row fails.
    warehouse.run("INSERT INTO raw.orders VALUES (5, 1, -1, '2026-03-03', NULL)")

    done = run(
        project, warehouse, "third", select="orders+ hooked extra", exclude="latest", vars={"factor": "{{ 1 + 1 }}"}
    )

    assert done.states == {
        **dict.fromkeys(["sales.orders", "sales.hooked", "sales.extra"], "failed"),
        **dict.fromkeys(["sales.totals", "sales.order_log"], "upstream_failed"),
    }
    [problem] = done.errors["sales.orders"].report.problems
    assert (problem.check_name, problem.sample[0]["id"]) == ("orders.positive_orders_amount.query", 5)
    assert contents(warehouse)[1]["dw_marts.orders"] == good["dw_marts.orders"]
    for task, test in {"sales.hooked": "positive_hooked_amount", "sales.extra": "small"}.items():
        assert isinstance(done.errors[task], DbtTestsFailed), done.errors[task]
        assert test in str(done.errors[task])
    assert warehouse.run("SELECT max(v) FROM dw.extra") == [(10,)]
    assert not done.events
