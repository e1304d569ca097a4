"""The quarantine table alone says what state a row is in. The store's counts, ids and samples follow it."""

import csv
import io
from collections import Counter
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest

from dq.cli.main import main
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.quarantine import actions
from dq.quarantine.export import not_kept
from dq.quarantine.listing import list_rows, totals
from dq.quarantine.selection import RowsGone
from dq.service.check import check
from dq.store import settling
from dq.store.audit import audit_trail
from dq.store.held import EVERYTHING, HeldFilter, count_rows, find_held
from dq.store.holding import STATES
from dq.store.summaries import overview
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, bag, run_of, write

pytestmark = pytest.mark.slow

HELD = "t__quarantine"
LOW_ID = "rule: valueRange, property: id, params: {mustBeLessThan: 4}"
ROWS = [(id, -id) for id in range(1, 7)]
SECRET = ["name: id, classification: confidential"]


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setenv("DQ_QUARANTINE_LIMIT", "2")


def in_store():
    return {state: rows for state in STATES if (rows := count_rows(EVERYTHING, [state]))}


def listed(*states):
    return list_rows(EVERYTHING, states or STATES, once=True).items


def ids(*of):
    return [row.quarantine_id for row in listed() if row.row_json["id"] in of]


def exported(*states):
    return list(csv.DictReader(io.StringIO("".join(actions.export(EVERYTHING, states=states or STATES)))))


def test_every_row_is_listed_once_and_keeps_its_id(run):
    run(ROWS, POSITIVE, LOW_ID)
    assert (in_store(), overview()[0].open_held, list_rows(EVERYTHING, STATES).total) == ({"open": 6}, 6, 9)
    pages = [row for at in (0, 4) for row in list_rows(EVERYTHING, STATES, once=True, limit=4, offset=at).items]
    assert pages == listed()
    assert {row.row_json["id"]: len(row.failed_checks) for row in pages} == {1: 1, 2: 1, 3: 1, 4: 2, 5: 2, 6: 2}
    assert actions.discard(HeldFilter(check="t.id.valueRange", except_ids=ids(6)), by="bo") == 2
    assert (in_store(), overview()[0].open_held) == ({"open": 4, "discarded": 2}, 4)
    assert actions.resolve(ids(1, 2, 3), by="ada") == 3
    assert {(row["dq_state"], row["dq_settled_by"]) for row in exported("resolved")} == {("resolved", "ada")}
    assert len(exported("resolved", "discarded")) == 5
    assert len(find_held().items) <= 4


def test_the_store_follows_a_write_with_no_contract_and_changes_made_by_hand(warehouse, named, run):
    run(ROWS)
    gone = ids(1)
    warehouse.run(f"DELETE FROM s.{HELD} WHERE id = 1")
    with pytest.raises(RowsGone):
        actions.discard(gone, by="bo")
    assert in_store() == {"open": 5}
    write(named, [(1, 1)], record=True, run="tuesday")
    assert (in_store(), overview()[0].open_held) == ({"superseded": 5}, 0)
    assert {row.resolved_by for row in listed()} == {"dag / tuesday / write"}


def test_a_store_that_has_drifted_is_put_right(run):
    run(ROWS)
    settling.settle(EVERYTHING, "discarded", by="bo")
    assert [(group.state, group.total, bool(group.counted_at)) for group in totals(EVERYTHING)] == [("open", 6, True)]
    assert {row.state for row in find_held().items} == {"open"}


def test_rows_that_the_store_never_heard_of_are_found(warehouse, run, capsys):
    run(ROWS, record=False)
    warehouse.run(f"UPDATE s.{HELD} SET amount = 1")
    with pytest.raises(SystemExit):
        main(["quarantine", "release", "t", "--backend", warehouse.engine])
    assert "Rows released: 6." in capsys.readouterr().out
    assert in_store() == {"released": 6}


def test_samples_stand_in_for_a_table_that_is_out_of_reach(warehouse, run, save_contract):
    run(ROWS)
    warehouse.run(f"ALTER TABLE s.{HELD} RENAME TO away")
    save_contract(contract_of(POSITIVE, columns=SECRET).text)
    page = list_rows(EVERYTHING, STATES)
    assert ([row.row_json["id"] for row in page.items], page.total) == (["***", "***"], 6)
    assert HELD in page.unreachable[0]
    assert actions.resolve([page.items[0].quarantine_id], by="ada") == 1
    assert in_store() == {"open": 5, "resolved": 1}
    assert actions.resolve(HeldFilter("t"), by="ada") == 5

    warehouse.run(f"ALTER TABLE s.away RENAME TO {HELD}")
    assert [(row.state, row.resolved_by, row.row_json["id"]) for row in listed()] == [("resolved", "ada", "***")] * 6
    assert {row["id"] for row in exported()} == {"***"}

    warehouse.run(f"DROP TABLE s.{HELD}")
    with pytest.raises(RowsGone, match="no longer counted"):
        actions.discard(EVERYTHING, by="bo")
    assert in_store() == {}


