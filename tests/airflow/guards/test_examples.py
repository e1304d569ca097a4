"""The example DAGs that need PostgreSQL."""

from decimal import Decimal

import pytest

from dq.core.run import now
from tests.support.airflow import ROOT, load_dags, run_dag


@pytest.fixture
def run(pg, monkeypatch):
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(ROOT / "contracts"))

    def run(name):
        return run_dag(load_dags(ROOT / f"example_dags/postgres/{name}.py")[name], logical_date=now()).succeeded()

    return run


def protections(run):
    return {task: extra["protection"] for task, _, extra in run.events}


def test_sql_operators(run, pg):
    assert protections(run("refunds_in_sql")) == {"load": "before_publish", "round_off": "in_transaction"}
    assert pg.run("SELECT refund_id, amount FROM refunds ORDER BY 1") == [("R1", Decimal("12.5")), ("R2", 80)]
    assert pg.run("SELECT refund_id FROM refunds__quarantine") == [("R3",)]


def test_copy_into_a_staging_table(run, pg):
    done = run("refunds_by_copy")
    assert (done.returned, protections(done)) == ({"copy_files": 5}, {"copy_files": "before_publish"})
    assert pg.run("SELECT count(*) FROM copied_refunds") == [(5,)]
