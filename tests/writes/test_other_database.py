"""`Metadata(database=...)`."""

import pytest

import dq
from dq.airflow.tasks.sql.statements import Script, run_script
from dq.backends.lookup import backend_of
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.errors import BackendError, UsageError
from dq.core.names import TableName
from dq.quarantine import actions
from dq.service.publish import publish
from dq.service.reading import table_rows
from dq.store.held import HeldFilter
from dq.writes.drop import drop_table
from dq.writes.from_table import from_table
from dq.writes.request import Write
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, rows_sql
from tests.support.postgres import run_sql

OWN_TABLE = "CREATE TABLE t AS SELECT 9 AS id, -9 AS amount"


def table(warehouse, database):
    return dq.Table("t", warehouse, dq.Metadata(database=database))


def put(target, **options):
    def fill(stage):
        stage.create_as(rows_sql([(1, 1), (2, -2)]))

    return publish(resolve_backend(target.conn_id), Write(target), fill, **options)


def raw(sql, target):
    return run_script(Script(sql, {"t": target}), target.conn_id).rows


def test_postgres_reaches_the_database_that_a_table_names(postgres, postgres_server, save_contract, monkeypatch):
    monkeypatch.setenv("DQ_DWH_DSN", postgres.url)
    save_contract(contract_of(POSITIVE).text)
    postgres.run(OWN_TABLE)
    with postgres_server.database() as dsn:
        name = dsn.rpartition("/")[2]
        archived = table("postgres", name)
        drop_table(archived)
        done = put(archived, contract="t", options=CheckOptions(on_fail="quarantine", max_held="100%"))
        assert (done.table.metadata.database, done.report.table.catalog) == (name, name)

        raw("UPDATE {{ t }} SET amount = 2", dq.Table("t__quarantine", "postgres", done.table.metadata))
        assert actions.release(HeldFilter(), by="operator").released == 1
        assert dq.check(archived, "t", record=False).row_count == table_rows(archived)[0].num_rows == 2
        assert run_sql(dsn, f"SELECT sum(amount) FROM {done.table.metadata.schema}.t") == [(3,)]
        assert backend_of(archived).lineage_name(TableName("t", "s", name))[1] == f"{name}.s.t"
        with pytest.raises(UsageError, match="the connection's own database, which cannot be reached"):
            publish(resolve_backend("postgres"), Write(archived), from_table(table("postgres", None)))
        drop_table(archived)
        assert run_sql(dsn, "SELECT 1 FROM pg_class WHERE relname = 't'") == []
    assert postgres.run("TABLE t") == [(9, -9)]


def test_duckdb_never_takes_its_own_table_for_another_databases(duck):
    duck.run(OWN_TABLE)
    archived = table(duck.url, "archive")
    drop_table(archived)
    for use in (put, table_rows, lambda target: raw("DELETE FROM {{ t }}", target)):
        with pytest.raises(BackendError, match="archive"):
            use(archived)
    with pytest.raises(dq.CheckError, match="archive"):
        dq.check(archived, contract_of(POSITIVE), record=False)
    assert duck.run("FROM t") == [(9, -9)]


def test_a_table_may_name_the_connections_own_database(warehouse):
    warehouse.run(OWN_TABLE)
    own = table(warehouse.url, warehouse.run("SELECT current_database()")[0][0])
    assert raw("SELECT id FROM {{ t }}", own) == [(9,)]
    drop_table(own)
    put(own)
    assert table_rows(own)[0].num_rows == 2
