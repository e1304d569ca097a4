import json
import random
from collections import Counter

import pytest

import dq
from dq.core.errors import UsageError
from dq.store.held import find_held, held_groups
from tests.support.checking import contract_of, verdicts
from tests.support.pipeline import POSITIVE, RULES, UNIQUE, bag, hold, rows_sql, tables, write

HELD = "t__quarantine"
PARENT = "rule: referentialIntegrity, property: parent, params: {refDataset: t, refColumn: id}"


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["replace", "append", "merge"])
def test_good_plus_held_is_the_input(warehouse, mode):
    chance, table = random.Random(mode), []
    write(warehouse, [])
    hold(warehouse, [(0, 0)], POSITIVE)
    for run in range(8):
        rows = [
            (chance.choice([None, *range(40)]), chance.choice([None, -1, 0, 1, 2, 3, 4]))
            for _ in range(chance.choice([0, 1, 10, 30]))
        ]
        keys = Counter(id for id, _ in rows + (table if mode == "append" else []))
        bad = [(id, n) for id, n in rows if (id is not None and keys[id] > 1) or (n is not None and n <= 0)]
        good = [row for row in rows if row not in bad]
        updated = {id for id, _ in good if mode == "merge"} - {None}
        table = good + [row for row in table if mode != "replace" and row[0] not in updated]

        for _try in range(chance.choice([1, 2])):
            done = hold(warehouse, rows, *RULES, mode=mode, how=(["id"], "update"), run=f"r{run}")

            assert bag(warehouse) == Counter(table)
            assert bag(warehouse, HELD, where=f"dq_run_id = 'r{run}'") == Counter(bad)
            assert (done.rows, done.report.rows_held) == (len(good), len(bad))
    assert tables(warehouse) == ["t", HELD]


def test_held_rows_carry_their_checks_their_run_and_the_time(warehouse):
    report = hold(warehouse, [(1, 1), (2, -2), (2, 2)], *RULES, run="monday").report

    ours = "amount, dq_failed_checks, dq_dag_id, dq_run_id, dq_task_id, dq_contract, dq_state, dq_report_id"
    [both, one] = sorted(bag(warehouse, HELD, ours))
    assert json.loads(both[1]) == ["t.id.unique", "t.amount.valueRange"]
    assert one == (2, '["t.id.unique"]', "dag", "monday", "write", "t@v1", "open", report.id)
    assert bag(warehouse, HELD, "1", f"dq_held_at = '{report.executed_at}'") == {(1,): 2}
    assert [len(warehouse.run(result.sql)) for result in report.problems] == [2, 1]


def test_rows_that_warn_or_are_within_a_tolerance_are_published(warehouse):
    rules = (
        f"{UNIQUE}, severity: warning",
        "rule: notNull, property: amount, params: {failIfPercentGreaterThan: 34}",
        POSITIVE,
    )
    hold(warehouse, [(1, 1), (1, 2), (2, None), (3, -1)], *rules)
    assert bag(warehouse, HELD) == Counter([(3, -1)])
    assert bag(warehouse).total() == 3


@pytest.mark.parametrize(
    ("rule", "options", "cause"),
    [
        ("rule: rowCount, params: {mustBe: 4}", {}, "table-level check fails"),
        (UNIQUE, {"max_held": None}, "max_held lets quarantine hold 0"),
        (UNIQUE, {"max_held": 2}, "At least 3 rows are bad"),
    ],
)
def test_what_stops_the_publish_holds_nothing_and_keeps_the_whole_batch(warehouse, rule, options, cause):
    rows = [(1, 1), (2, 2), (2, 2), (3, -3)]
    write(warehouse, [(9, 9)])
    with pytest.raises(dq.ContractViolation, match=cause) as stopped:
        hold(warehouse, rows, POSITIVE, rule, **options)
    target, refused = tables(warehouse)
    assert (bag(warehouse, target), bag(warehouse, refused)) == (Counter([(9, 9)]), Counter(rows))
    assert (stopped.value.report.published, stopped.value.report.rows_held) == (False, 0)


