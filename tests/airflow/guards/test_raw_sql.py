"""`run_raw_sql` on tables that are bound to contracts."""

import pandas as pd
import pytest

import dq
from tests.support.checking import contract_of
from tests.support.operators import HOLD, execute
from tests.support.pipeline import POSITIVE


@pytest.fixture
def raw(warehouse):
    warehouse.run("CREATE TABLE t (id int, amount int); INSERT INTO t VALUES (1, 10); CREATE TABLE u AS TABLE t")

    def run(sql, options=None, rule=POSITIVE, **values):
        bind = dq.contract(contract_of(rule), **{"record": False} | (options or {}))
        tables = {name: bind(dq.Table(name, warehouse.url)) for name in ("t", "u", "new")}
        task = dq.run_raw_sql(lambda **_: sql, task_id="raw", results_format="list")
        return execute(task(**tables, **values).operator)

    return run


def test_each_form(raw, warehouse):
    frame = pd.DataFrame({"id": [2, 3], "amount": [20, -30]})
    sql = "DELETE FROM {{ t }} WHERE id IN {{ ids }}; INSERT INTO {{ t }} SELECT * FROM {{ rows }}"
    held = raw(sql, HOLD, ids=[1, 2], rows=frame)
    assert (held.protection, held.report.rows_held, warehouse.run("TABLE t")) == ("before_publish", 1, [(2, 20)])
    assert raw("UPDATE {{ t }} SET amount = {{ amount }}", amount=-1).refused
    kept = raw("UPDATE {{ t }} SET amount = amount + 1 RETURNING amount")
    assert (kept.protection, kept.result) == ("in_transaction", [[21]])
    assert raw("BEGIN; UPDATE {{ t }} SET amount = 0; COMMIT; ANALYZE {{ t }}").protection == "after_write"
    assert raw("CREATE TABLE {{ new }} AS SELECT * FROM {{ u }}").protection == "before_publish"


def test_one_bad_table_rolls_both_back(raw, warehouse):
    done = raw("UPDATE {{ t }} SET amount = 5; UPDATE {{ u }} SET amount = -5")
    assert [report.table.name for report in done.reports] == ["u"]
    assert warehouse.run("SELECT * FROM t UNION ALL SELECT * FROM u") == [(1, 10), (1, 10)]


def test_a_swap_by_renaming_is_checked(raw, warehouse):
    assert raw("CREATE TABLE x AS SELECT -1 AS amount; DROP TABLE {{ t }}; ALTER TABLE x RENAME TO t").refused
    assert warehouse.run("TABLE t") == [(1, 10)]


def test_reading_creating_emptying_and_dropping_a_table_need_no_check(raw):
    for sql in (
        "INSERT INTO plain SELECT * FROM {{ t }}",
        "CREATE TABLE {{ new }} (amount int)",
        "TRUNCATE {{ t }}; ANALYZE {{ u }}",
        "DROP TABLE {{ u }}",
    ):
        done = raw(
            f"CREATE TABLE IF NOT EXISTS plain (id int, amount int); {sql}", rule="rule: rowCount, params: {mustBe: 9}"
        )
        assert (done.refused, done.reports) == (False, [])
