"""The write modes for dbt's models, against the SQL that dbt's own materializations send."""

import random
from pathlib import Path

import pytest

from dq.airflow.dbt.command import DbtError
from dq.airflow.dbt.model_config import reasons_in_columns
from dq.airflow.dbt.model_sql import ModelSql, ModelWrite
from dq.backends.lookup import find_table
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.errors import ContractViolation
from dq.core.table import Metadata, Table
from dq.service.publish import publish

INSERT = "INSERT INTO dw.plain SELECT * FROM batch"
DBTS_SQL = {
    "append": INSERT,
    "delete+insert": "DELETE FROM dw.plain AS t WHERE EXISTS (SELECT 1 FROM batch b WHERE b.a = t.a AND b.b = t.b); "
    + INSERT,
    "merge": "MERGE INTO dw.plain t USING batch b ON b.a = t.a AND b.b = t.b WHEN MATCHED THEN UPDATE SET v = b.v "
    "WHEN NOT MATCHED THEN INSERT VALUES (b.a, b.b, b.v)",
}
POSITIVE = "id: t\ndataset: t\nquality: [{rule: valueRange, property: v, params: {mustBeGreaterThan: 0}}]"


def model(warehouse, sql, materialized="incremental", refresh=False, **config):
    node = {"resource_type": "model", "config": {"materialized": materialized, **config}}
    with resolve_backend(warehouse.url).writing() as session:
        return ModelSql(node, sql, Path.cwd(), find_table(session, table(warehouse)), refresh)


def table(warehouse):
    return Table("t", warehouse.url, Metadata("dw"))


def build(warehouse, model, run="run", contract=None, **options):
    write = ModelWrite(table(warehouse), materialization=model.mode([]))
    backend, write_id = resolve_backend(warehouse.url), model.write_id(run)
    return publish(backend, write, model.fill, contract=contract, options=CheckOptions(**options), write_id=write_id)


def rows(warehouse, name="t"):
    return sorted(warehouse.run(f"SELECT * FROM dw.{name}"), key=repr)


@pytest.mark.parametrize("strategy", DBTS_SQL)
def test_a_strategy_leaves_dbts_rows_with_null_and_repeated_keys_and_a_retry_adds_none(warehouse, strategy):
    chance = random.Random(strategy)
    warehouse.run("CREATE SCHEMA dw; CREATE TABLE batch (a int, b int, v int); CREATE TABLE dw.plain AS TABLE batch")
    for run in range(4):
        keys = [(chance.choice(["NULL", 1, 2]), chance.choice(["NULL", 1, 2])) for _ in range(8)]
        keys = dict.fromkeys(keys) if strategy == "merge" else keys
        values = ", ".join(f"({a}, {b}, {chance.randrange(1000)})" for a, b in keys)
        warehouse.run(f"DELETE FROM batch; INSERT INTO batch VALUES {values}; {DBTS_SQL[strategy]}")
        for _ in range(2):
            each = model(warehouse, "SELECT * FROM batch", incremental_strategy=strategy, unique_key=["a", "b"])
            build(warehouse, each, f"run {run}")

            assert rows(warehouse) == rows(warehouse, "plain")


def test_a_table_takes_its_new_columns_in_order_though_a_view_reads_it(warehouse, save_contract):
    contract = save_contract(POSITIVE)
    build(warehouse, model(warehouse, "SELECT 1 AS v, 'x' AS gone, 1.5 AS kept", "table"), contract=contract)
    warehouse.run("CREATE VIEW dw.reader AS SELECT gone FROM dw.t")

    with pytest.raises(ContractViolation):
        build(warehouse, model(warehouse, "SELECT 0 AS v", "table"), contract=contract)
    assert rows(warehouse, "reader") == [("x",)]

    published = build(warehouse, model(warehouse, "SELECT '7' AS kept, 2 AS v", "table"), contract=contract)
    assert rows(warehouse) == [("7", 2)]
    assert any("kept changes its type" in note for note in published.report.notes)


