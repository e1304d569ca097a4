import json
from contextlib import ExitStack
from decimal import Decimal
from types import SimpleNamespace

import pytest
from cryptography.fernet import Fernet

from dq.core.run import now
from dq.demo.batches import write_batch
from tests.astro.conftest import ROOT
from tests.support.openlineage import validate
from tests.support.warehouse import Warehouse

ON_ASTRO = (ROOT / "example_dags/astro_sdk/payments_on_astro.py").read_text()
IMPORTS = {
    "from airflow.decorators import dag": "from airflow.sdk import dag",
    "from astro import sql as aql": "import dq as aql",
    "from astro.files import File": "from dq import File",
    "from astro.table import Table": "from dq import Table",
}
ON_AIRFLOW_3 = "\n".join(IMPORTS.get(line, line) for line in ON_ASTRO.splitlines())
MOMENT = now()


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def run_on(request, tmp_path_factory, postgres_server):
    """Runs the example on a warehouse of its own, on a batch with five bad rows."""

    def run(installation, dag_text):
        home = tmp_path_factory.mktemp("run")
        if request.param == "postgres":
            warehouse = Warehouse("postgres", connection := stack.enter_context(postgres_server.database()))
        else:
            warehouse = Warehouse("duckdb", f"duckdb:///{home}/dwh.duckdb")
            connection = json.dumps({"conn_type": "duckdb", "host": f"{home}/dwh.duckdb"})
        ran = installation.copy(home, dag_text, AIRFLOW_CONN_WAREHOUSE=connection, DQ_DUCKDB_LOCK_WAIT_S="20")
        write_batch(home / "data/payments.csv", MOMENT, rows=100, bad_rows=5)
        # Airflow 2 records an event only for a Dataset that it has in its database already.
        ran.airflow("dags", "reserialize")
        ran.airflow("dags", "test", "payments_on_astro")
        schema = "tmp_astro" if request.param == "postgres" else "main"
        return SimpleNamespace(airflow=ran, warehouse=warehouse, schema=schema)

    with ExitStack() as stack:
        yield run


@pytest.fixture(scope="module")
def on_astro(run_on, astro):
    return run_on(astro, ON_ASTRO)


def rows(run, table, columns):
    found = run.warehouse.run(f"SELECT {columns} FROM {run.schema}.{table} ORDER BY 1")
    return [tuple(float(value) if isinstance(value, Decimal) else value for value in row) for row in found]


def test_the_same_dag_with_other_imports_makes_the_same_tables_on_airflow_3(on_astro, run_on, airflow_3):
    moved = run_on(airflow_3, ON_AIRFLOW_3)
    for table, columns in (("payments", "*"), ("country_totals", "*"), ("arrivals__quarantine", "payment_id")):
        assert rows(on_astro, table, columns) == rows(moved, table, columns) != []
    assert len(rows(moved, "arrivals__quarantine", "*")) == 5
    for run in (on_astro, moved):
        names = [name for (name,) in run.warehouse.run("SELECT table_name FROM information_schema.tables")]
        assert not [name for name in names if name.startswith("_tmp")]


def test_datasets_go_out_beside_astros_own(on_astro):
    found = on_astro.airflow.query("SELECT uri, e.extra FROM dataset_event e JOIN dataset d ON d.id = e.dataset_id")
    events = {uri: json.loads(extra) for uri, extra in found}
    assert {"astro://warehouse@?table=payments", "x-dq://contract/country_totals"} <= set(events)
    assert events["x-dq://contract/payments"]["status"] == "pass"


def test_openlineage_goes_out_beside_astros_own(on_astro):
    events = [json.loads(line) for line in (on_astro.airflow.home / "events").read_text().splitlines()]
    done = {event["job"]["name"].partition(".")[2]: event for event in events if event["eventType"] == "COMPLETE"}
    checked = {
        task: [each["name"].rpartition(".")[2] for each in event["inputs"] if each.get("inputFacets")]
        for task, event in done.items()
    }
    assert (checked["settled"], checked["by_country"]) == (["payments"], ["payments", "country_totals"])
    assert len(checked["check_payments"]) == 1
    assert "status <> 'void'" in done["settled"]["job"]["facets"]["sql"]["query"]
    assert [each["name"].rpartition(".")[2] for each in done["settled"]["outputs"]] == ["payments"]
    validate(done["check_payments"])


STOPPED = """
import dq
from airflow.decorators import dag, task
from astro import sql as aql
from astro.files import File
from astro.table import Table
from pendulum import datetime

@dq.contract("payments@v1", select="*.valueRange")
@aql.transform(retries=3)
def everything(raw: Table):
    return "SELECT * FROM {{ raw }}"

@dag(schedule=[dq.Table("source"), dq.asset("customers")], start_date=datetime(2026, 1, 1))
def stopped():
    raw = aql.load_file(File("data/payments.csv"), output_table=Table("raw", conn_id="warehouse"))
    named = dq.check(Table("raw", conn_id="warehouse"), "payments@v1", select="*.unique")
    raw >> named
    ours = dq.check(dq.Table("raw", "warehouse"), "payments@v1", select="*.unique", task_id="ours")
    named >> ours
    task(task_id="inline")(lambda table: dq.check(table, select="*.unique").status)(ours) >> everything(named)

stopped()
"""


def test_a_bad_batch_fails_astros_task_without_a_retry(astro, tmp_path):
    key = Fernet.generate_key().decode()
    ran = astro.copy(tmp_path, STOPPED, AIRFLOW__CORE__FERNET_KEY=key, DQ_DUCKDB_LOCK_WAIT_S="20")
    connection = {"conn_type": "duckdb", "host": f"{tmp_path}/dwh.duckdb", "extra": {"note": "kept encrypted"}}
    ran.airflow("connections", "add", "warehouse", "--conn-json", json.dumps(connection))
    write_batch(tmp_path / "data/payments.csv", MOMENT, rows=50, bad_rows=1)
    assert "FAIL    payments.amount.valueRange" in ran.airflow("dags", "test", "stopped", succeeds=False)
    assert ran.query("SELECT task_id, state, try_number FROM task_instance WHERE state <> 'success'") == [
        ("everything", "failed", 1)
    ]
    assert f"contracts_dir = {ROOT / 'contracts'}" in ran.airflow("config", "list", "--section", "airflow_dq")


EXITING = """
import sys
import dq
from airflow.decorators import dag, task
from pendulum import datetime

@dq.contract("payments@v1")
@task
def leave():
    sys.exit(0)

@dag(schedule=None, start_date=datetime(2026, 1, 1))
def exiting():
    leave()

exiting()
"""


def test_a_task_that_exits_with_0_is_checked_all_the_same(astro, tmp_path):
    ran = astro.copy(tmp_path, EXITING)
    assert "payments@v1 on payments: ERROR" in ran.airflow("dags", "test", "exiting", succeeds=False)
    assert ran.query("SELECT state FROM task_instance") == [("failed",)]
