"""Rules on paths give plain Python's verdict on every engine that has the means."""

import pytest

from tests.support import random_documents as documents


def disagreements(place, storage):
    every = 5 if place.engine == "databricks" else 1  # Spark takes a second to plan each.
    rows, found, contract = documents.drawn(f"{place.engine} {storage}", count=16, every=every)
    place.run(*documents.statements(rows, place.engine, storage))
    return documents.disagreements(place.check(contract), found)


@pytest.mark.about("trino", "databricks", "bigquery")
def test_structs_and_arrays(place):
    assert disagreements(place, "struct") == []


@pytest.mark.about("trino", "databricks", "mysql", "bigquery", "snowflake")
def test_json(place):
    assert disagreements(place, "JSON") == []
