import pandas as pd
import pytest
from airflow.sdk import DAG, Asset, task

import dq
from dq.core.errors import UsageError
from tests.support.airflow import load_dags, run_dag

pytestmark = pytest.mark.usefixtures("orders")
ORDERS = "x-dq://contract/orders"


def uris(assets):
    return [asset.uri for asset in assets]


def consumer(*schedule):
    with DAG("consumer", schedule=list(schedule)) as dag:
        task(task_id="use")(lambda: None)()
    return dag


def fired(run):
    return {(task_id, uri): extra for task_id, uri, extra in run.events}


def test_a_contracts_asset_has_no_version(orders):
    forms = ["orders", "orders@v1", "orders@v2", orders, str(orders), dq.Contract.load("orders")]
    assert {(dq.asset(each).name, dq.asset(each).uri) for each in forms} == {(ORDERS, ORDERS)}
    with pytest.raises(UsageError, match="takes a contract's id"):
        dq.asset("somewhere/contract.yaml")


def test_no_password_is_in_a_tables_asset():
    assert "hunter2" not in repr(dq.asset(dq.Table("t", "postgresql://etl:hunter2@db/dwh")))


def declaring_dag():
    @dq.contract("orders@v1")
    @task(outlets=[Asset("mine")])
    def plain(source):
        pass

    @dq.contract("orders@v1")
    @dq.transform
    def clean(raw: dq.Table):
        return "SELECT * FROM {{ raw }}"

    with DAG("declaring") as dag:
        plain(dq.Table("source", "dwh", dq.Metadata("s")))
        raw = dq.load_file(dq.File("a.csv"), dq.Table(), task_id="load")
        dq.check(clean(raw, output_table=dq.Table("orders")), task_id="gate")
    return {each.task_id: (uris(each.inlets), uris(each.outlets)) for each in dag.tasks}


def test_tasks_declare_their_assets_beside_the_users_own():
    assert declaring_dag() == {
        "plain": (["x-dq://table/dwh/s/source"], ["mine", ORDERS]),
        "load": (["x-dq://file/a.csv"], []),
        "clean": ([], ["x-dq://table/duckdb/orders", ORDERS]),
        "gate": (["x-dq://table/duckdb/orders"], [ORDERS]),
    }


@pytest.mark.parametrize("variable", ["DQ_AUTO_ADD_INLETS_OUTLETS", "AIRFLOW__ASTRO_SDK__AUTO_ADD_INLETS_OUTLETS"])
def test_the_option_turns_that_off(variable, monkeypatch):
    monkeypatch.setenv(variable, "False")
    assert declaring_dag() == {"plain": ([], ["mine"])} | dict.fromkeys(["load", "clean", "gate"], ([], []))


def test_mapped_tasks_and_those_with_the_contract_beneath_declare_theirs_when_parsed(tmp_path):
    (tmp_path / "late.py").write_text("""
import dq
from airflow.sdk import DAG, task

with DAG("late"):
    dq.contract("orders")(task(task_id="above")(lambda n: None)).expand(n=[1])
    task(task_id="beneath")(dq.contract("orders")(lambda: None))()
    task(task_id="both")(dq.contract("orders")(lambda n: None)).expand(n=[1])
    task(task_id="table", outlets=[dq.Table("t")])(lambda: None)()
""")
    declared = {each.task_id: uris(each.outlets) for each in load_dags(tmp_path / "late.py")["late"].tasks}
    assert declared == dict.fromkeys(["above", "beneath", "both"], [ORDERS]) | {"table": ["x-dq://table/duckdb/t"]}  # noqa: RUF024


def test_the_asset_fires_only_for_data_that_met_the_whole_contract(monkeypatch, tmp_path, orders):
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example")
    elsewhere = tmp_path / "any name.yaml"
    elsewhere.write_text(orders.read_text())
    with DAG("producer") as dag:
        dq.check("orders", "orders", task_id="good")
        dq.check("orders", task_id="found_by_table")
        dq.check("orders", elsewhere, task_id="by_path")
        dq.check("bad_orders", "orders", task_id="held", on_fail="quarantine")
        dq.check("bad_orders", "orders", task_id="bad")
        dq.check("bad_orders", "orders", task_id="let_through", on_fail="warn")
        dq.check("bad_orders", "orders", task_id="partly", select="*.notNull")
    events = fired(run_dag(dag))
    assert set(events) == {(name, ORDERS) for name in ("good", "found_by_table", "by_path", "held")}
    good = events["good", ORDERS]
    assert good.pop("link").startswith("https://airflow.example/dq/app/contracts/orders/runs/")
    counts = {"pass": 3, "warn": 0, "fail": 0, "error": 0}
    assert good.pop("skipped") == 0
    assert (good.pop("protection"), good.pop("good_table")["name"]) == ("after_write", "orders")
    assert events["held", ORDERS]["good_table"]["name"] == "bad_orders__good_orders"
    assert good == {"ref": "orders@v1", "status": "pass", "counts": counts, "rows": 20, "rows_held": 0, "scope": None}
    assert events["held", ORDERS]["rows_held"] == 1


def test_what_a_task_produced_decides_and_not_its_inline_checks():
    @dq.contract("orders", on_fail="warn")
    @task
    def produce(looked_at, returned):
        dq.check(looked_at, on_fail="warn")
        return returned

    with DAG("producer") as dag:
        produce.override(task_id="fixed")("bad_orders", "orders")
        produce.override(task_id="spoilt")("orders", "bad_orders")
    assert set(fired(run_dag(dag).succeeded())) == {("fixed", ORDERS)}


def test_an_inline_check_decides_on_an_outlet_of_the_tasks_own():
    @task(outlets=[dq.asset("orders")])
    def inline(table):
        dq.check(table, "orders", select="*.notNull")
        dq.check(table, "orders", on_fail="warn")

    with DAG("producer") as dag:
        inline.override(task_id="good")("orders")
        inline.override(task_id="bad")("bad_orders")
        inline.override(task_id="undeclared", outlets=[])("orders")
    assert {key: extra["status"] for key, extra in fired(run_dag(dag).succeeded()).items()} == {
        ("good", ORDERS): "pass"
    }


def test_a_written_table_fires_for_a_dag_scheduled_on_it_and_a_temporary_one_does_not():
    from airflow.models.asset import AssetDagRunQueue
    from airflow.utils.session import create_session

    @dq.dataframe
    def make():
        return pd.DataFrame({"id": [1], "amount": [2]})

    with DAG("producer", params={"name": "templated"}) as dag:
        make(output_table=dq.Table("made", contract="orders"))
        make.override(task_id="templated")(output_table=dq.Table("{{ params.name }}"))
        make.override(task_id="temporary")(output_table=dq.Table())
    events = fired(run_dag(dag, consumers=[consumer(dq.Table("made", "duckdb"), dq.Table("templated"))]).succeeded())
    assert set(events) == {
        ("make", ORDERS),
        ("make", "x-dq://table/duckdb/made"),
        ("templated", "x-dq://table/duckdb/templated"),
    }
    assert events["make", "x-dq://table/duckdb/made"]["ref"] == "orders@v1"
    with create_session() as session:
        assert [row.target_dag_id for row in session.query(AssetDagRunQueue)] == ["consumer"] * 2
