from datetime import timedelta
from decimal import Decimal
from unittest import mock

import pandas as pd
import pytest

from dq.contracts.contract import read_contract
from dq.core.file import File
from dq.core.high_water import HighWater
from tests.support.checking import contract_of, report_of

CONTRACT = contract_of(
    "rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}", "rule: unique, property: id", "rule: rowCount"
)


@pytest.fixture
def table(warehouse):
    warehouse.run("""
        CREATE TABLE t (id INTEGER, n INTEGER, day DATE, amount INTEGER);
        INSERT INTO t VALUES (1, 10, '2026-01-01', 5), (2, 20, '2026-01-02', 5), (3, 30, '2026-01-03', 5)""")
    return warehouse


def run(warehouse, column="n", contract=CONTRACT, **options):
    """Rows judged, rows failed by range and by key, and the table's row count."""
    report = report_of(contract, warehouse, **{"incremental": column, "record": True} | options)
    by_range, by_key, count = report.results
    return by_range.rows_scanned, by_range.rows_failed, by_key.rows_failed, int(count.observed_value)


@pytest.mark.slow
def test_only_new_rows_are_judged_but_keys_and_table_rules_see_all(table):
    assert run(table) == (3, 0, 0, 3)
    assert run(table) == (0, 0, 0, 3)
    table.run("INSERT INTO t VALUES (1, 40, '2026-01-04', 5), (5, 50, '2026-01-04', -1)")

    assert run(table) == (2, 1, 1, 5)
    assert report_of(CONTRACT, table, incremental="n").scope == "n > 30, or NULL"


@pytest.mark.slow
def test_the_mark_moves_only_when_a_recorded_run_did_not_fail(table):
    run(table)
    table.run("INSERT INTO t VALUES (4, 40, '2026-01-04', -1)")
    assert run(table) == run(table) == (1, 1, 0, 4)

    table.run("UPDATE t SET amount = 1 WHERE id = 4")
    assert run(table, record=False) == run(table) == (1, 0, 0, 4)
    assert run(table) == (0, 0, 0, 4)


@pytest.mark.slow
def test_lookback_catches_late_rows(table):
    run(table), run(table, "day")
    table.run("INSERT INTO t VALUES (4, 25, '2026-01-02', -1)")

    assert run(table, lookback=5) == (2, 1, 0, 4)
    assert run(table, "day", lookback=timedelta(hours=3)) == (3, 1, 0, 4)
    assert run(table) == (0, 0, 0, 4)


@pytest.mark.parametrize("day", ["'2026-01-03'", "NULL"])
def test_rows_at_the_mark_or_without_a_value_do_not_slip_through(table, day):
    run(table, "day")
    table.run(f"INSERT INTO t VALUES (4, 40, {day}, -1)")

    assert run(table, "day")[1] == 1


def test_a_placeholder_date_does_not_become_the_mark(table):
    table.run("INSERT INTO t VALUES (4, 40, '9999-12-31', 5)")
    run(table, "day")
    table.run("INSERT INTO t VALUES (5, 50, '2026-01-05', -1)")

    assert run(table, "day")[1] == 1


@pytest.mark.slow
def test_a_new_version_a_wider_run_and_a_replaced_table_start_afresh(table):
    report_of(CONTRACT, table, incremental="n", record=True, select=["*.rowCount"])
    assert run(table)[0] == 3
    assert run(table, contract=read_contract(CONTRACT.text.replace("version: 1", "version: 2")))[0] == 3

    table.run("DELETE FROM t; INSERT INTO t VALUES (1, 1, '2025-01-01', 5), (2, 2, '2025-01-01', 5)")
    assert run(table)[0] == 2
    assert run(table)[0] == 0


def test_without_the_store_all_rows_are_checked(duck, monkeypatch, tmp_path):
    duck.run("CREATE TABLE t AS SELECT 1 AS id, 1 AS n, 1 AS amount")
    run(duck)
    monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}")

    report = report_of(CONTRACT, duck, incremental="n", record=True)

    assert report.results[0].rows_scanned == 1
    assert "All rows were checked" in report.notes[-1]


@pytest.mark.parametrize(
    ("bound", "status", "observed"),
    [
        ("mustBeGreaterThan: 0", "pass", "over 2"),
        ("mustBeLessThan: 3", "fail", "over 3"),
        ("mustBeLessThan: 3.5", "fail", "over 4"),
        ("mustBeBetween: [4, 1]", "fail", "over 4"),
        ("mustNotBe: 4", "pass", "over 4"),
        ("mustBe: 5", "pass", "5"),
        ("mustBeLessThan: 1e30", "pass", "5"),
        ("mustBe: 100, unit: percent", "pass", "5 (100%)"),
        ("mustBe: 2, where: id > 3", "pass", "2"),
    ],
)
def test_postgres_stops_counting_once_the_verdict_is_certain(postgres, monkeypatch, bound, status, observed):
    monkeypatch.setattr("dq.rules.subject.ALWAYS_COUNTED", 2)
    postgres.run("CREATE TABLE t AS SELECT id FROM generate_series(1, 5) AS id")
    contract = contract_of(f"rule: rowCount, severity: blocking, params: {{{bound}}}")
    [whole] = report_of(contract, postgres).results
    monkeypatch.setattr("dq.service.incremental.read_mark", lambda key: HighWater(Decimal(4), 1))

    [result] = report_of(contract, postgres, incremental="id").results

    assert (result.status, result.observed_value) == (status, observed)
    assert (whole.status, whole.observed_value.startswith("over")) == (status, False)


def test_every_connection_of_an_incremental_run_prefers_indexes_even_after_an_error(postgres):
    postgres.run("CREATE TABLE t AS SELECT 1 AS id")
    query = "SELECT current_setting('random_page_cost')::float"
    cost = 'rule: query, params: {name: %s, query: "' + query + '", returns: value, mustBe: 1.1}'
    broken = "rule: expression, params: {expression: id / 0 > 1}"
    contract = contract_of(broken, cost % "a", cost % "b", cost % "c")
    with mock.patch("dq.service.incremental.read_mark", return_value=HighWater(Decimal(0), 0)):
        incremental = report_of(contract, postgres, incremental="id")

    assert [result.status for result in incremental.results] == ["error", "pass", "pass", "pass"]
    assert [result.observed_value for result in report_of(contract, postgres).results[1:]] == ["4.0"] * 3


@pytest.mark.slow
def test_a_mark_belongs_to_one_file_and_a_frame_has_none(tmp_path):
    (tmp_path / "a.csv").write_text("id,n,amount\n1,50,1\n")
    (tmp_path / "b.csv").write_text("id,n,amount\n1,10,-1\n2,60,1\n")
    assert run(None, target=File(tmp_path / "a.csv")) == (1, 0, 0, 1)
    assert run(None, target=File(tmp_path / "a.csv")) == (0, 0, 0, 1)
    assert run(None, target=File(tmp_path / "b.csv")) == (2, 1, 0, 2)
    assert run(None, target=pd.read_csv(tmp_path / "a.csv")) == (1, 0, 0, 1)
    assert run(None, target=pd.read_csv(tmp_path / "b.csv")) == (2, 1, 0, 2)


@pytest.mark.slow
def test_quarantine_moves_no_mark_but_its_own(table):
    table.run("UPDATE t SET amount = -1 WHERE id = 1")
    assert run(table, on_fail="quarantine", max_held=1)[:2] == (3, 1)
    assert run(table) == (3, 1, 0, 3)
