import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from dq.cli.main import main
from dq.core.errors import StoreError
from dq.service.record import record
from dq.store import spool, tables
from dq.store.database import reading
from dq.store.migrate import alembic_config
from dq.store.runs import trends
from tests.support.postgres import PASSWORD, run_sql
from tests.support.store import report, task

AIRFLOW_TABLES = (
    "CREATE TABLE alembic_version (v text); CREATE TABLE dag_run (id int); CREATE TABLE task_instance (id int)"
)


def test_the_migrations_give_the_tables_that_the_code_uses(postgres_store, monkeypatch):
    # The test server's user is named dq, which would make that schema the default one.
    monkeypatch.setenv("DQ_RESULTS_DSN", f"{postgres_store}?options=-c search_path=public")
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [tables.REVISION]
    with reading() as connection:
        options = {"include_schemas": True, "version_table": tables.VERSION_TABLE, "version_table_schema": "dq"}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []
    assert run_sql(postgres_store, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []


def test_the_default_is_a_file_under_airflow_home(home, capsys):
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main(["store", "migrate"])
    created, again = capsys.readouterr().out.splitlines()
    assert created.startswith(f"Created the store {home}/dq/results.db")
    assert again.startswith("Nothing to migrate")


@pytest.mark.slow
def test_a_current_store_is_used_without_importing_alembic_or_airflow():
    trends()
    script = """
import sys
from dq.service.record import record
from tests.support.store import report, task
record(report(), task())
print(sorted({"alembic", "airflow", "pandas", "requests"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True) == "[]\n"
    assert len(trends()) == 1


def test_a_user_who_owns_only_the_schema_can_use_it(postgres, monkeypatch):
    user = postgres.url.rpartition("/")[2]
    postgres.run(f"CREATE USER {user} PASSWORD '{PASSWORD}'; CREATE SCHEMA dq AUTHORIZATION {user}")
    monkeypatch.setenv("DQ_RESULTS_DSN", postgres.url.replace("postgresql://dq:", f"postgres://{user}:"))
    record(report(), task())
    assert len(trends()) == 1


def test_airflows_database_is_refused_by_its_tables(postgres_store):
    run_sql(postgres_store, AIRFLOW_TABLES)
    with pytest.raises(StoreError, match="is Airflow's metadata database") as refusal:
        trends()
    assert PASSWORD not in str(refusal.value)
    assert run_sql(postgres_store, "SELECT 1 FROM pg_namespace WHERE nspname = 'dq'") == []


def test_airflows_database_is_refused_while_still_empty(store, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", store.replace("postgresql:", "postgresql+psycopg2:"))
    with pytest.raises(StoreError, match="is Airflow's metadata database"):
        trends()


def test_someone_elses_tables_are_not_taken_over(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as connection:
        connection.execute("CREATE TABLE results (x)")
    monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}/theirs.db")
    with pytest.raises(StoreError, match=r"tables that dq did not make \(results\)"):
        trends()


@pytest.mark.parametrize(
    ("dsn", "cause"),
    [
        ("results.db", r"\(from DQ_RESULTS_DSN\) is not a URL"),
        ("postgresql://u:hunter22@127.0.0.1:port/db", "is not a URL"),
        ("postgresql://u:hun@hunter22@127.0.0.1/db", "Write it as %40"),
        ("mysql://u:hunter22@127.0.0.1/db", "names mysql, but the store is SQLite or PostgreSQL"),
        ("sqlite://", "names no file"),
        ("sqlite:///{home}/airflow.db", "is Airflow's metadata database"),
        ("sqlite:///{home}/notes.txt", "not a database"),
    ],
)
def test_a_bad_address_is_said_loudly_and_loses_nothing(dsn, cause, home, monkeypatch, caplog):
    home.mkdir()
    (home / "notes.txt").write_text("not a database " * 100)
    monkeypatch.setenv("DQ_RESULTS_DSN", dsn.format(home=home))
    with pytest.raises(StoreError, match=cause):
        trends()

    record(report(), task())

    assert caplog.records[0].levelname == "ERROR"
    assert "hunter22" not in caplog.text
    assert len(spool.waiting()) == 1
    monkeypatch.delenv("DQ_RESULTS_DSN")
    record(report(day=1), task(1))
    assert len(trends()) == 2
