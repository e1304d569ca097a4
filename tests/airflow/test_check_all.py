import pytest
from airflow.sdk import DAG

import dq
from dq.core.errors import UsageError
from dq.store import summaries
from tests.support.airflow import run_dag


@pytest.fixture(autouse=True)
def three_contracts(duck, save_contract, monkeypatch):
    monkeypatch.setenv("DQ_DEFAULT_BACKEND", duck.url)
    duck.run("CREATE TABLE good AS SELECT 1 AS id; CREATE TABLE bad AS SELECT CAST(NULL AS INT) AS id")
    for id in ("bad", "good"):
        save_contract(f"id: {id}\nquality: [{{rule: notNull, property: id}}]", id)
    save_contract("id: [", "broken")


def statuses(reports):
    return {report.contract_id: report.status for report in reports}


def test_in_a_script_all_run_before_the_worst_is_raised():
    with pytest.raises(dq.CheckError, match="3 contracts: 1 error, 1 fail, 1 pass") as raised:
        dq.check_all()
    assert statuses(raised.value.reports) == {"bad": "fail", "broken": "error", "good": "pass"}
    with pytest.raises(dq.ContractViolation):
        dq.check_all(exclude="broken")
    assert statuses(dq.check_all(["bad", "g*"], on_fail="warn")) == {"bad": "fail", "good": "pass"}
    for wrong in ({"on_fail": "quarantine"}, {"retries": 1}, {"backend": "unheard_of"}, {"select": []}):
        with pytest.raises(UsageError):
            dq.check_all(**wrong)


def test_in_a_dag_it_is_one_task_that_records_each_contract():
    with DAG("nightly") as dag:
        dq.check_all("good", record=False) >> dq.check_all()
    run = run_dag(dag)
    assert run.states == {"check_all": "success", "check_all__1": "failed"}
    assert run.returned["check_all"] == {"good@v1": "pass"}
    recorded = [(each.contract_id, each.status, each.dag_id) for each in summaries.overview()]
    assert recorded == [("bad", "fail", "nightly"), ("good", "pass", "nightly")]
