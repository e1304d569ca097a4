"""The short cut from counting a batch's bad rows to setting them apart."""

import json
import random
from collections import Counter

import pytest

from dq.checks import row_hints
from dq.contracts.contract import read_contract
from dq.quarantine.staged_batch import StagedBatch
from tests.support import random_rules
from tests.support.checking import NOON
from tests.support.pipeline import RULES, bag, hold

ROWS = [(1, 1), (2, -2), (2, 2), (3, 3), (4, 0), (5, 5), (5, 6), (6, 6)]
GOOD = Counter([(1, 1), (3, 3), (6, 6)])
ROW_RULES = [
    getattr(random_rules, name)
    for name in ("not_null", "unique", "value_range", "accepted_values", "pattern", "expression")
]


@pytest.fixture
def moves(monkeypatch):
    """For each search for bad rows, the checks whose row hints it followed."""
    move, followed = StagedBatch._move, []

    def noted(batch, subject, bad_rows, row_hints):
        followed.append(sorted(row_hints))
        return move(batch, subject, bad_rows, row_hints)

    monkeypatch.setattr(StagedBatch, "_move", noted)
    return followed


@pytest.mark.slow
def test_the_same_rows_are_held_for_the_same_checks_with_and_without_row_hints(warehouse, monkeypatch, moves):
    def held(name, contract):
        done = hold(warehouse, "SELECT * FROM source", contract=contract, name=name, as_of=NOON)
        columns = "n, d, CAST(x AS TEXT), s, g"
        labels = done.report.rows_held and bag(warehouse, f"{name}__quarantine", f"{columns}, dq_failed_checks")
        return [(r.status, r.rows_failed) for r in done.report.results], bag(warehouse, name, columns), labels

    followed = 0
    for seed in range(12):
        chance = random.Random(seed)
        rows = random_rules.random_table(chance, warehouse, "source")
        rules = [random_rules.random_check(chance, rule, rows, [])[0] for rule in chance.choices(ROW_RULES, k=5)]
        contract = read_contract(json.dumps({"id": "t", "quality": rules}, ensure_ascii=False))
        moves.clear()
        quick = held(f"quick{seed}", contract)
        assert len(moves) <= 1, seed
        followed += any(moves)
        with monkeypatch.context() as patch:
            patch.setattr("dq.backends.base.writer.Writer.position_in", lambda writer, table: None)
            assert held(f"plain{seed}", contract) == quick, seed
    assert followed > 3


def test_positions_and_keys_are_followed_in_one_search(warehouse, moves):
    hold(warehouse, ROWS, *RULES)
    assert (moves, bag(warehouse)) == ([["t.amount.valueRange", "t.id.unique"]], GOOD)


def test_too_many_bad_rows_give_no_row_hint_and_are_all_counted(warehouse, moves, monkeypatch):
    monkeypatch.setattr(row_hints, "MAX_POSITIONS", 1)
    monkeypatch.setattr(row_hints, "MAX_KEYS", 2)
    report = hold(warehouse, [*ROWS, (7, -7)], *RULES).report

    assert [result.rows_failed for result in report.results] == [4, 3]
    assert (moves, bag(warehouse)) == ([[]], GOOD)


def test_rows_that_moved_since_they_were_counted_are_still_held(warehouse, moves, monkeypatch):
    take_out = StagedBatch.take_out

    def after_a_rewrite(batch, found, subject, bad_rows):
        table = subject.dialect.render(subject.source).partition(" AS ")[0]
        batch._stage.session.execute(f"DELETE FROM {table} WHERE id = 4; INSERT INTO {table} VALUES (4, 0)")
        return take_out(batch, found, subject, bad_rows)

    monkeypatch.setattr(StagedBatch, "take_out", after_a_rewrite)
    hold(warehouse, ROWS, *RULES)

    assert (moves[1:], bag(warehouse)) == ([[]], GOOD)
    assert bag(warehouse, "t__quarantine") == Counter(ROWS) - GOOD


def test_a_key_that_sql_cannot_write_is_still_held(duck):
    rows = "SELECT * FROM (VALUES ('a' || chr(0), 1), ('a' || chr(0), 2), ('a', 3)) v(id, amount)"
    hold(duck, rows, *RULES)
    assert bag(duck) == Counter([("a", 3)])
