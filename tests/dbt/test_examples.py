"""The DAGs in example_dags/dbt run."""

import pytest

from tests.support.airflow import load_dags, run_dag
from tests.support.dbt import DBT, ROOT

EXAMPLES = ROOT / "example_dags/dbt"


@pytest.fixture(autouse=True)
def environment(monkeypatch, duck):
    monkeypatch.setenv("DBT_EXECUTABLE", str(DBT))
    # On a busy machine, the first parse of a project can take longer than the default.
    monkeypatch.setenv("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "300")
    monkeypatch.setenv("DQ_DUCKDB_PATH", duck.url.removeprefix("duckdb:///"))
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(ROOT / "contracts"))


def test_a_bad_row_is_held_before_the_next_model_reads_it_and_can_be_released(duck, dq):
    run_dag(load_dags(EXAMPLES / "shop_models.py")["shop_models"]).succeeded()

    assert duck.run("SELECT * FROM customer_totals ORDER BY 1") == [("ada", 109), ("ben", 15), ("cyd", 55), ("dee", 26)]
    assert duck.run("SELECT order_id FROM orders__quarantine") == [(7,)]

    duck.run("UPDATE orders__quarantine SET customer = 'eve'")
    code, said, errors = dq("quarantine", "release", "dbt.shop.orders")

    assert code == 0, said + errors
    assert duck.run("SELECT customer FROM orders WHERE order_id = 7") == [("eve",)]


def test_a_cosmos_task_is_checked_after_its_write(duck, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / ".tools/cosmos")
    monkeypatch.setenv("AIRFLOW__COSMOS__ENABLE_TELEMETRY", "False")
    monkeypatch.setenv("AIRFLOW__COSMOS__ENABLE_CACHE", "False")

    done = run_dag(load_dags(EXAMPLES / "shop_on_cosmos.py")["shop_on_cosmos"]).succeeded()

    assert [task for task, _, _ in done.events] == ["orders", "orders"]
    [extra] = [extra for _, uri, extra in done.events if uri == "x-dq://contract/orders"]
    assert (extra["protection"], extra["status"], extra["rows"]) == ("after_write", "warn", 10)
    assert duck.run("SELECT count(*) FROM orders") == [(10,)]