@pytest.mark.parametrize(
    ("config", "refresh", "expected"),
    [
        ({}, False, [(1,), (2,)]),
        ({"on_schema_change": "sync_all_columns"}, False, [(1, None), (2, 3)]),
        ({}, True, [(2, 3)]),
        ({"full_refresh": False}, True, [(1,), (2,)]),
    ],
)
def test_a_new_column_goes_by_on_schema_change_and_full_refresh(duck, config, refresh, expected):
    build(duck, model(duck, "SELECT 1 AS v"))

    build(duck, model(duck, "SELECT 2 AS v, 3 AS new", refresh=refresh, **config))

    assert rows(duck) == expected


@pytest.mark.parametrize(
    ("sql", "policy", "expected"),
    [
        ("SELECT 1 AS v, 2 AS new", "fail", ["it has the new column new"]),
        ("SELECT 1 AS w", "ignore", ["it no longer has the column v"]),
        ("SELECT 'a' AS v", "append_new_columns", ["its column v changes from INTEGER to VARCHAR"]),
        ("SELECT 1::bigint AS v, 2 AS new", "ignore", []),
    ],
)
def test_other_changes_of_columns_are_left_to_dbt(duck, sql, policy, expected):
    build(duck, model(duck, "SELECT 1 AS v"))
    changed = model(duck, sql, on_schema_change=policy)

    batch = changed.columns(resolve_backend(duck.url), changed.target)

    assert list(reasons_in_columns(changed.node, batch, changed.target)) == expected


def test_sql_that_was_compiled_for_no_table_is_not_added_to_one(duck):
    stale = model(duck, "SELECT 1 AS v")
    build(duck, stale)

    with pytest.raises(DbtError, match="created or dropped while dbt compiled"):
        build(duck, stale)
    assert rows(duck) == [(1,)]


def test_a_rerun_that_is_past_the_held_rows_keeps_them(duck, save_contract):
    options = {"contract": save_contract(POSITIVE), "on_fail": "quarantine", "max_held": 1}
    build(duck, model(duck, "SELECT unnest([0, 5]) AS v"), **options)

    build(duck, model(duck, "SELECT unnest([0, 5, 6]) AS v EXCEPT FROM range(6)"), **options)

    assert rows(duck) == [(5,), (6,)]
    assert duck.run("SELECT v FROM dw.t__quarantine") == [(0,)]


def test_a_released_row_does_not_overwrite_the_other_rows_of_its_day(duck, save_contract, dq, monkeypatch):
    monkeypatch.setenv("DQ_DUCKDB_PATH", duck.url.removeprefix("duckdb:///"))
    day = model(duck, "SELECT 1 AS day, unnest([5, 6, 0]) AS v", unique_key="day")
    build(duck, day, contract=save_contract(POSITIVE), on_fail="quarantine", max_held=1)
    duck.run("UPDATE dw.t__quarantine SET v = 7")

    code, said, errors = dq("quarantine", "release", "t")

    assert code == 1, said + errors
    assert rows(duck) == [(1, 5), (1, 6)]


def test_a_query_on_the_whole_table_sees_the_rows_that_stay(warehouse, save_contract):
    query = "{rule: query, params: {query: 'SELECT sum(v) FROM {object}', returns: value, mustBe: 3, wholeTable: true}}"
    contract = save_contract(f"id: t\ndataset: t\nquality: [{query}]")
    build(warehouse, model(warehouse, "SELECT 1 AS id, 1 AS v UNION ALL SELECT 2, 9", unique_key="id"))

    for sql in ("SELECT 2 AS id, 2 AS v", "SELECT 2 AS id, 2 AS v WHERE false"):
        assert build(warehouse, model(warehouse, sql, unique_key="id"), contract=contract).report.status == "pass"
    with pytest.raises(ContractViolation):
        build(warehouse, model(warehouse, "SELECT 3 AS id, 3 AS v", unique_key="id"), contract=contract)
