"""Rules on paths give plain Python's verdict on every engine that has the means."""

import pytest

from tests.support import random_documents as documents

# One for each piece of an engine's nested SQL. Most engines take up to a second to plan each statement.
CASES = {
    ("notNull", "buyer.home.zip"),
    ("valueRange", "buyer.age"),
    ("acceptedValues", "buyer.vip"),
    ("pattern", "lines[*].tags[*]"),
    ("itemCount", "lines"),
    ("uniqueItems", "sizes"),
    ("uniqueItems", "lines"),
    ("referentialIntegrity", "buyer.mail"),
    ("referentialIntegrity", "lines[*].sku"),
}


def disagreements(place, storage, *, with_samples):
    rows, found, _ = documents.drawn("warehouses", count=8)
    if place.engine != "mysql":
        found = [(entry, bad) for entry, bad in found if (entry["rule"], entry["property"]) in CASES]
    assert sum(0 < len(bad) < len(rows) for _, bad in found) > len(found) / 2
    place.run(*documents.statements(rows, place.dialect, storage))
    report = place.check(documents.contract_with([entry for entry, _ in found]))
    return documents.disagreements(report, found, with_samples=with_samples)


@pytest.mark.about("trino", "databricks", "bigquery", "delta", "iceberg")
def test_structs_and_arrays(place):
    assert disagreements(place, "struct", with_samples=True) == []


@pytest.mark.about("trino", "databricks", "mysql", "bigquery", "snowflake")
def test_json(place, monkeypatch):
    """A sample's query has each test twice, and over JSON those are long."""
    monkeypatch.setenv("DQ_SAMPLE_LIMIT", "0")
    assert disagreements(place, "JSON", with_samples=False) == []
