"""The statement that samples a failed check's rows."""

import pytest

from dq.checks.causes import sample
from tests.support.checking import contract_of


def test_causes_are_found_in_a_random_sample(place, monkeypatch):
    monkeypatch.setenv("DQ_CAUSES_TIMEOUT_S", "600")
    monkeypatch.setattr(sample, "_CELLS_OF_GOOD_ROWS", 1)
    monkeypatch.setattr(sample, "_MIN_GOOD_ROWS", 100)
    rows = (
        f"({n}, {-1 if n % 8 == 0 else 5}, '{'ios' if n % 8 == 0 else 'web'}', "
        f"{'NULL' if n < 20 else 1}, '2026-01-{1 + n // 20:02} 12:00:00')"
        for n in range(200)
    )
    place.set_up(
        "CREATE TABLE t (id INT, amount INT, device TEXT, shop INT, sent_at TIMESTAMP); "
        f"INSERT INTO t VALUES {', '.join(rows)}"
    )
    contract = contract_of(
        "rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}", "rule: notNull, property: shop"
    )
    first = [result.causes[0] for result in place.check(contract, causes=True).results]
    assert [(cause.column.lower(), cause.value[:10], cause.share_of_bad) for cause in first] == [
        ("device", "ios", 1),
        ("sent_at", "2026-01-01", 1),
    ]
    assert first[0].share_of_all == pytest.approx(1 / 8)
