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
NUMBERS_AND_KEY_ORDER = {("valueRange", "buyer.age"), ("uniqueItems", "lines")}


def disagreements(place, storage, cases=CASES):
    """Samples are not compared over JSON: their query has each test twice, and there the tests are long."""
    rows, found, _ = documents.drawn("warehouses", count=8)
    if place.engine != "mysql":
        found = [(entry, bad) for entry, bad in found if (entry["rule"], entry["property"]) in cases]
    assert sum(0 < len(bad) < len(rows) for _, bad in found) > len(found) / 2
    place.run(*documents.statements(rows, place.dialect, storage))
    report = place.check(documents.contract_with([entry for entry, _ in found]))
    return documents.disagreements(report, found, with_samples=storage == "struct")


@pytest.mark.about("trino", "databricks", "bigquery", "delta", "iceberg")
def test_structs_and_arrays(place):
    assert disagreements(place, "struct") == []


@pytest.mark.about("trino", "databricks", "mysql", "bigquery", "snowflake")
@pytest.mark.not_yet("snowflake", reason="Its emulator's TYPEOF says JSON for every value.", raises=AssertionError)
def test_json(place, monkeypatch):
    monkeypatch.setenv("DQ_SAMPLE_LIMIT", "0")
    cases = CASES - NUMBERS_AND_KEY_ORDER if place.engine == "bigquery" else CASES
    assert disagreements(place, "JSON", cases) == []


@pytest.mark.about("bigquery")
@pytest.mark.not_yet(
    "bigquery",
    reason="Its emulator's JSON_TYPE calls an integer ubigint, and keys are not sorted.",
    raises=AssertionError,
)
def test_numbers_and_key_order_in_json(place, monkeypatch):
    monkeypatch.setenv("DQ_SAMPLE_LIMIT", "0")
    assert disagreements(place, "JSON", NUMBERS_AND_KEY_ORDER) == []
