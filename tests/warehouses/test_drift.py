"""A column's figures on every engine."""

import pytest

CONTRACT = """
id: t
version: 1
dataset: t
quality:
  - {rule: rowCount}
  - {rule: drift, property: n, params: {where: kept = 1}}
  - {rule: drift, property: s, params: {where: kept = 1}}
"""
# No percentile is near a step between two values, so an approximate one is the same.
ROWS = ["(1, 'a', 1)"] * 3 + ["(5, 'A', 1)"] * 4 + ["(9, 'a ', 1)"] * 3 + ["(NULL, NULL, 1)"] * 10 + ["(99, 'b', 0)"]


def test_the_figures_of_numbers_and_of_text(place, save_contract):
    place.set_up(f"CREATE TABLE t (n INTEGER, s VARCHAR(9), kept INTEGER); INSERT INTO t VALUES {', '.join(ROWS)}")
    report = place.check(save_contract(CONTRACT))
    assert report.problems == []
    numbers, texts = ({f.category or f.name: f.value for f in each.figures} for each in report.column_metrics)
    assert numbers == pytest.approx({"nullShare": 0.5, "mean": 5, "p10": 1, "median": 5, "p90": 9}, rel=0.05)
    assert texts == {"nullShare": 0.5, "distinctCount": 3, "A": 0.4, "a": 0.3, "a ": 0.3}
