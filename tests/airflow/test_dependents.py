import airflow.settings
from airflow.sdk import DAG, task

import dq
from dq.service.authoring.affected import affected_by
from dq.service.dependents import Dependencies, dependencies_of
from dq.store.airflow_metadata import dag_version_numbers
from dq.store.runs import trends
from dq.store.streaks import streaks_of
from tests.support.airflow import run_dag


def contract(id, rule="rule: rowCount, params: {mustBeGreaterThan: 0}"):
    return f"id: {id}\nversion: 1\ndataset: {id}\nquality:\n  - {{{rule}}}\n"


def test_assets_link_contracts_and_dags_along_the_whole_chain(orders, save_contract, monkeypatch):
    for id in ("totals", "ranking", "unrelated"):
        save_contract(contract(id), id)

    @dq.transform
    def copy(source: dq.Table):
        return "SELECT * FROM {{ source }}"

    with DAG("gate") as gate:
        dq.check(dq.Table("orders"), "orders@v1")
    with DAG("summing", schedule=[dq.asset("orders")]) as summing:
        dq.contract("totals@v1")(task(task_id="total")(lambda: None))()
    with DAG("ranking") as ranking:
        copy(dq.Table("totals"), output_table=dq.Table("top_ten", contract="ranking@v1"))
    with DAG("mailing", schedule=[dq.Table("top_ten")]) as mailing:
        task(task_id="send")(lambda: None)()
    with DAG("elsewhere") as elsewhere:
        dq.check(dq.Table("unrelated"), "unrelated@v1")
    run_dag(gate, consumers=[summing, ranking, mailing, elsewhere]).succeeded()
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", airflow.settings.SQL_ALCHEMY_CONN)

    assert dependencies_of("orders") == Dependencies([], ["totals", "ranking"], ["summing", "ranking", "mailing"], None)
    assert dependencies_of("ranking") == Dependencies(["totals", "orders"], [], ["mailing"], None)
    assert affected_by(dq.Contract.load("ranking")).dags == ["mailing"]
    assert dependencies_of("unrelated") == Dependencies([], [], [], None)


def test_rules_link_contracts_where_airflow_cannot_be_read(save_contract, home, monkeypatch):
    save_contract(contract("customers"), "customers")
    save_contract(
        contract("sales", "rule: referentialIntegrity, property: id, params: {refDataset: customers, refColumn: id}"),
        "sales",
    )
    save_contract(
        contract("refunds", "rule: notNull, property: id, params: {where: 'id IN (SELECT id FROM sales)'}"), "refunds"
    )
    save_contract("not a contract", "broken")

    found = dependencies_of("sales")
    assert (found.upstream_contracts, found.downstream_contracts) == (["customers"], ["refunds"])
    assert "Airflow's database was not found" in found.note
    assert not (home / "airflow.db").exists()

    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "airflow-db-not-allowed:///")
    assert "could not be read" in dependencies_of("sales").note


def test_a_run_records_its_dag_version_and_airflow_gives_its_number(orders, monkeypatch):
    with DAG("gate") as gate:
        dq.check(dq.Table("bad_orders"), "orders@v1", on_fail="warn")
    run_dag(gate).succeeded()
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", airflow.settings.SQL_ALCHEMY_CONN)

    [streak] = streaks_of(trends()[0].report_id).streaks
    assert streak.first.column_types == {"id": "BIGINT", "amount": "BIGINT"}
    assert dag_version_numbers("gate", [streak.first.dag_version_id]) == {streak.first.dag_version_id: 1}