def test_table_checks_are_judged_on_the_good_rows(warehouse):
    report = hold(warehouse, [(1, 1), (2, -2)], POSITIVE, "rule: rowCount, params: {mustBe: 1}", max_held=1).report
    assert (verdicts(report)["t.rowCount"], report.row_count) == (("pass", 0), 2)


def test_the_children_of_a_held_row_are_held_with_it(warehouse):
    rows = rows_sql([(1, -1, None), (2, 1, 1), (3, 1, 2), (4, 1, None), (5, 1, 4)], "id, amount, parent")
    report = hold(warehouse, rows, POSITIVE, PARENT).report
    assert bag(warehouse, columns="id") == {(4,): 1, (5,): 1}
    assert verdicts(report)["t.parent.referentialIntegrity"] == ("fail", 2)
    assert {held.check_name: held.total for held in report.held} == {
        "t.amount.valueRange": 1,
        "t.parent.referentialIntegrity": 2,
    }


def test_a_row_whose_update_is_held_keeps_its_keys(warehouse):
    names = "id, amount, code"
    write(warehouse, rows_sql([(1, 1, 7)], names))
    rules = POSITIVE, "rule: unique, property: code"
    hold(warehouse, rows_sql([(1, -1, 8), (2, 2, 7)], names), *rules, mode="merge", how=(["id"], "update"))
    assert bag(warehouse, columns=names) == Counter([(1, 1, 7)])


@pytest.mark.slow
def test_the_store_keeps_some_masked_rows_and_the_true_total(warehouse, monkeypatch):
    monkeypatch.setenv("DQ_QUARANTINE_LIMIT", "2")
    contract = contract_of(POSITIVE, columns=["name: id, classification: pii"])
    for _ in range(2):
        hold(warehouse, [(n, -n) for n in range(5)], contract=contract, record=True, run="r")
    assert [group.total for group in held_groups()] == [5]
    assert [row.row_json["id"] for row in find_held().items] == ["***"] * 2
    assert bag(warehouse, HELD).total() == 5


@pytest.mark.slow
def test_a_retry_with_fixed_input_leaves_nothing_held(warehouse):
    hold(warehouse, [(1, 1), (2, -2), (3, -3)], *RULES, mode="append", run="r", record=True)
    hold(warehouse, [(1, 1), (2, 2), (3, -3)], *RULES, mode="append", run="r", record=True)
    assert bag(warehouse, HELD) == Counter([(3, -3)])
    hold(warehouse, [(1, 1), (2, 2), (3, 3)], *RULES, mode="append", run="r", record=True)
    assert (bag(warehouse), bag(warehouse, HELD)) == (Counter([(1, 1), (2, 2), (3, 3)]), Counter())
    assert held_groups() == []


@pytest.mark.slow
def test_the_quarantine_table_follows_the_sources_columns_and_loses_nothing(warehouse):
    hold(warehouse, "SELECT 1 AS id, -1 AS amount, 5 AS gone", POSITIVE)
    hold(warehouse, "SELECT '007' AS id, -2 AS amount, DATE '2020-01-02' AS added", POSITIVE)
    found = bag(warehouse, HELD, "id, amount, gone, CAST(added AS TEXT)")
    assert found == Counter([("1", -1, 5, None), ("007", -2, None, "2020-01-02")])


@pytest.mark.slow
def test_names_that_quarantine_needs_are_not_taken_from_their_owners(warehouse):
    with pytest.raises(UsageError, match="needs the column name dq_state"):
        hold(warehouse, "SELECT -1 AS amount, 1 AS dq_state", POSITIVE)
    write(warehouse, [(1, 1)], name=HELD)
    with pytest.raises(UsageError, match="not a quarantine table of dq's"):
        hold(warehouse, [(1, -1)], POSITIVE)
    assert write(warehouse, [(1, 1)], POSITIVE).rows == 1
