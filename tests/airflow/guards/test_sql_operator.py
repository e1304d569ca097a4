"""A guarded SQL operator: which form its SQL takes, and what each form does with bad rows."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks import postgres as postgres_hooks
from airflow.sdk import DAG

import dq
from dq.cli.main import main
from dq.core.errors import UsageError
from dq.store.runs import find_run
from tests.support.airflow import run_dag
from tests.support.checking import contract_of
from tests.support.operators import HOLD, execute, guarded, operator
from tests.support.pipeline import POSITIVE, UNIQUE
from tests.support.postgres import PASSWORD, pgbouncer

TABLES = """
    CREATE TABLE t (id int PRIMARY KEY, amount int); INSERT INTO t VALUES (1, 10);
    CREATE TABLE src (id int, amount int); INSERT INTO src VALUES (2, 20), (3, -30)"""
INSERT = "INSERT INTO t SELECT * FROM src"
SPOIL = "UPDATE t SET amount = -amount"
UNCHANGED = [(1, 10)]


def rows(dwh, table="t"):
    return dwh.run(f"SELECT id, amount FROM {table} ORDER BY id")


def leftovers(dwh):
    return dwh.run("SELECT table_name FROM information_schema.tables WHERE table_name LIKE '%dq_stage%'")


@pytest.mark.parametrize(
    ("sql", "published"),
    [
        (INSERT, [(1, 10), (2, 20)]),
        (f"CREATE TABLE IF NOT EXISTS t (id int, amount int); {INSERT};", [(1, 10), (2, 20)]),
        (["TRUNCATE TABLE t", INSERT], [(2, 20)]),
        (f"DELETE FROM t WHERE id = 1; {INSERT}", [(2, 20)]),
        (f"{INSERT} ON CONFLICT (id) DO UPDATE SET amount = EXCLUDED.amount", [(1, 10), (2, 20)]),
        ("DROP TABLE t; CREATE TABLE t AS SELECT * FROM src", [(2, 20)]),
    ],
)
def test_a_plain_write_is_refused_or_has_its_bad_rows_held(dwh, sql, published):
    dwh.run(TABLES)
    refused = guarded(sql)
    assert (refused.refused, refused.protection, rows(dwh)) == (True, "before_publish", UNCHANGED)
    held = guarded(sql, HOLD)
    assert (held.protection, held.report.good_table.name, held.report.rows_held) == ("before_publish", "t", 1)
    assert (rows(dwh), rows(dwh, "t__quarantine"), leftovers(dwh)) == (published, [(3, -30)], [])


def test_a_retry_of_a_staged_insert_adds_nothing_and_another_batch_is_added(dwh):
    dwh.run("CREATE TABLE t (id int, amount int)")
    for values in ("1, 10", "1, 10", "2, 20"):
        guarded(f"INSERT INTO t SELECT {values}", run_id="same")
    assert rows(dwh) == [(1, 10), (2, 20)]


@pytest.mark.parametrize("where", [None, "id < 9"])
def test_an_insert_that_ignores_known_keys_has_the_same_limit_in_every_run(dwh, where):
    dwh.run(f"{TABLES}; INSERT INTO src VALUES (9, 90)")
    sql, options = f"{INSERT} ON CONFLICT (id) DO NOTHING", {"on_fail": "quarantine", "where": where}
    for _ in range(2):
        done = guarded(sql, options | {"max_held": "50%"})
        assert (done.refused, done.report.rows_held, rows(dwh)) == (False, 1, [(1, 10), (2, 20), (9, 90)])
    assert guarded(sql, options | {"max_held": "40%"}).refused == bool(where)


def test_sql_whose_meaning_staging_might_change_is_rolled_back(dwh):
    dwh.run(f"{TABLES}; CREATE VIEW inner_view AS SELECT * FROM t; CREATE VIEW outer_view AS SELECT * FROM inner_view")
    for sql in [
        SPOIL,
        ["BEGIN", SPOIL, "COMMIT"],
        "CREATE TEMP TABLE copied AS SELECT * FROM src; INSERT INTO t SELECT * FROM copied; DROP TABLE src",
        f"{INSERT} WHERE id NOT IN (SELECT id FROM t)",
        f"TRUNCATE t; {INSERT} WHERE id NOT IN (SELECT id FROM outer_view)",
        f"DELETE FROM t WHERE id IN (SELECT id FROM src); {INSERT}",
        f"{INSERT} RETURNING id",
        f"{INSERT} ON CONFLICT (id) DO UPDATE SET amount = t.amount + EXCLUDED.amount",
        "INSERT INTO t SELECT 5, amount FROM src ORDER BY amount ON CONFLICT (id) DO NOTHING",
    ]:
        done = guarded(sql, HOLD)
        assert (done.refused, done.protection, done.report.good_table) == (True, "in_transaction", None), sql
        assert (rows(dwh), len(rows(dwh, "src")), leftovers(dwh)) == (UNCHANGED, 2, []), sql
    assert "several rows for one key. So no rows can be held" in str(done.report)


def test_the_reason_for_not_staging_names_the_statement_and_the_fix(duck, connect):
    connect(duck).run(f"{TABLES}; CREATE TABLE audit (said text)")
    audit = "INSERT INTO audit VALUES ('hunter2')"
    for sql, reason, fix in [
        ("UPDATE t AS x SET amount = -1", "its UPDATE t gives no new rows", "Only an INSERT, a MERGE"),
        (f"{SPOIL}; {audit}", "its UPDATE t gives no new rows", "Only an INSERT, a MERGE"),
        (f"{INSERT}; ANALYZE t", "its INSERT INTO t is followed by ANALYZE", "Move the ANALYZE to a task of its own"),
        (f"{INSERT}; SELECT 1", "its INSERT INTO t is followed by SELECT", "Move the SELECT to"),
        (f"{INSERT}; {audit}", "its INSERT INTO t is followed by INSERT INTO audit", "Move the INSERT INTO audit"),
        (f"TRUNCATE t; {audit}; {INSERT}", "INSERT INTO audit comes before its INSERT INTO t", "Move the INSERT"),
        (f"CREATE TEMP TABLE c AS SELECT 1; {INSERT}", "CREATE TABLE c comes before its INSERT INTO t", "Make the"),
        (f"{INSERT} RETURNING id", "its INSERT has RETURNING", "Leave that out"),
    ]:
        [note] = guarded(sql, HOLD).report.notes
        assert f"because {reason}. So no rows can be held. {fix}" in note
        assert "hunter2" not in note


def test_the_reason_names_postgresqls_own_clauses(pg):
    pg.run(TABLES)
    for sql, reason in [
        (f"TRUNCATE t RESTART IDENTITY; {INSERT}", "its TRUNCATE has RESTART IDENTITY."),
        (f"TRUNCATE t CASCADE; {INSERT}", "its TRUNCATE has CASCADE."),
        (f"{INSERT}; CREATE INDEX i ON t (amount)", "is followed by CREATE INDEX."),
    ]:
        assert reason in guarded(sql, HOLD).report.notes[0]


def test_a_transaction_that_passes_commits_and_keeps_the_result(dwh):
    dwh.run(TABLES)
    mark = "%s" if dwh.engine == "postgres" else "?"
    done = guarded(f"UPDATE t SET amount = {mark} RETURNING id, amount", {"record": True}, parameters=[11])
    assert (done.result, rows(dwh), done.report.good_table.name) == ([(1, 11)], [(1, 11)], "t")
    assert find_run(done.report.id).report.protection == "in_transaction"
    warned = guarded(SPOIL, {"on_fail": "warn"})
    assert (rows(dwh), warned.report.good_table, warned.report.published) == ([(1, -11)], None, True)


def test_a_check_that_cannot_run_and_sql_that_fails_change_nothing(dwh):
    dwh.run(TABLES)
    with pytest.raises(dq.CheckError):
        guarded(
            "UPDATE t SET amount = 1", rules=["rule: expression, params: {expression: \"CAST('x' || id AS int) > 0\"}"]
        )
    for sql in ("UPDATE t SET amount = 1; SELECT * FROM missing", "TRUNCATE t; INSERT INTO t SELECT * FROM missing"):
        with pytest.raises(Exception, match="missing"):
            guarded(sql, autocommit=dwh.engine == "postgres")
    assert (rows(dwh), leftovers(dwh)) == (UNCHANGED, [])


def test_sql_that_commits_by_itself_is_checked_afterwards(dwh):
    dwh.run(TABLES)
    done = guarded(["BEGIN", INSERT, "COMMIT", "ANALYZE t"], HOLD)
    assert (done.protection, len(rows(dwh))) == ("after_write", 3)
    assert rows(dwh, done.report.good_table.name) == [(1, 10), (2, 20)]
    assert "1 rows held as copies and still in the table" in done.report.summary()
    over = {"on_fail": "quarantine", "max_held": 0}
    done = guarded(["BEGIN", "INSERT INTO t VALUES (4, -4)", "COMMIT", "ANALYZE t"], over | {"record": True})
    stored = find_run(done.report.id).report
    assert (done.refused, stored.published, len(rows(dwh))) == (True, None, 4)
    assert "committed before the check, so all its rows are in t" in stored.notes[-1]
    with pytest.raises(dq.ContractViolation) as plain:
        dq.check(dq.Table("t", dwh.url), contract_of(POSITIVE), record=False, **over)
    assert plain.value.report.published is False


def test_the_table_is_the_one_that_the_sql_writes(dwh):
    dwh.run(f"{TABLES}; CREATE SCHEMA a; CREATE TABLE a.t (id int, amount int); CREATE TABLE t_eu AS TABLE a.t")
    assert guarded("INSERT INTO a.t SELECT * FROM t").report.good_table.schema == "a"
    assert guarded("INSERT INTO t_eu SELECT * FROM src").refused
    both = "INSERT INTO a.t SELECT * FROM src; UPDATE t SET amount = 12"
    assert guarded(both).report.table.schema == "a"
    assert (rows(dwh), rows(dwh, "a.t")) == (UNCHANGED, UNCHANGED)
    assert not guarded(both, {"tables": {"t": "t"}}).refused
    with pytest.raises(UsageError, match="cannot tell which t it writes"):
        guarded(f"SET search_path = 'a'; {SPOIL}; RESET search_path")
    assert guarded(f"SET search_path = 'a'; {SPOIL}").report.table.schema == "a"


class Logging(SQLExecuteQueryOperator):
    def execute(self, context):
        self.sql = self.sql.replace("SOURCE", "src")
        return ["mine", super().execute(context)]


class Spoiling(SQLExecuteQueryOperator):
    def execute(self, context):
        super().execute(context)
        self.get_db_hook().run(SPOIL)


class Bypassing(SQLExecuteQueryOperator):
    def execute(self, context):
        self._hook.run(self.sql)


def test_a_subclass_keeps_its_execute_and_its_other_work_is_checked_afterwards(dwh):
    dwh.run(TABLES)
    done = guarded("INSERT INTO t SELECT * FROM SOURCE", HOLD, kind=Logging)
    assert (done.result[0], done.protection, rows(dwh)) == ("mine", "before_publish", [(1, 10), (2, 20)])
    for kind, id in ((Spoiling, 7), (Bypassing, 8)):
        done = guarded(f"INSERT INTO t VALUES ({id}, 1)", kind=kind)
        assert (done.refused, done.protection) == (True, "after_write")


def test_a_handler_gets_the_row_counts_of_the_real_table(pg):
    pg.run(TABLES)
    counting = {"handler": lambda cursor: cursor.rowcount}
    done = guarded(["DELETE FROM t", "INSERT INTO t VALUES (2, 2), (3, 3)"], **counting)
    assert (done.result, done.protection) == ([1, 2], "in_transaction")
    done = guarded("INSERT INTO t VALUES (4, 4)", **counting)
    assert (done.result, done.protection) == (1, "before_publish")


def test_lineage_has_the_operators_own_sql_and_tables_beside_the_checks(pg, monkeypatch):
    monkeypatch.setattr("dq.airflow.lineage.events._is_on", lambda: True)
    pg.run(TABLES)
    task = dq.contract(contract_of(POSITIVE), record=False, **HOLD)(operator(INSERT))
    execute(task)
    lineage = task.get_openlineage_facets_on_complete(None)
    inputs = {dataset.name.rpartition(".")[2]: dataset for dataset in lineage.inputs}
    assert (lineage.job_facets["sql"].query, sorted(inputs)) == (INSERT, ["src", "t"])
    assert [dataset.name.rpartition(".")[2] for dataset in lineage.outputs] == ["t"]
    assert "dataQualityAssertions" in inputs["t"].inputFacets


def test_a_role_that_may_not_create_tables_gets_the_transaction(pg, monkeypatch):
    role = f"loader_{uuid.uuid4().hex[:12]}"
    pg.run(f"{TABLES}; CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    pg.run(f"GRANT SELECT, INSERT ON t, src TO {role}")
    monkeypatch.setenv("AIRFLOW_CONN_DWH", pg.url.replace("//dq:", f"//{role}:"))
    try:
        assert (guarded(INSERT).protection, rows(pg)) == ("in_transaction", UNCHANGED)
    finally:
        pg.run(f"DROP OWNED BY {role}; DROP ROLE {role}")


def test_a_held_row_is_released_into_the_table(duck, connect, save_contract):
    connect(duck).run(TABLES)
    save_contract(f"{{id: t, version: 1, dataset: t, quality: [{{{POSITIVE}}}]}}")
    execute(dq.contract("t@v1", **HOLD)(operator(["TRUNCATE t", INSERT])))
    duck.run("UPDATE t__quarantine SET amount = 30")
    with pytest.raises(SystemExit, match="0"):
        main(["quarantine", "release", "t"])
    assert rows(duck) == [(2, 20), (3, 30)]


def test_two_contracts_share_one_transaction(dwh):
    dwh.run(TABLES)
    task = operator(f"{INSERT} WHERE amount > 0")
    for rule in (POSITIVE, "rule: rowCount, params: {mustBeLessThan: 2}"):
        dq.contract(contract_of(rule), record=False)(task)
    done = execute(task)
    assert ([report.status for report in done.reports], rows(dwh)) == (["fail"], UNCHANGED)


def test_duckdbs_own_operator_on_a_file_of_its_own(duck, connect, tmp_path):
    connect(duck).run(TABLES)
    from airflow.providers.duckdb.operators.duckdb import DuckDBExecuteQueryOperator as kind

    other = type(duck)("duckdb", f"duckdb:///{tmp_path}/other.duckdb")
    other.run(TABLES)
    done = guarded(INSERT, HOLD, kind=kind, database=f"{tmp_path}/other.duckdb", hook_params={"threads": 1})
    assert (done.protection, rows(other), rows(duck)) == ("before_publish", [(1, 10), (2, 20)], UNCHANGED)
    in_memory = guarded("CREATE TABLE t AS SELECT -1 AS amount", kind=kind, database=":memory:")
    assert (in_memory.refused, in_memory.protection) == (True, "in_transaction")


@pytest.mark.parametrize("psycopg3", [True, False])
def test_the_hooks_own_driver_and_settings_are_kept(pg, monkeypatch, psycopg3):
    monkeypatch.setattr(postgres_hooks, "USE_PSYCOPG3", psycopg3, raising=False)
    monkeypatch.setenv("AIRFLOW_CONN_DWH", f"{pg.url}?cursor=dictcursor")
    pg.run(f"{TABLES}; CREATE SCHEMA sales; SET search_path = sales; {TABLES}; ALTER TABLE t ADD day date")
    in_sales = {"hook_params": {"options": "-c search_path=sales"}}
    sql = ["DELETE FROM t WHERE day = %s", "INSERT INTO t SELECT *, %s FROM src"]
    done = guarded(sql, HOLD, parameters=[date(2026, 3, 1)], **in_sales)
    assert (done.protection, done.report.slice) == ("before_publish", "day = CAST('2026-03-01' AS DATE)")
    assert guarded(SPOIL, **in_sales).report.problems[0].sample
    elsewhen = guarded("INSERT INTO t VALUES (9, -9)", hook_params={"options": "-c timezone=Asia/Tokyo"})
    assert (elsewhen.refused, elsewhen.protection) == (True, "in_transaction")
    assert (rows(pg, "sales.t"), rows(pg)) == ([(1, 10), (2, 20)], UNCHANGED)
    afterwards = guarded([SPOIL, "VACUUM t"], autocommit=True, **in_sales)
    assert (afterwards.refused, afterwards.protection, afterwards.report.table.schema) == (True, "after_write", "sales")


def test_another_database_of_the_server(pg, postgres_server):
    with postgres_server.database() as dsn:
        other = type(pg)("postgres", dsn)
        other.run(TABLES)
        database = dsn.rpartition("/")[2]
        assert guarded(SPOIL, database=database).refused
        assert guarded(INSERT, HOLD, database=database).report.rows_held == 1
        assert rows(other) == [(1, 10), (2, 20)]


def test_procedures_triggers_and_functions(pg):
    pg.run(f"""{TABLES};
        CREATE PROCEDURE spoil() LANGUAGE plpgsql AS $$ BEGIN {SPOIL}; END $$;
        CREATE PROCEDURE spoil_for_good() LANGUAGE plpgsql AS $$ BEGIN {SPOIL}; COMMIT; END $$;
        CREATE FUNCTION take() RETURNS SETOF src LANGUAGE sql AS 'DELETE FROM src RETURNING *';
        CREATE FUNCTION negate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {SPOIL}; RETURN NULL; END $$""")
    for sql in ("CALL spoil()", f"DO $$ BEGIN {SPOIL}; END $$", "INSERT INTO t SELECT * FROM take()"):
        done = guarded(sql, autocommit=True)
        assert (done.refused, done.protection, rows(pg), len(rows(pg, "src"))) == (True, "in_transaction", UNCHANGED, 2)
    pg.run("CREATE CONSTRAINT TRIGGER late AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION negate()")
    assert (guarded("INSERT INTO t VALUES (2, 2)").refused, rows(pg)) == (True, UNCHANGED)
    done = guarded("CALL spoil_for_good()", autocommit=True)
    assert (done.refused, done.protection, rows(pg)) == (True, "after_write", [(1, -10)])


def test_two_transactions_cannot_both_add_one_key(pg):
    pg.run("CREATE TABLE t (id int, amount int)")
    sql = "INSERT INTO t VALUES (1, 1); SELECT pg_sleep(0.5)"
    tasks = [dq.contract(contract_of(UNIQUE), record=False)(operator(sql)) for _ in range(2)]
    with ThreadPoolExecutor() as threads:
        assert sorted(done.refused for done in threads.map(execute_alone, tasks)) == [False, True]
    assert rows(pg) == [(1, 1)]


def execute_alone(task):
    return execute(task, is_current=False)


def test_behind_a_pooler(pg, monkeypatch):
    pg.run(TABLES)
    with pgbouncer(pg.url, 1) as dsn:
        monkeypatch.setenv("AIRFLOW_CONN_DWH", dsn)
        assert guarded(SPOIL).refused
        assert guarded("UPDATE t SET amount = 11").protection == "in_transaction"
        assert guarded(INSERT, HOLD).protection == "before_publish"
    assert rows(pg) == [(1, 11), (2, 20)]


def test_in_a_dag_with_templates_mapping_and_assets(pg, save_contract, tmp_path):
    save_contract(f"{{id: t, version: 1, dataset: t, quality: [{{{POSITIVE}}}]}}")
    pg.run(TABLES)
    (tmp_path / "load.sql").write_text("INSERT INTO t SELECT * FROM {{ params.source }}")
    guard = dq.contract("t@v1", **HOLD)

    @dq.run_raw_sql
    def raw(into):
        return "UPDATE {{ into }} SET amount = amount + 1"

    with DAG(
        "sql", params={"source": "src"}, template_searchpath=str(tmp_path), default_args={"conn_id": "dwh"}
    ) as dag:
        load = guard(SQLExecuteQueryOperator(task_id="load", sql="load.sql"))
        each = SQLExecuteQueryOperator.partial(task_id="each", sql="INSERT INTO t VALUES (%(id)s, 1)")
        mapped = guard(each.expand(parameters=[{"id": 4}, {"id": 5}]))
        update = guard(SQLExecuteQueryOperator(task_id="update", sql="UPDATE t SET amount = 7 RETURNING 1"))
        load >> mapped >> update >> raw(dq.Table("t", "dwh", contract="t@v1"))
    run = run_dag(dag).succeeded()
    assert (rows(pg), len(run.returned["update"])) == ([(1, 8), (2, 8), (4, 8), (5, 8)], 4)
    events = [(task, extra["protection"]) for task, uri, extra in run.events if uri == dq.asset("t").uri]
    staged = [(task, "before_publish") for task in ("load", "each", "each")]
    assert events == [*staged, ("update", "in_transaction"), ("raw", "in_transaction")]
    assert {extra["good_table"]["name"] for *_, extra in run.events} == {"t"}
    assert [
        (task, x["protection"]) for task, uri, x in run.events if uri == dq.asset(dq.Table("t", "dwh")).uri
    ] == events


def test_quoted_names_partitions_identities_and_a_quarantine_schema(pg, monkeypatch):
    monkeypatch.setenv("DQ_QUARANTINE_SCHEMA", "held")
    pg.run(f"""{TABLES}; CREATE SCHEMA "My Sales";
        CREATE TABLE "My Sales"."T 1%" (n int GENERATED ALWAYS AS IDENTITY, "Id" int, amount int)
            PARTITION BY LIST ("Id");
        CREATE TABLE rest PARTITION OF "My Sales"."T 1%" DEFAULT""")
    insert = 'INSERT INTO "My Sales" . "T 1%%" ("Id", amount) /* it\'s; */ SELECT * FROM {} WHERE amount < %(most)s'
    done = guarded(insert.format("src"), HOLD, parameters={"most": 99})
    assert (done.protection, done.report.quarantine_table.schema) == ("before_publish", "held")
    assert pg.run("TABLE rest") == [(1, 2, 20)]
    from_partition = insert.format('(SELECT "Id", amount FROM rest) AS q')
    assert guarded(from_partition, parameters={"most": 99}).protection == "in_transaction"
    assert guarded("CREATE TABLE New_T AS SELECT * FROM src", HOLD).report.good_table.name == "new_t"
    assert (rows(pg, "new_t"), leftovers(pg)) == ([(2, 20)], [])
