from datetime import datetime, timezone

import pytest
from airflow.sdk import DAG

import dq
from dq.service.incidents.approving import approve
from dq.service.incidents.muting import mute
from dq.store.runs import trends
from tests.support.airflow import run_dag

pytestmark = pytest.mark.usefixtures("orders")
ORDERS = "x-dq://contract/orders"
MONDAY = datetime(2026, 1, 5, tzinfo=timezone.utc)


def test_a_cleared_task_fires_its_assets_as_approved_and_writes_nothing(duck):
    def run():
        with DAG("load") as dag:
            dq.publish(dq.Table("bad_orders"), dq.Table("shipped"), "orders@v1", if_exists="append", task_id="append")
        return run_dag(dag, logical_date=MONDAY, run_after=MONDAY)

    assert run().events == []
    approve(trends("orders")[0].report_id, reason="a refund", by="ada")
    events = {uri: extra for _, uri, extra in run().succeeded().events}

    assert set(events) == {ORDERS, "x-dq://table/duckdb/shipped"}
    for extra in events.values():
        assert (extra["status"], extra["approved"], extra["approval"]["by"]) == ("fail", True, "ada")
    assert duck.run("SELECT count(*) FROM shipped") == [(20,)]


def test_a_gate_that_is_let_through_says_so_in_its_event():
    mute("orders.amount.valueRange", until="1h", reason="a refund", by="ada", let_through=True)
    with DAG("gate") as dag:
        dq.check(dq.Table("bad_orders"), "orders@v1")
    [(_, uri, extra)] = run_dag(dag).succeeded().events
    assert (uri, extra["status"], extra["let_through"]) == (ORDERS, "warn", ["orders.amount.valueRange"])
