import sqlite3
import subprocess
import sys
import threading

import duckdb
import pytest

import dq
from dq.backends import executors
from dq.backends.resolve import configured_backends, resolve_backend, resolve_name
from tests.support.checking import contract_of, report_of, result_of, verdicts
from tests.support.postgres import PASSWORD, free_port

ROWS = contract_of("rule: rowCount")


def checked(target=None, **options):
    return dq.check(target, ROWS, record=False, **options)


def test_a_connection_of_any_name_wins_over_the_prefix(postgres, duck, monkeypatch):
    postgres.run("CREATE TABLE t AS SELECT 1 AS n")
    monkeypatch.setenv("AIRFLOW_CONN_DUCKDB_IN_NAME_ONLY", postgres.url)

    report = checked(backend="duckdb_in_name_only")

    assert report.backend.startswith("duckdb_in_name_only (postgresql://dq@127.0.0.1:")
    assert configured_backends() == {"duckdb": "duckdb", "duckdb_in_name_only": "postgres"}


def test_a_prefix_falls_back_to_its_option(postgres, duck, monkeypatch):
    for warehouse in (postgres, duck):
        warehouse.run("CREATE TABLE t AS SELECT 1 AS n")
    monkeypatch.setenv("DQ_DWH_DSN", postgres.url)
    monkeypatch.setenv("DQ_DUCKDB_PATH", duck.url.removeprefix("duckdb:///"))

    assert checked(backend="postgres_dwh").status == "pass"
    assert checked().backend == f"duckdb ({duck.url})"


@pytest.mark.parametrize(
    ("name", "said"),
    [("nowhere", "No Airflow Connection"), ("postgres_dwh", "DQ_DWH_DSN"), ("oracle://u:secret@h/d", "oracle://"),
     ("postgresql://u:se@cret@h/d", "percent-encoded")],
)  # fmt: skip
def test_a_name_that_resolves_to_nothing_is_an_error(name, said):
    with pytest.raises(dq.DqError, match=said) as caught:
        checked(backend=name)

    assert "cret" not in str(caught.value)


def test_a_bad_option_is_named_with_its_source(monkeypatch):
    monkeypatch.setenv("AIRFLOW__AIRFLOW_DQ__DWH_DSN", "not a url")

    with pytest.raises(dq.DqError, match=r"dwh_dsn \(from AIRFLOW__AIRFLOW_DQ__DWH_DSN\)"):
        resolve_name("postgres_dwh")


def test_an_unreachable_warehouse_is_a_report_of_errors_without_the_password():
    with pytest.raises(dq.CheckError, match="cannot be reached") as caught:
        checked(backend=f"postgresql://dq:{PASSWORD}@127.0.0.1:{free_port()}/db")

    assert PASSWORD not in f"{caught.value} {caught.value.report.to_dict()}"


def test_checks_reuse_one_pooled_connection_and_survive_its_loss(postgres):
    postgres.run("CREATE TABLE t AS SELECT 1 AS n")
    ours = "FROM pg_stat_activity WHERE application_name = 'dq' AND datname = current_database()"
    checked(backend=postgres.url)
    first = postgres.run(f"SELECT pid, state {ours}")
    checked(backend=postgres.url)

    assert postgres.run(f"SELECT pid, state {ours}") == first == [(first[0][0], "idle")]
    postgres.run(f"SELECT pg_terminate_backend(pid, 10000) {ours}")
    assert checked(backend=postgres.url).status == "pass"


def test_a_connection_dropped_in_a_statement_is_an_error(postgres):
    postgres.run("""
        CREATE FUNCTION hang_up() RETURNS boolean AS 'SELECT pg_terminate_backend(pg_backend_pid())' LANGUAGE sql;
        CREATE VIEW t AS SELECT 1 AS n WHERE hang_up()""")

    result = result_of("rule: notNull, property: n", postgres)

    assert result.status == "error"
    assert "was lost" in result.observed_value


