import pytest
from starlette.testclient import TestClient

from dq.web.app import standalone
from tests.web.support import TOKEN, HostWithUsers, bearer


# An app reads its settings at each request, and building one takes longer than most tests.
@pytest.fixture(scope="session")
def app():
    return standalone()


@pytest.fixture(scope="session")
def app_with_users():
    return standalone(HostWithUsers())


@pytest.fixture
def api(app, monkeypatch, save_contract):
    """A client that has the API token."""
    monkeypatch.setenv("DQ_API_TOKEN", TOKEN)
    with TestClient(app, base_url="http://testserver/dq/api", headers=bearer(TOKEN)) as client:
        yield client


@pytest.fixture
def visitor(app_with_users, save_contract):
    """A client with no credentials, of a server that has users."""
    with TestClient(app_with_users) as client:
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
