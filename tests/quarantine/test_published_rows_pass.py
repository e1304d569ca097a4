"""After any publish that goes through, `dq.check` of the published rows does not fail."""

import random
from collections import Counter

import pytest

import dq
from tests.support.checking import contract_of, report_of
from tests.support.pipeline import POSITIVE, bag, hold, rows_sql, write

COLUMNS = "id, amount, code, parent, day"
# These look at the whole table, which passes if every publish has kept it so.
OF_THE_TABLE = [
    "rule: unique, property: code",
    "rule: unique, property: code, params: {name: newest, keep: last, orderBy: amount}",
    "rule: unique, property: id, params: {keep: first}",
    "metric: duplicateValues, property: code, mustBe: 0",
]
# These are about the rows of one publish, which are those of its day.
OF_THE_DAY = [
    "rule: notNull, property: code, params: {failIfPercentGreaterThan: 25}",
    "rule: notNull, property: parent, params: {failIfPercentGreaterThan: 70, groupBy: code}",
    "metric: nullValues, property: code, mustBeLessThan: 30, unit: percent",
    "metric: nullValues, property: parent, mustNotBe: 4",
    "rule: anomaly, property: amount, params: {sigma: 1.9, baselineWhere: 1 = 1}",
    "rule: referentialIntegrity, property: parent, params: {refDataset: s.t, refColumn: id}",
    "rule: expression, params: {expression: 'amount > 3 * (SELECT avg(amount) FROM s.t)'}",
    "rule: query, params: {query: 'SELECT * FROM s.t WHERE amount > 3 * (SELECT avg(amount) FROM s.t)', hold: true}",
    "rule: rowCount, params: {mustBeGreaterThan: 1}",
]
MODES = {
    "replace": {},
    "append": {"mode": "append"},
    "slice": {"replace_where": "day = 1"},
    "update": {"mode": "merge", "how": (["id"], "update")},
    "ignore": {"mode": "merge", "how": (["id"], "ignore")},
}
EARLIER = [(id, id, 20 + id, None, 0) for id in range(1, 5)]


def random_rows(chance, *, repeats_ids):
    ids = chance.choices(range(1, 14), k=10) if repeats_ids else chance.sample(range(1, 14), 10)
    amounts, codes = [-1, -1, 2, 3, 3, 4, 5, 20, 90], [None, None, None, 21, 22, *range(8)]
    return [(id, chance.choice(amounts), chance.choice(codes), chance.choice([None] * 12 + ids), 1) for id in ids]


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_the_published_rows_pass(warehouse, mode):
    chance, published = random.Random(mode + warehouse.engine), 0
    of_the_day = chance.sample(OF_THE_DAY, len(OF_THE_DAY))
    for turn in range(5):
        on_table, on_day = OF_THE_TABLE[turn : turn + 1], (of_the_day * 2)[2 * turn : 2 * turn + 2]
        rows = random_rows(chance, repeats_ids=mode != "update")
        warehouse.run("CREATE SCHEMA IF NOT EXISTS s; DROP TABLE IF EXISTS s.t; DROP TABLE IF EXISTS s.t__quarantine")
        warehouse.run(f"CREATE TABLE s.t AS {rows_sql(EARLIER, COLUMNS)}")
        contract = contract_of(POSITIVE, *on_table, *on_day, dataset="s.t")
        try:
            report = hold(warehouse, rows_sql(rows, COLUMNS), contract=contract, **MODES[mode]).report
        except (dq.ContractViolation, dq.CheckError):
            assert bag(warehouse, columns=COLUMNS) == Counter(EARLIER)
            continue
        published += 1
        case = contract.text, rows
        assert report_of(contract, warehouse, where="day = 1").status == "pass", case
        assert report_of(contract_of(POSITIVE, *on_table, dataset="s.t"), warehouse).status == "pass", case
        if mode != "ignore":
            held = bag(warehouse, "t__quarantine", COLUMNS) if report.rows_held else Counter()
            assert bag(warehouse, columns=COLUMNS, where="day = 1") + held == Counter(rows), case
    assert published >= 3


@pytest.mark.parametrize(
    "rule",
    [
        "rule: notNull, property: id, params: {failIfPercentGreaterThan: 25}",
        "metric: nullValues, property: id, mustBeLessOrEqualTo: 25, unit: percent",
    ],
)
def test_a_share_is_of_the_rows_that_are_left(warehouse, rule):
    hold(warehouse, [(1, 1), (2, -1), (3, -1), (None, 1)], POSITIVE, rule)
    assert bag(warehouse) == Counter([(1, 1)])


def test_an_outlier_that_a_larger_one_hid_is_held(duck):
    rows = [*((id, 10 + id % 2) for id in range(8)), (8, 50), (9, 9000)]
    report = hold(duck, rows, "rule: anomaly, property: amount, params: {sigma: 2}").report
    assert (bag(duck), report.results[0].rows_failed) == (Counter(rows[:8]), 2)


def test_a_merge_is_judged_without_the_duplicates_that_it_ignores(warehouse):
    with pytest.raises(dq.ContractViolation, match="duplicates that the merge ignores"):
        write(warehouse, [(1, 1), (1, 1)], "rule: rowCount, params: {mustBe: 2}", **MODES["ignore"])