def test_a_frames_rows_past_the_limit_are_counted_and_said_to_be_missing(save_contract):
    save_contract(contract_of(POSITIVE).text)
    frame = pa.table({"id": [1, 2, 3], "amount": [-1] * 3})
    check(frame, "t", CheckOptions(on_fail="quarantine", max_held=3), run_of("monday"))
    assert (in_store(), len(exported()), not_kept(EVERYTHING, STATES)) == ({"open": 3}, 2, 1)
    with pytest.raises(UsageError, match="no table to be released into"):
        actions.edit(EVERYTHING, {"amount": "1"}, by="ada")
    assert actions.discard(EVERYTHING, by="bo") == 3


def test_a_release_says_which_row_a_constraint_rejected(warehouse, run):
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (id INT, amount INT CHECK (amount <> 5))")
    run(ROWS[:3], mode="append")
    run(ROWS[3:], mode="append", run="tuesday")
    warehouse.run(f"UPDATE s.{HELD} SET amount = -amount WHERE id < 6")
    done = actions.release(EVERYTHING, by="ada")
    assert (done.released, done.still_failing, len(done.problems)) == (4, 2, 1)
    assert "the row with id 5, amount 5" in done.problems[0]
    assert bag(warehouse) == Counter((id, id) for id in range(1, 5))


def test_an_edit_says_why_rows_still_fail_and_keeps_what_they_were(warehouse, run):
    note = "it's \"a\\b\"\n'); --"
    run("SELECT id, -id AS amount, 'x' AS note FROM (VALUES (1), (5)) v(id)", POSITIVE, LOW_ID)
    done = actions.edit(EVERYTHING, {"amount": "7", "note": note}, by="ada")
    assert (done.edited, done.passing, done.still_failing) == (2, 1, 1)
    assert [(broken.check_name, broken.rows) for broken in done.broken_checks] == [("t.id.valueRange", 1)]
    assert bag(warehouse) == Counter()
    actions.edit(ids(5), {"note": None}, by="bo")
    [row] = (row for row in listed() if row.row_json["id"] == 5)
    assert row.row_json == {"id": 5, "amount": 7, "note": None}
    history = [(edit.column, edit.was, edit.by) for edit in row.edits]
    assert history == [("amount", "-5", "ada"), ("note", "x", "ada"), ("note", note, "bo")]
    assert [(entry.actor, entry.action) for entry in audit_trail().items] == [("bo", "edited"), ("ada", "edited")]
    for values in ({"amount": "1.5"}, {"amount": "1; DROP TABLE s.t"}, {"dq_state": "released"}, {"nope": "1"}):
        with pytest.raises(UsageError, match=r"does not fit|had no column"):
            actions.edit(EVERYTHING, values, by="ada")
    assert actions.release(EVERYTHING, by="ada") == actions.Released(1, 1)
    assert bag(warehouse, columns="id, amount, note") == Counter([(1, 7, note)])


def test_rows_name_the_checks_that_they_break_now_and_gain_no_tolerance(warehouse, run):
    lenient = "rule: valueRange, property: amount, params: {mustBeGreaterThan: 0, failIfGreaterThan: 1}"
    run([(1, -1), (2, -2)], lenient, LOW_ID)
    chosen = ids(1, 2)
    actions.edit(chosen, {"id": "9", "amount": "1"}, by="ada")
    assert [(row.failed_checks, row.failed_columns) for row in listed()] == [(["t.id.valueRange"], ["id"])] * 2
    warehouse.run(f"UPDATE s.{HELD} SET amount = -1")
    done = actions.release(chosen[:1], by="ada")
    assert {each.check_name for each in done.broken_checks} == {"t.amount.valueRange", "t.id.valueRange"}
    assert sorted(sorted(row.failed_columns) for row in listed()) == [["amount", "id"], ["id"]]
    assert in_store() == {"open": 2}


