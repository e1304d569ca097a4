import gc
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgres import PostgresServer
from tests.support.warehouse import Warehouse

pytest_plugins = ["tests.support.markers"]
pytest.register_assert_rewrite("tests.support.cases")

for variable in [name for name in os.environ if name.startswith(("DQ_", "AIRFLOW"))]:
    del os.environ[variable]
# Airflow writes to its home on import, which may happen while tests are collected.
_import_home = tempfile.TemporaryDirectory(prefix="dq-airflow-")
os.environ.update(AIRFLOW_HOME=_import_home.name, AIRFLOW__CORE__LOAD_EXAMPLES="False")
os.environ.update(DO_NOT_TRACK="1", SCARF_ANALYTICS="false", AWS_EC2_METADATA_DISABLED="true")

settings.register_profile("dq", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
settings.load_profile("dq")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays for good, so the garbage collector need not search it again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        # Airflow and sqlglot make many short-lived objects, and the default is a search after every 700.
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has an AIRFLOW_HOME, and so a store and a DuckDB file, of its own."""
    folder = tmp_path / "airflow"
    monkeypatch.setenv("AIRFLOW_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    with postgres_server.database() as dsn:
        yield Warehouse("postgres", dsn)


@pytest.fixture
def duck(tmp_path):
    return Warehouse("duckdb", f"duckdb:///{tmp_path / 'warehouse.duckdb'}")


@pytest.fixture(params=["duck", pytest.param("postgres", marks=pytest.mark.postgres)])
def warehouse(request):
    """Runs the test on both engines."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def save_contract(tmp_path, monkeypatch):
    """Writes a contract's text into the test's own contracts folder, and returns its path."""
    folder = tmp_path / "contracts"
    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(folder))

    def save(text, id="t", version=1):
        path = folder / id / f"{id}.v{version}.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return save


@pytest.fixture
def sqlite_store(home):
    return f"sqlite:///{home}/dq/results.db"


@pytest.fixture
def postgres_store(postgres, monkeypatch):
    monkeypatch.setenv("DQ_RESULTS_DSN", postgres.url)
    return postgres.url


@pytest.fixture(params=["sqlite_store", pytest.param("postgres_store", marks=pytest.mark.postgres)])
def store(request):
    """Runs the test on both engines, and gives the DSN."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def contracts(save_contract, tmp_path):
    return tmp_path / "contracts"


@pytest.fixture
def dq(capsys):
    """Runs the command, and returns its exit code, output and error output."""
    from dq.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code, *capsys.readouterr()

    return run
