import subprocess
import sys

import pandas as pd
import pytest

import dq
from tests.support.airflow import load_dags, run_dag
from tests.support.tables import table_names

PIPELINE = """
import pandas as pd
from airflow.sdk import dag
import dq

@dq.contract("payments@v1", on_fail="quarantine")
@dq.transform
def settled(raw: dq.Table):
    return "SELECT * FROM {{ raw }} WHERE status <> 'void'"

@dq.dataframe
def by_country(payments: pd.DataFrame):
    totals = payments.groupby("country", as_index=False)["amount"].sum()
    dq.check(totals, "country_totals@v1")           # inline: runs now, raises if broken
    return totals

@dag(schedule="@daily")
def payments():
    raw = dq.load_file(dq.File("data/payments.csv"), dq.Table(conn_id="duckdb"))
    clean = settled(raw, output_table=dq.Table("payments", conn_id="duckdb"))
    by_country(dq.check(clean, select=["*.sla.*"]))  # in a DAG body: one gate task
    dq.cleanup()

payments()
"""
PAYMENTS = """
id: payments
version: 1
dataset: payments
schema:
  - name: payments
    properties:
      - {name: payment_id, logicalType: string, required: true, unique: true}
      - {name: amount, logicalType: number}
quality:
  - {rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}}
slaProperties:
  - {property: latency, value: 6, unit: h, element: payments.created_at}
"""
TOTALS = """
id: country_totals
version: 1
dataset: country_totals
quality:
  - {rule: valueRange, property: amount, params: {mustBeLessThan: 1000}}
"""


@pytest.fixture
def contracts(save_contract):
    save_contract(PAYMENTS, "payments")
    save_contract(TOTALS, "country_totals")


def test_the_whole_pipeline(dwh, contracts, csv, tmp_path, monkeypatch):
    now = pd.Timestamp.now("UTC").isoformat()
    rows = [f"{n:03},{'DE' if n % 2 else 'FR'},2.5,settled,{now}" for n in range(20)]
    rows += [f"020,DE,-1,settled,{now}", f"021,DE,9,void,{now}"]
    csv("payment_id,country,amount,status,created_at\n" + "\n".join(rows), "data/payments.csv")
    monkeypatch.chdir(tmp_path)
    source = PIPELINE.replace('"duckdb"', '"dwh"')

    done = run_dag(load_dags(csv(source, "pipeline.py"))["payments"]).succeeded()

    assert done.returned["by_country"].to_dict("list") == {"country": ["DE", "FR"], "amount": [25, 25]}
    assert table_names(dwh) == [f"{dwh.schema}.payments", f"{dwh.schema}.payments__quarantine"]
    assert dwh.run(f"SELECT min(payment_id), count(*) FROM {dwh.schema}.payments") == [("000", 20)]
    assert dwh.run(f"SELECT payment_id FROM {dwh.schema}.payments__quarantine") == [("020",)]


def test_building_a_dag_loads_no_heavy_library():
    script = f"""
import sys
import airflow.sdk, airflow.sdk.bases.decorator
before = set(sys.modules)
{PIPELINE.replace("import pandas as pd", "").replace("pd.DataFrame", "'pd.DataFrame'")}
[getattr(dq, name) for name in "append merge drop_table export_to_file run_raw_sql transform_file".split()]
print(sorted({{"pandas", "duckdb", "sqlalchemy", "sqlglot", "pyarrow"}} & set(sys.modules) - before))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr


def test_checks_run_inline_and_contracts_apply_to_every_write(run, dwh, contracts, csv):
    own = dq.Metadata("main" if dwh.engine == "duckdb" else "public")
    bound = dq.Table("country_totals", "dwh", own, contract="country_totals@v1")
    dwh.run("CREATE TABLE country_totals AS SELECT 'DE' AS country, 1 AS amount")

    @dq.transform
    def inline_in_sql(raw):
        dq.check(raw, "country_totals@v1")
        return "SELECT * FROM {{ raw }}"

    @dq.run_raw_sql
    def inline_in_raw_sql(raw):
        dq.check(raw, "country_totals@v1")
        return "DROP TABLE {{ raw }}"

    @dq.dataframe
    def as_frame(raw: pd.DataFrame):
        return raw

    def build():
        file = dq.File(csv("country,amount\nDE,5000\n"))
        raw = dq.load_file(file, dq.Table("raw", "dwh"))
        inline_in_sql(raw)
        inline_in_raw_sql(raw)
        dq.load_file(file, bound, task_id="load")
        as_frame(raw, output_table=bound)
        dq.contract("country_totals@v1")(as_frame).override(task_id="returned")(raw)
        dq.append(source_table=raw, target_table=bound)
        dq.merge(
            source_table=raw, target_table=bound, columns=[], target_conflict_columns=["country"], if_conflicts="update"
        )

    done = run(build, default_args={"retries": 1, "retry_delay": 0})
    assert done.states.pop("load_file") == "success"
    assert {name: type(done.errors[name]).__name__ for name in done.states} == dict.fromkeys(
        done.states, "ContractViolation"
    )
    assert (len(done.states), set(done.tries.values())) == (7, {1})
    assert dwh.run("SELECT * FROM country_totals") == [("DE", 1)]
