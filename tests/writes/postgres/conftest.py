import uuid

import pytest

from dq.quarantine import actions
from dq.store.held import HeldFilter
from tests.support.checking import contract_of
from tests.support.pipeline import RULES, hold
from tests.support.postgres import PASSWORD, run_sql
from tests.support.warehouse import Warehouse


class Role(Warehouse):
    """The test's database, as another role."""

    name = ""


@pytest.fixture
def new_role(postgres, postgres_server):
    """Makes a role that may use the schema `s` and create tables in it."""
    names = []

    def create(rights="USAGE, CREATE"):
        names.append(name := f"role_{uuid.uuid4().hex[:12]}")
        postgres.run(f"CREATE SCHEMA IF NOT EXISTS s; CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
        if rights:
            postgres.run(f"GRANT {rights} ON SCHEMA s TO {name}")
        role = Role("postgres", postgres.url.replace("//dq:", f"//{name}:"))
        role.name = name
        return role

    yield create
    for name in names:
        postgres.run(f"DROP OWNED BY {name} CASCADE")
        run_sql(postgres_server.dsn(), f"DROP ROLE {name}")


@pytest.fixture
def recorded(save_contract, monkeypatch):
    """Holds rows so that they can be released: the run is recorded, and its contract and backend have names."""

    def run(warehouse, rows, **options):
        monkeypatch.setenv("DQ_DWH_DSN", warehouse.url)
        save_contract(contract_of(*RULES).text)
        return hold(Warehouse("postgres", "postgres"), rows, **{"contract": "t", "record": True, "run": "r"} | options)

    return run


@pytest.fixture
def release():
    return lambda: actions.release(HeldFilter(), by="operator").released
