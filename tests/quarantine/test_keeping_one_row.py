"""`unique` with `keep`, and a `query` that holds its rows."""

from collections import Counter

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dq
from dq.core.check_options import CheckOptions
from dq.quarantine import actions
from dq.service.check import check
from dq.store.held import EVERYTHING
from tests.support.checking import contract_of, result_of
from tests.support.pipeline import POSITIVE, UNIQUE, bag, hold, rows_sql, run_of, write

HELD = "t__quarantine"
FIRST = "rule: unique, property: id, params: {name: one, keep: first, orderBy: amount}"
LAST = FIRST.replace("first", "last")
ROWS = [(1, 5), (1, 5), (1, 5), (2, 3), (2, None), (2, 9), (3, -1), (3, 4), (None, 1), (None, 1)]
KEPT_FIRST = [(1, 5), (2, 3), (3, 4), (None, 1), (None, 1)]


@pytest.mark.parametrize(("rule", "kept"), [(FIRST, KEPT_FIRST), (LAST, [(1, 5), (2, 9), *KEPT_FIRST[2:]])])
def test_one_good_row_of_each_key_is_published(warehouse, rule, kept):
    report = hold(warehouse, ROWS, rule, POSITIVE, UNIQUE).report
    assert (bag(warehouse), bag(warehouse, HELD)) == (Counter(kept), Counter(ROWS) - Counter(kept))
    assert sorted(result.rows_failed for result in report.results) == [0, 1, 4]
    assert sorted(held.total for held in report.held) == [1, 4]


def test_an_engine_without_row_positions_keeps_one_of_equal_rows(duck, monkeypatch):
    monkeypatch.setattr("dq.backends.base.writer.Writer.position_in", lambda writer, table: None)
    hold(duck, ROWS, FIRST, POSITIVE)
    assert (bag(duck), bag(duck, HELD).total()) == (Counter(KEPT_FIRST), 5)


@pytest.mark.slow
def test_a_retry_keeps_the_same_row_of_a_tie_whatever_its_serial_id(warehouse):
    warehouse.run(
        "CREATE SCHEMA s; CREATE SEQUENCE s.n; CREATE TABLE s.t (a INT DEFAULT nextval('s.n'), id INT, z INT)"
    )
    for rows in ([(1, 7), (1, 8)], [(1, 8), (1, 7)]):
        hold(warehouse, rows_sql(rows, "id, z"), "rule: unique, property: id, params: {keep: first}", run="r")
        assert (bag(warehouse, columns="z"), bag(warehouse, HELD, "z")) == (Counter([(7,)]), Counter([(8,)]))


