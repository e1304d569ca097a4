from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import pytest

from dq.core.errors import UsageError
from dq.store.marks import HighWater, MarkKey, advance_mark, read_mark
from tests.support.store import QUARANTINE, START, TABLE

KEY = MarkKey("payments", 1, "payments", TABLE, "id")


def test_a_mark_keeps_its_type(store):
    values = [0, 2**63 + 1, 0.1, Decimal("1.10"), date(2026, 1, 2), datetime(2026, 1, 2, 3, 4, 5, 6), START, "010"]
    for index, value in enumerate(values):
        key = replace(KEY, column=str(index))
        advance_mark(key, value, 1)
        assert repr(read_mark(key).value) == repr(value)


def test_a_mark_moves_back_only_on_a_restart_or_a_change_of_type(store):
    for value, rows_at in ((9, 1), (10, 5), (10, 7), (2, 9)):
        advance_mark(KEY, value, rows_at)
    assert read_mark(KEY) == HighWater(10, 7)
    advance_mark(KEY, 3, 1, restart=True)
    assert read_mark(KEY) == HighWater(3, 1)
    advance_mark(KEY, "a", 1)
    assert read_mark(KEY) == HighWater("a", 1)


@pytest.mark.parametrize(
    "change", [{"contract_version": 2}, {"dataset": "b"}, {"table": QUARANTINE}, {"column": "b"}, {"variant": "x"}]
)
def test_anything_else_starts_afresh(change):
    advance_mark(KEY, 1, 1)
    assert read_mark(replace(KEY, **change)) is None


@pytest.mark.parametrize("value", [b"bytes", float("nan"), float("inf"), Decimal("NaN"), datetime.max, date.max])
def test_a_value_that_no_row_can_pass_is_refused(value):
    with pytest.raises(UsageError, match="but id contains"):
        advance_mark(KEY, value, 1)
