"""Rules on paths give plain Python's verdict on every engine that has the means."""

import pytest

from tests.support import random_documents as documents


def disagreements(place, storage):
    few = place.engine != "mysql"  # The others take up to a second to plan each statement.
    rows, found, contract = documents.drawn(f"{place.engine} {storage}", count=16, few=few)
    place.run(*documents.statements(rows, place.dialect, storage))
    return documents.disagreements(place.check(contract), found)


@pytest.mark.about("trino", "databricks", "bigquery", "delta", "iceberg")
def test_structs_and_arrays(place):
    assert disagreements(place, "struct") == []


@pytest.mark.about("trino", "databricks", "mysql", "bigquery", "snowflake")
def test_json(place):
    assert disagreements(place, "JSON") == []
