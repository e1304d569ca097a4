"""Tasks that fail under a contract: what is recorded, and what Airflow, lineage and XCom get to see."""

import traceback
from datetime import timedelta

from airflow.exceptions import AirflowSkipException
from airflow.models.xcom import XComModel
from airflow.sdk import DAG, task
from airflow.utils.session import create_session

import dq
from dq.airflow.assets import asset_uri
from dq.airflow.lineage import events
from dq.core import secrets
from dq.core.errors import BackendError, FileError
from dq.store.summaries import overview
from tests.support.airflow import run_dag
from tests.support.checking import contract_of

PLANTED = "Zebulon"


def test_failed_tasks_are_runs_and_show_no_sensitive_value(duck, save_contract, tmp_path, monkeypatch, capfd):
    text = contract_of(columns=["name: who, classification: restricted"]).text
    for id in ("sql", "function", "file", "skipped", "retried"):
        save_contract(text.replace("id: t", f"id: {id}"), id)
    duck.run(f"CREATE TABLE source AS SELECT '{PLANTED}' AS who")
    monkeypatch.setenv("DQ_DUCKDB_PATH", duck.url.removeprefix("duckdb:///"))
    monkeypatch.setattr(secrets, "_known", {"duck"})
    lineage, gather = [], events.gather
    monkeypatch.setattr(events, "gather", lambda attempt, **how: lineage.append(attempt) or gather(attempt, **how))

    @dq.transform
    def cast():
        return "SELECT CAST(who AS INT) AS who FROM source"

    @dq.dataframe
    def convert():
        return int(duck.run("FROM source")[0][0])

    @dq.contract("skipped@v1")
    @task
    def skip():
        raise AirflowSkipException

    @dq.contract("retried@v1")
    @dq.transform(retries=1, retry_delay=timedelta(0))
    def second_try(ti):
        return f"SELECT * FROM source LIMIT {1 // (ti.try_number - 1)}"

    with DAG("failures") as dag:
        cast(output_table=dq.Table("a", "duckdb", contract="sql@v1"))
        convert(output_table=dq.Table("b", "duckdb", contract="function@v1"))
        dq.load_file(dq.File(tmp_path / "missing.csv"), dq.Table("c", "duckdb", contract="file@v1"))
        skip()
        second_try(output_table=dq.Table("d", "duckdb"))
    run = run_dag(dag)

    found = {summary.contract_id: summary.status for summary in overview()}
    assert found == {"sql": "error", "function": "error", "file": "error", "retried": "pass"}
    kinds = {"cast": BackendError, "convert": ValueError, "load_file": FileError}
    assert all(isinstance(run.errors[id], kind) for id, kind in kinds.items())
    assert sum(report.status == "error" for attempt in lineage for report in attempt.reports) == 4
    shown = ["".join(traceback.format_exception(error)) for error in run.errors.values()]
    shown += [
        *capfd.readouterr(),
        repr(run.returned),
        repr(run.events),
        *(repr(attempt.lineage) for attempt in lineage),
    ]
    assert PLANTED not in "".join(shown)
    with create_session() as session:
        assert [row.value for row in session.query(XComModel).filter_by(key="output_table_conn_id")] == ["duckdb"]


def test_a_password_that_occurs_in_a_name_changes_no_asset(monkeypatch):
    subjects = dq.File("/data/shop/orders.csv"), dq.Table("orders", "postgresql://shop:shop@db/shop")
    before = list(map(asset_uri, subjects))
    monkeypatch.setattr(secrets, "_known", {"shop"})
    assert list(map(asset_uri, subjects)) == before
    assert "shop%3Ashop" not in before[1]