def test_an_edited_value_must_survive_its_type_as_in_a_publish(warehouse, run):
    types = {"at": "TIMESTAMPTZ", "day": "DATE", "price": "DECIMAL(5, 2)", "share": "FLOAT8", "paid": "BOOLEAN"}
    run(f"SELECT -1 AS amount, {', '.join(f'CAST(NULL AS {t}) AS c_{name}' for name, t in types.items())}", POSITIVE)
    lost = [("at", "01/02/2013"), ("at", "now"), ("day", "2013-02-01 10:00"), ("price", "1.005"), ("paid", "maybe")]
    for name, text in lost:
        with pytest.raises(UsageError, match="does not fit"):
            actions.edit(EVERYTHING, {f"c_{name}": text}, by="ada")
    texts = ["2013-02-01 10:00:00+02", "2013-02-01", "1.50", "0.1", "true"]
    actions.edit(EVERYTHING, {f"c_{name}": text for name, text in zip(types, texts, strict=True)}, by="ada")
    stored = "c_at = '2013-02-01 08:00:00+00', c_day, c_price, c_share, c_paid"
    assert bag(warehouse, HELD, stored) == Counter([(True, date(2013, 2, 1), 1.5, 0.1, True)])


def test_a_cell_that_is_not_of_its_type_is_edited_and_released(warehouse, run):
    day = "name: day, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}"
    rows = "VALUES (1, '1', '01/02/2024'), (2, 'n/a', '02/02/2024'), (3, '3', '30/02/2024')"
    run(f"SELECT * FROM ({rows}) v(id, amount, day)", POSITIVE, columns=["name: amount, logicalType: integer", day])
    assert sorted(row.row_json["amount"] for row in listed()) == ["3", "n/a"]
    done = actions.edit(ids(2), {"amount": "two"}, by="ada")
    assert (done.passing, [broken.check_name for broken in done.broken_checks]) == (0, ["t.amount.type"])
    assert actions.edit(ids(2), {"amount": "2"}, by="ada").passing == 1
    assert actions.edit(ids(3), {"day": "03/02/2024"}, by="ada").passing == 1
    assert actions.release(EVERYTHING, by="ada") == actions.Released(2, 0)
    assert bag(warehouse, columns="id, amount, day") == Counter((n, n, date(2024, 2, n)) for n in (1, 2, 3))
    assert {row.edits[0].was for row in listed()} == {"n/a", "30/02/2024"}


def test_rows_that_a_query_held_are_edited_and_released(warehouse, run):
    run(
        [(1, 1), (2, -2), (3, -3)],
        "rule: query, params: {query: 'SELECT * FROM {object} WHERE amount < 0', hold: true}",
    )
    assert actions.edit(ids(2), {"amount": "2"}, by="ada").passing == 1
    assert actions.release(EVERYTHING, by="ada") == actions.Released(1, 1)
    assert bag(warehouse) == Counter([(1, 1), (2, 2)])


def test_an_edit_gives_no_masked_value_away(run):
    run([(4711, -1)], POSITIVE, "rule: expression, params: {expression: 'amount >= id'}", columns=SECRET)
    with pytest.raises(UsageError, match="together with a masked column"):
        actions.edit(EVERYTHING, {"amount": "5000"}, by="ada")
    with pytest.raises(UsageError, match="stands for a masked value"):
        actions.edit(EVERYTHING, {"id": "***"}, by="ada")
    done = actions.edit(EVERYTHING, {"id": "815815"}, by="ada")
    assert [edit.was for edit in listed()[0].edits] == ["***"]
    shown = [done, [(row.row_json, row.edits[0].was) for row in listed()], audit_trail().items[0].details]
    assert not any(secret in str(shown) for secret in ("4711", "815815"))
    assert '"was": "***"' in exported()[0]["dq_edits"]


def test_a_table_of_the_first_format_is_listed_and_edited(warehouse, run, capsys, save_contract):
    save_contract(contract_of(POSITIVE).text)
    write(warehouse, [(1, 1)])
    warehouse.run((Path(__file__).parent / f"fixtures/0.1.0.{warehouse.engine}.sql").read_text())
    with pytest.raises(SystemExit):
        main(["quarantine", "list", "--backend", warehouse.engine])
    assert {row.row_json["id"]: row.state for row in listed()} == {2: "released", 3: "open", 4: "discarded"}
    assert actions.edit(ids(3), {"amount": "33"}, by="ada").passing == 1
    assert [edit.was for edit in listed("open")[0].edits] == ["30"]
