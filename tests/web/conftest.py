import pytest
from starlette.testclient import TestClient

from dq.web.app import standalone
from tests.web.support import TOKEN, HostWithUsers, bearer


@pytest.fixture
def api(monkeypatch, save_contract):
    """A client that has the API token."""
    monkeypatch.setenv("DQ_API_TOKEN", TOKEN)
    with TestClient(standalone(), base_url="http://testserver/dq/api", headers=bearer(TOKEN)) as client:
        yield client


@pytest.fixture
def visitor(save_contract):
    """A client with no credentials, of a server that has users."""
    with TestClient(standalone(HostWithUsers())) as client:
        yield client


@pytest.fixture
def sales(warehouse, monkeypatch):
    """The default backend, with a table `payments`."""
    warehouse.run("CREATE TABLE payments AS SELECT * FROM (VALUES (1, 5.0), (2, -1.0), (3, 2.5)) AS t (id, amount)")
    if warehouse.engine == "postgres":
        monkeypatch.setenv("DQ_DWH_DSN", warehouse.url)
    else:
        monkeypatch.setenv("DQ_DUCKDB_PATH", warehouse.url.removeprefix("duckdb:///"))
    return warehouse
