"""A password is planted in every DSN and route, the failure paths run, and it must turn up nowhere."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from dq.core import options
from tests.support.postgres import PASSWORD, free_port
from tests.support.receivers import Receiver, Reply
from tests.web.support import dq_serve

PLANTED = "planted-Pa55"
KINDS = ("snowflake", "bigquery", "databricks", "trino", "redshift", "mssql", "mysql")
CONTRACT = """
id: t
owner: team
quality:
  - {rule: valueRange, property: n, params: {mustBeGreaterThan: 0}}
"""
DAG = """
import os
import pandas
from airflow.sdk import dag, task
import dq

@dq.transform
def rows(table: str):
    return "SELECT -1 AS n UNION ALL SELECT 1"

@task
def counted(table):
    print(f"Read by URL: {dq.check(table).status}")

@dag(schedule=None)
def leaky():
    for backend in ("dwh", "wrong_password", "postgres_closed"):
        dq.check("t", "t@v1", backend=backend, task_id=f"gate_{backend}")
        held = dq.contract("t@v1", on_fail="quarantine", max_held=1)(dq.Table("out", conn_id=backend))
        rows("t", output_table=held)
    dq.check("t", "t@v1", backend=os.environ["BY_URL"], on_fail="warn", task_id="gate_by_url")
    by_url = dq.contract("t@v1", backend=os.environ["BY_URL"], on_fail="quarantine", max_held=1)
    counted(rows("t", output_table=by_url(dq.Table(conn_id=os.environ["BY_URL"]))))
    rows("t", conn_id=os.environ["BY_URL"])
    dq.transform(lambda n: "SELECT {{ n }} AS n", task_id="mapped", conn_id=os.environ["BY_URL"]).expand(n=[1, 2])
    dq.dataframe(lambda: pandas.DataFrame({"n": [1]}), task_id="framed", conn_id=os.environ["BY_URL"])(
        output_table=dq.Table("framed")
    )

leaky()
"""


@pytest.fixture
def environment(postgres, save_contract, home, tmp_path):
    postgres.run("CREATE TABLE t AS SELECT -1 AS n")
    save_contract(CONTRACT)
    closed = f"127.0.0.1:{free_port()}"
    with Receiver() as receiver:
        receiver.usual = Reply(403, f"no access for {PLANTED}")
        routes = {"team": {"fail": f"{receiver.url}/hooks/{PLANTED}", "error": f"pagerduty://{PLANTED}"}}
        settings = {f"{kind}_dsn": f"{kind}://u:{PLANTED}@{closed}/db" for kind in KINDS} | {
            "dwh_dsn": f"postgresql://dq:{PLANTED}@{closed}/db",
            "alert_routes": json.dumps(routes),
            "alert_webhook": f"http://{closed}/{PLANTED}",
            "pagerduty_url": receiver.url,
            "smtp_password": PLANTED,
            "api_token": f"{PLANTED}-token",
            "results_dsn": f"sqlite:///{tmp_path}/results.db",
        }
        assert settings.keys() >= {option.name for option in options.OPTIONS if option.sensitive}
        transport = {"type": "file", "log_file_path": str(tmp_path / "events.jsonl"), "append": True}
        yield (
            os.environ
            | {f"DQ_{name.upper()}": value for name, value in settings.items()}
            | {
                "BY_URL": postgres.url,
                "AIRFLOW_CONN_DWH": postgres.url,
                "AIRFLOW_CONN_WRONG_PASSWORD": postgres.url.replace(PASSWORD, PLANTED),
                "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
            }
        )
        assert receiver.requests


def output_of(program, *arguments, environment):
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def assert_clean(outputs, folder):
    files = {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for name, text in (outputs | files).items():
        for secret in (PLANTED, PASSWORD):
            at = text.find(secret.encode())
            assert at < 0, f"{name}: {text[max(at - 200, 0) : at + 50]}"


def test_no_log_xcom_result_or_event_of_a_dag_run_holds_one(environment, home, tmp_path):
    from tests.support.airflow import migrated_database

    (home / "dags").mkdir(parents=True)
    (home / "dags/leaky.py").write_text(DAG)
    (home / "airflow.db").write_bytes(migrated_database().read_bytes())

    log = output_of("airflow", "dags", "test", "leaky", environment=environment)

    assert all(said in log for said in (b"password authentication failed", b"cannot be reached", b"1 rows held"))
    assert b"Read by URL: pass" in log
    assert (log.count(b"Wrote 1 rows to _tmp"), b"Wrote 1 rows to framed" in log) == (3, True)
    assert b"dataQualityAssertions" in (tmp_path / "events.jsonl").read_bytes()
    assert_clean({"log": log}, tmp_path)


def test_no_command_and_no_page_shows_one(environment, tmp_path):
    store_down = environment | {"DQ_RESULTS_DSN": environment["DQ_DWH_DSN"]}
    garbled = environment | {"DQ_DWH_DSN": f"dq:{PLANTED}@host", "DQ_ALERT_ROUTES": f"{{{PLANTED}"}
    commands = [
        *((environment, f"check t --backend {name} --format json") for name in ("dwh", "wrong_password", "postgres")),
        (environment, f"check t --backend {environment['BY_URL']}"),
        (environment, "alerts retry"),
        (environment, "alerts list"),
        (store_down, "check t --backend dwh"),
        (store_down, "store migrate"),
        (store_down, "config"),
        (garbled, "check t --backend postgres"),
        (garbled, "check t --backend dwh"),
        (garbled, "config"),
    ]
    outputs = {str(n): output_of("dq", *words.split(), environment=env) for n, (env, words) in enumerate(commands)}
    with dq_serve(env=environment) as link, requests.Session() as client:
        api = link.partition("/dq/")[0] + "/dq/api/"
        client.headers["Authorization"] = f"Bearer {environment['DQ_API_TOKEN']}"
        pages = ["overview", "results?limit=100", "backends", "audit"]
        pages += [f"columns?dataset=t&backend={name}" for name in ("wrong_password", "postgres")]
        outputs |= {page: client.get(api + page).content for page in pages}

    assert b"password authentication failed" in outputs["results?limit=100"]
    assert all(outputs.values())
    assert_clean(outputs, tmp_path)
