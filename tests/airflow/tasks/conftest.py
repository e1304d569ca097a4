import json

import pytest
from airflow.sdk import DAG

from tests.support.airflow import run_dag


@pytest.fixture
def run():
    """Runs the DAG that a function builds."""

    def run(build, **dag_arguments):
        with DAG("tasks", **dag_arguments) as dag:
            build()
        return run_dag(dag)

    return run


@pytest.fixture
def dwh(warehouse, monkeypatch):
    """Either engine as the Connection `dwh`, with `schema` for where its tables are written."""
    duck = json.dumps({"conn_type": "duckdb", "host": warehouse.url.removeprefix("duckdb:///")})
    monkeypatch.setenv("AIRFLOW_CONN_DWH", duck if warehouse.engine == "duckdb" else warehouse.url)
    warehouse.schema = "main" if warehouse.engine == "duckdb" else "tmp_astro"
    return warehouse


@pytest.fixture
def csv(tmp_path):
    def save(text, name="rows.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return str(tmp_path / name)

    return save
