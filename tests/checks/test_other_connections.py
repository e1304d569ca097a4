"""A table in `tables=` is read on its own connection, though the check's has one of the same name."""

from collections import Counter

import pandas as pd
import pytest

import dq
from dq.quarantine import actions
from dq.store.held import EVERYTHING
from tests.support.checking import contract_of, report_of, result_of, verdicts
from tests.support.pipeline import bag, hold
from tests.support.warehouse import Warehouse

ROWS = """SELECT CAST(id AS {}) AS id, code, CAST(day AS {}) AS day FROM (VALUES
    (1, 'a', '2026-01-01'), (2, 'o''b', '2026-01-02'), (3, 'c', '2026-01-03'), (NULL, 'c', NULL)) v (id, code, day)"""
KNOWN_ID = "rule: referentialIntegrity, property: id, params: {refDataset: source, refColumn: id}"


@pytest.fixture(
    params=["duck to duck", *(pytest.param(way, marks=pytest.mark.postgres) for way in ("to pg", "from pg"))]
)
def both(request, duck, tmp_path):
    """The check's warehouse, and `tables`. The other connection's `source` lacks the rows whose code is c."""
    other = Warehouse("duckdb", f"duckdb:///{tmp_path / 'other.duckdb'}")
    if "pg" in request.param:
        other = request.getfixturevalue("postgres")
    here, there = (other, duck) if request.param == "from pg" else (duck, other)
    here.run(f"CREATE TABLE t AS {ROWS.format('INT', 'DATE')}; CREATE TABLE source AS SELECT * FROM t")
    there.run(f"CREATE TABLE source AS {ROWS.format('DECIMAL(9, 2)', 'TIMESTAMP')} WHERE code <> 'c'")
    return here, {"source": dq.Table("source", there.url)}


@pytest.mark.slow
def test_each_rule_reads_the_other_connection_or_is_an_error(both):
    here, tables = both
    expected = {
        "reconciliation, params: {against: source}": ("fail", 1),
        "reconciliation, params: {against: source, metric: sum, column: id, where: id < 3, groupBy: code}": ("pass", 0),
        "reconciliation, params: {against: source, metric: min, column: day}": ("pass", 0),
        "reconciliation, params: {against: source, againstWhere: nothing = 1}": ("error", None),
        "referentialIntegrity, property: id, params: {refDataset: source, refColumn: id}": ("fail", 1),
        "referentialIntegrity, property: code, params: {refDataset: source, refColumn: code}": ("fail", 2),
        "referentialIntegrity, params: {refDataset: source, columns: [code, day], refColumns: [code, day]}": (
            "fail",
            1,
        ),
        "referentialIntegrity, property: id, params: {refDataset: source, refColumn: id, where: id < 3}": ("pass", 0),
        "expression, params: {expression: id NOT IN (SELECT id FROM source)}": ("error", None),
        "query, params: {query: SELECT * FROM t EXCEPT SELECT * FROM source}": ("error", None),
    }
    report = report_of(contract_of(*(f"rule: {rule}" for rule in expected)), here, "t", tables=tables)
    assert list(verdicts(report).values()) == list(expected.values())
    assert report.results[0].observed_value.startswith("rowCount 4 against 2")
    assert [row["id"] for row in report.results[4].sample] == [3]
    assert all("another connection" in result.observed_value for result in report.results[-2:])


@pytest.mark.slow
def test_rows_whose_key_is_not_there_are_held(both):
    here, tables = both
    hold(here, [(1, 1), (3, 1), (3, 2), (None, 1)], KNOWN_ID, tables=tables)
    assert (bag(here), bag(here, "t__quarantine")) == (Counter([(1, 1), (None, 1)]), Counter([(3, 1), (3, 2)]))
    good, bad = dq.split(pd.DataFrame({"id": [1, 3]}), contract_of(KNOWN_ID), tables=tables)
    assert (list(good.id), list(bad.id)) == ([1], [3])


def test_a_dataset_of_the_contract_is_checked_where_it_is(both, save_contract):
    here, tables = both
    path = save_contract("""
        id: t
        schema:
          - {name: t, properties: [{name: id}]}
          - name: source
            quality: [{rule: rowCount, params: {mustBe: 2}}, {rule: reconciliation, params: {against: t}}]""")
    found = {result.check_name: result for result in report_of(path, here, "t", tables=tables).results}
    assert found["source.rowCount"].status == "pass"
    assert found["source.reconciliation"].observed_value.startswith("rowCount 2 against 4")


def test_too_many_keys_and_a_missing_database_are_errors(duck, tmp_path, monkeypatch):
    duck.run("CREATE TABLE t AS SELECT range AS id FROM range(3); CREATE TABLE source AS FROM t")
    other = Warehouse("duckdb", f"duckdb:///{tmp_path / 'other.duckdb'}")
    tables = {"source": dq.Table("source", other.url)}
    assert "does not exist" in result_of(KNOWN_ID, duck, "t", tables=tables).observed_value
    other.run("CREATE TABLE source AS SELECT range AS id FROM range(3)")
    monkeypatch.setattr("dq.rules.remote_keys._VALUES_IN_ONE_QUERY", 2)
    monkeypatch.setattr("dq.core.limits.REMOTE_KEYS", 3)
    assert result_of(KNOWN_ID, duck, "t", tables=tables).status == "pass"
    duck.run("INSERT INTO t VALUES (3)")
    assert "limit of 3 keys" in result_of(KNOWN_ID, duck, "t", tables=tables).observed_value


@pytest.mark.slow
def test_a_release_reads_the_other_connection_too(duck, tmp_path, save_contract):
    save_contract(contract_of(KNOWN_ID).text)
    other = Warehouse("duckdb", f"duckdb:///{tmp_path / 'other.duckdb'}")
    duck.run("CREATE TABLE source AS SELECT 2 AS id")
    other.run("CREATE TABLE source AS SELECT 1 AS id")
    hold(duck, [(1, 1), (2, 2), (3, 3)], contract="t", tables={"source": dq.Table("source", other.url)}, record=True)
    other.run("INSERT INTO source VALUES (3)")
    actions.release(EVERYTHING, by="ada")
    assert bag(duck) == Counter([(1, 1), (3, 3)])
