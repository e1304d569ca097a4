import os
import uuid

import pytest

from tests.warehouses.place import Place
from tests.warehouses.servers import SERVERS

os.environ.update(
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    SF_TELEMETRY_DISABLE_CONNECTION_SHAPE="true",
    NO_GCE_CHECK="true",
    AWS_ACCESS_KEY_ID="fake",
    AWS_SECRET_ACCESS_KEY="fake",
    AWS_DEFAULT_REGION="us-east-1",
)
ENGINES = os.environ.get("ENGINES", "").split() or list(SERVERS)


def pytest_configure(config):
    config.addinivalue_line("markers", "engines(*names): runs on these engines alone")
    config.addinivalue_line("markers", "lake: on Trino, runs in Iceberg, which unlike the memory catalog has DELETE")


def pytest_collection_modifyitems(config, items):
    """One engine after another, so that one server runs at a time and starts once."""

    def engine(item):
        return getattr(item, "callspec", None) and item.callspec.params.get("server")

    def is_wanted(item):
        only = item.get_closest_marker("engines")
        return not only or engine(item) in only.args

    items[:] = sorted(filter(is_wanted, items), key=lambda item: engine(item) or "")


@pytest.fixture(scope="session", params=ENGINES)
def server(request, tmp_path_factory):
    with SERVERS[request.param](tmp_path_factory.mktemp(request.param)) as url:
        yield request.param, url


@pytest.fixture
def place(server, request, monkeypatch):
    engine, url = server
    catalog = "iceberg" if request.node.get_closest_marker("lake") else "memory"
    schema = f"test_{uuid.uuid4().hex[:12]}"
    url = url.replace("{catalog}", catalog)
    if engine != "snowflake":  # Its emulator makes the schema at login.
        Place(engine, url.replace("{schema}", ""), "").run(f"CREATE SCHEMA {schema}")
    if engine == "redshift":  # Its URL names no schema.
        Place(engine, url, "").run(f"ALTER USER dq SET search_path = {schema}, public")
    monkeypatch.setenv("DQ_SQL_SCHEMA", schema)
    return Place(engine, url.replace("{schema}", schema), schema)
