"""The example DAG, on both formats."""

import json
from datetime import date

import pytest

from tests.support.airflow import ROOT, load_dags, run_dag
from tests.warehouses.lakes import lake_at
from tests.warehouses.place import LAKES


@pytest.mark.about(*LAKES)
def test_the_example_loads_each_day_and_totals_them(place, monkeypatch):
    host = place.backend.folder if place.engine == "delta" else "suite"
    monkeypatch.setenv("AIRFLOW_CONN_REFUNDS_LAKE", json.dumps({"conn_type": place.engine, "host": host}))
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(ROOT / "contracts"))
    dag = load_dags(ROOT / "example_dags/lakes/refunds_lake.py")["refunds_lake"]
    for task in dag.tasks:
        task.retries = 0
    for day in (dag.start_date, dag.end_date):
        run = run_dag(dag, logical_date=day).succeeded()

    totals = lake_at(place).rows("day", "refunds", name="refund_totals")
    assert totals == [(date(2026, 3, 1), 3), (date(2026, 3, 2), 2)]
    assert any(uri.endswith("refund_totals") for _, uri, _ in run.events)