def test_a_table_without_a_schema_is_found_in_one_place_or_refused(postgres):
    table = dq.Table("t", conn_id=postgres.url)
    assert "tmp_astro or the connection's own schema" in report_of(ROWS, target=table).results[0].observed_value

    postgres.run("CREATE SCHEMA tmp_astro; CREATE TABLE tmp_astro.t AS SELECT 1 AS n")
    assert checked(table).table.schema == "tmp_astro"
    assert report_of(ROWS, postgres, "t").status == "error"

    postgres.run("CREATE TABLE t (n INTEGER)")
    assert "both tmp_astro and public" in report_of(ROWS, target=table).results[0].observed_value


def test_a_contract_is_found_by_the_tables_name(duck, save_contract):
    duck.run("CREATE TABLE sales AS SELECT 1 AS n")
    save_contract("id: a\ndataset: sales\nquality: [{rule: rowCount}]", "a")
    save_contract("id: broken\nquality: [{rule: nope}]", "broken")
    assert dq.check("sales", backend=duck.url, record=False).contract == "a@v1"

    save_contract("id: b\ndataset: sales\nquality: [{rule: rowCount}]", "b")
    with pytest.raises(dq.ContractError, match="a@v1, b@v1"):
        dq.check("sales", backend=duck.url)


def test_a_duckdb_file_is_shared_with_the_callers_own_connection(duck):
    with duckdb.connect(duck.url.removeprefix("duckdb:///")) as own:
        own.execute("CREATE TABLE t AS SELECT 1 AS n")
        assert checked(backend=duck.url).status == "pass"


@pytest.mark.slow
def test_a_duckdb_file_that_another_process_has_open_is_waited_for(duck, monkeypatch):
    duck.run("CREATE TABLE t AS SELECT 1")
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, resolve_backend(duck.url).path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        monkeypatch.setenv("DQ_DUCKDB_LOCK_WAIT_S", "0.1")
        assert "still in use" in report_of(ROWS, duck).results[0].observed_value

        monkeypatch.delenv("DQ_DUCKDB_LOCK_WAIT_S")
        threading.Timer(0.3, holder.communicate, [b"\n"]).start()
        assert checked(backend=duck.url).status == "pass"


class Lite:
    def __init__(self, name):
        self.connection = sqlite3.connect(":memory:")
        self.connection.executescript("CREATE TABLE t (n, s); INSERT INTO t VALUES (1, 'a'), (1, NULL), (-2, 'b')")

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()


LITE_CONTRACT = contract_of(
    "rule: notNull, property: s",
    "rule: unique, property: n",
    "rule: valueRange, property: n, params: {mustBeGreaterThan: 0}",
    "rule: pattern, property: s, params: {pattern: a}",
    columns=["name: n, logicalType: integer"],
)
LITE_VERDICTS = [("pass", 0), ("fail", 1), ("fail", 2), ("fail", 1), ("error", None)]


def test_an_object_with_query_is_a_backend(monkeypatch):
    monkeypatch.setattr(executors, "_registered", {})
    dq.register_executor("duck", lambda name: 1 / 0)
    dq.register_executor("duckdb_lite", Lite)

    with pytest.raises(dq.CheckError) as caught:
        dq.check(None, LITE_CONTRACT, backend="duckdb_lite_1", record=False)

    assert list(verdicts(caught.value.report).values()) == LITE_VERDICTS
    assert caught.value.report.results[3].sample == [{"n": -2, "s": "b"}]


@pytest.mark.parametrize("group", ["dq.executors", "airflow_dq.executors"])
def test_an_entry_point_adds_a_backend(group, tmp_path, monkeypatch):
    (tmp_path / "lite-1.dist-info").mkdir()
    (tmp_path / "lite-1.dist-info/METADATA").write_text("Name: lite\nVersion: 1\n")
    (tmp_path / "lite-1.dist-info/entry_points.txt").write_text(f"[{group}]\nlite = {__name__}:Lite\n")
    monkeypatch.syspath_prepend(tmp_path)

    assert dq.check(None, ROWS, backend="lite_dwh", record=False).results[0].observed_value == "3"
