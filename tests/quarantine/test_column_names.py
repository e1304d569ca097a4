"""A user's column may be named like one that dq's own statements make up."""

from collections import Counter

import pyarrow as pa
import pytest

import dq
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, bag, hold, rows_sql, write

NAMES = ("dq_key_0", "DQ_KEY_0", "dq_keys_0", "dq_position", "dq_fingerprint", "dq_turn", "dq_copies", "dq_batch")
# 7 is there twice, 9 is not in `known`, and the last amount is bad.
ROWS = [(3, 1), (7, 1), (0, 1), (7, 2), (9, 1), (2, -1)]
GOOD = [(3, 1), (0, 1)]


def rules_on(name, known):
    reference = f"rule: referentialIntegrity, property: {name}, params: {{refDataset: {known}, refColumn: id}}"
    return f"rule: unique, property: {name}", reference, POSITIVE


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_quarantine_holds_the_right_rows(warehouse, name):
    columns = f'"{name}", amount'
    write(warehouse, [(n, 0) for n in range(8)], name="known")

    hold(warehouse, rows_sql(ROWS, columns), *rules_on(name, "s.known"))

    assert bag(warehouse, columns=columns) == Counter(GOOD)
    assert bag(warehouse, "t__quarantine", columns) == Counter(ROWS) - Counter(GOOD)


@pytest.mark.parametrize("name", NAMES)
def test_a_split_gives_the_right_rows(name):
    frame = pa.Table.from_pylist([{name: key, "amount": amount} for key, amount in ROWS])

    good, bad = dq.split(frame, contract_of(*rules_on(name, "known")), tables={"known": pa.table({"id": range(8)})})

    assert (good[name].to_pylist(), bad[name].to_pylist()) == ([3, 0], [7, 7, 9, 2])


@pytest.mark.parametrize("name", ["dq_content_id", "dq_fingerprint"])
def test_a_retried_append_adds_just_what_is_new(warehouse, name):
    columns = f"id, {name}"
    write(warehouse, rows_sql([(1, 5)], columns))
    write(warehouse, rows_sql([(2, 5)], columns), mode="append", run="r")

    write(warehouse, rows_sql([(2, 5), (3, 5)], columns), mode="append", run="r")

    assert bag(warehouse, columns=columns) == Counter([(1, 5), (2, 5), (3, 5)])


def test_a_merge_that_ignores_repeats_keeps_one_of_each_key(warehouse):
    write(warehouse, rows_sql([(1, 5), (1, 5), (2, 6)], "id, dq_turn"), mode="merge", how=(["id"], "ignore"))

    assert bag(warehouse, columns="id, dq_turn") == Counter([(1, 5), (2, 6)])