@pytest.mark.slow
def test_a_row_that_stays_in_the_target_wins_and_one_that_is_updated_does_not(warehouse):
    write(warehouse, [(1, 1)])
    hold(warehouse, [(1, 9), (2, 1), (2, 2)], LAST, mode="append")
    assert bag(warehouse) == Counter([(1, 1), (2, 2)])
    hold(warehouse, [(1, 3), (1, 4), (1, 4)], LAST, mode="merge", how=(["id"], "update"))
    assert bag(warehouse) == Counter([(1, 4), (2, 2)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("other", "rows", "kept"),
    [
        # The first row of key 3 refers to a row that is held.
        (
            "rule: referentialIntegrity, property: link, params: {refDataset: t, refColumn: amount}",
            [(1, 10, None), (1, 11, None), (3, 30, 11), (3, 31, 10)],
            [(1, 10), (3, 31)],
        ),
        # The first row of key 2 is a duplicate under another key.
        ("rule: unique, property: link, params: {keep: first}", [(1, 1, 7), (2, 2, 7), (2, 3, 8)], [(1, 1), (2, 3)]),
    ],
)
def test_a_duplicate_takes_the_place_of_a_kept_row_that_turns_bad(warehouse, other, rows, kept):
    report = hold(warehouse, rows_sql(rows, "id, amount, link"), FIRST, other).report
    assert (bag(warehouse), report.rows_held) == (Counter(kept), len(rows) - len(kept))
    assert sum(result.rows_failed for result in report.results) == report.rows_held

    frame = pd.DataFrame(rows, columns=["id", "amount", "link"])
    good, bad = dq.split(frame, contract_of(FIRST, other))
    assert list(zip(good.id, good.amount, strict=True)) == kept
    assert sorted([*good.index, *bad.index]) == list(frame.index)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_is_split_in_its_own_order(kind):
    frame = kind({"id": [1, 1, 2, 2, 1], "amount": [5, 5, -1, 3, 5]})
    good, bad = (pa.table(half).to_pydict() for half in dq.split(frame, contract_of(FIRST, POSITIVE)))
    assert (good["id"], bad["id"]) == ([1, 2], [1, 2, 1])
    assert ["valueRange" in names for names in bad["dq_failed_checks"]] == [False, True, False]


def test_a_file_hands_on_one_row_of_each_key(tmp_path, monkeypatch):
    monkeypatch.setenv("DQ_XCOM_STORAGE_URL", str(tmp_path))
    (path := tmp_path / "t.csv").write_text("id,amount\n1,2\n1,2\n2,-1\n2,6\n")
    options = CheckOptions(on_fail="quarantine", max_held=2, record=False)
    outcome = check(dq.File(str(path)), contract_of(FIRST, POSITIVE), options, run_of("r"))
    assert pd.read_parquet(outcome.output.path).values.tolist() == [[1, 2], [2, 6]]
    assert [(held.total, len(held.rows)) for held in outcome.report.held] == [(1, 1), (1, 1)]


@pytest.mark.slow
def test_incremental_runs_go_on_handing_on_the_kept_one_of_equal_rows(warehouse):
    options = CheckOptions(warehouse.url, "quarantine", max_held="100%", incremental="amount")
    for run, rows, good in (("mon", [(1, 1), (1, 1)], [(1, 1)]), ("tue", [(1, 2), (2, 3)], [(1, 1), (2, 3)])):
        write(warehouse, rows, mode="append")
        output = check(None, contract_of(LAST, dataset="s.t"), options, run_of(run)).output
        assert bag(warehouse, output.name) == Counter(good)


def query(sql, more=""):
    return f'rule: query, params: {{query: "{sql}", hold: true{more}}}'


@pytest.mark.parametrize(
    ("sql", "held"),
    [
        ("SELECT * FROM {object} WHERE amount IS NULL OR amount = 5", [(1, 5), (1, 5), (1, 5), (2, None)]),
        ("SELECT ID, count(*) AS copies FROM {object} GROUP BY id HAVING count(*) = 2", ROWS[6:]),
    ],
)
def test_a_query_holds_the_rows_that_have_what_it_returns(warehouse, sql, held):
    report = hold(warehouse, ROWS, query(sql)).report
    assert (bag(warehouse, HELD), bag(warehouse)) == (Counter(held), Counter(ROWS) - Counter(held))
    assert report.results[0].rows_failed == len(held)
    frame = pa.table({"id": [id for id, _ in ROWS], "amount": [amount for _, amount in ROWS]})
    assert len(dq.split(frame, contract_of(query(sql)))[1]) == len(held)


def test_without_hold_a_query_stops_the_publish(duck):
    with pytest.raises(dq.ContractViolation):
        hold(duck, ROWS, 'rule: query, params: {query: "SELECT * FROM {object} WHERE amount < 0"}')


@pytest.mark.parametrize(
    ("sql", "says"),
    [
        ("SELECT id, amount + 100 AS amount FROM t", "not in the table"),
        ("SELECT id AS other FROM t", "none of the table's columns"),
        ("SELECT * FROM (SELECT id FROM t) part", "dq_query"),
    ],
)
def test_a_query_whose_rows_cannot_be_found_is_an_error(warehouse, sql, says):
    warehouse.run(f"CREATE TABLE t AS {rows_sql(ROWS)}")
    result = result_of(query(sql), warehouse)
    assert result.status == "error"
    assert says in result.observed_value


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("rule: unique, property: id, params: {orderBy: id}", "no keep"),
        (query("SELECT * FROM t", ", mustBe: 0"), "operator"),
    ],
)
def test_parameters_that_contradict_each_other_are_refused(rule, says):
    with pytest.raises(dq.ContractError, match=says):
        contract_of(rule)


@pytest.mark.slow
@pytest.mark.parametrize("how", [{"mode": "append"}, {"mode": "merge", "how": (["id"], "update")}])
def test_a_release_does_not_put_a_duplicate_in_place_of_the_kept_row(warehouse, save_contract, how):
    save_contract(contract_of(LAST, POSITIVE).text)
    hold(warehouse, [(1, 1), (1, 2), (2, -1), (2, -2), (3, 1), (3, 2)], contract="t", record=True, run="r", **how)
    warehouse.run(f"UPDATE s.{HELD} SET amount = abs(amount), id = CASE id WHEN 3 THEN 4 ELSE id END")
    done = actions.release(EVERYTHING, by="ada", backend=warehouse.url)
    assert (done.released, done.still_failing) == (2, 2)
    assert bag(warehouse) == Counter([(1, 2), (2, 2), (3, 2), (4, 1)])
