import json

import pytest


@pytest.fixture
def connect(monkeypatch):
    """Makes a warehouse the Connection `dwh`, for dq and for Airflow's hooks alike."""

    def connect(warehouse):
        address = warehouse.url
        if warehouse.engine == "duckdb":
            pytest.importorskip("airflow.providers.duckdb", reason="Airflow's DuckDB provider needs Python 3.11.")
            address = json.dumps({"conn_type": "duckdb", "host": address.removeprefix("duckdb:///")})
        monkeypatch.setenv("AIRFLOW_CONN_DWH", address)
        return warehouse

    return connect


@pytest.fixture
def dwh(warehouse, connect):
    return connect(warehouse)


@pytest.fixture
def pg(postgres, connect):
    return connect(postgres)
