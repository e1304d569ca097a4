import pytest

from tests.support.checking import contract_of
from tests.support.pipeline import RULES, hold


@pytest.fixture
def named(warehouse, monkeypatch):
    """The warehouse as a backend that is known by its name."""
    option = {"postgres": "DQ_DWH_DSN", "duckdb": "DQ_DUCKDB_PATH"}[warehouse.engine]
    monkeypatch.setenv(option, warehouse.url.removeprefix("duckdb:///"))
    return type(warehouse)(warehouse.engine, warehouse.engine)


@pytest.fixture
def run(named, save_contract):
    """Publishes under the contract `t`, and records the run."""

    def run(rows, *rules, columns=(), version=1, **options):
        text = contract_of(*(rules or RULES), columns=columns).text
        save_contract(text.replace("version: 1", f"version: {version}"), version=version)
        return hold(named, rows, **{"contract": f"t@v{version}", "record": True, "run": "monday"} | options)

    return run
