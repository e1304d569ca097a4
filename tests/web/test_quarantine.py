import csv
import io

import pytest

from dq.core.check_options import CheckOptions
from dq.service.check import check
from tests.support.store import task
from tests.web.support import PAYMENTS, bearer

ALL = {"contract": "payments"}


@pytest.fixture
def held(sales, save_contract, monkeypatch):
    """The quarantine table of a run that held 2,501 rows, of which the store keeps three."""
    monkeypatch.setenv("DQ_QUARANTINE_LIMIT", "3")
    save_contract(PAYMENTS, "payments")
    sales.run("ALTER TABLE payments ADD COLUMN note text")
    sales.run("INSERT INTO payments SELECT n + 10, -1, '=1+1' FROM generate_series(1, 2500) AS t (n)")
    report = check("payments", "payments", CheckOptions(sales.engine, "quarantine", max_held="100%"), task()).report
    return f"{report.quarantine_table.schema}.{report.quarantine_table.name}"


def totals(api):
    return {group["state"]: group["total"] for group in api.get("quarantine/groups", params=ALL).json()}


def listed(api, **query):
    return api.get("quarantine", params=query).json()["items"]


@pytest.mark.slow
def test_totals_and_the_export_reach_past_what_the_store_keeps(api, held):
    assert (len(listed(api)), totals(api)) == (50, {"open": 2501})
    assert len(listed(api, offset=2490)) == 11
    assert listed(api, dataset="other") == listed(api, resolved=True) == listed(api, state="open", resolved=True) == []
    answer = api.get("quarantine/export", params=ALL)
    assert answer.headers["content-type"] == "text/csv; charset=utf-8"
    assert answer.headers["content-disposition"].startswith("attachment")
    rows = list(csv.DictReader(io.StringIO(answer.text)))
    assert (len(rows), {row["note"] for row in rows}) == (2501, {"", "'=1+1"})


@pytest.mark.slow
def test_the_signed_in_user_is_who_resolved(api, visitor, held):
    first, second, _ = (row["quarantine_id"] for row in listed(api, limit=3))
    assert api.post("quarantine/resolve", json={"ids": [first], "resolved_by": "dana"}).json() == {"resolved": 1}
    body = {"ids": [first, second, 2**70], "resolved_by": "dana"}
    assert visitor.post("/dq/api/quarantine/resolve", json=body, headers=bearer("wim")).json() == {"resolved": 1}
    assert [row["resolved_by"] for row in listed(api, resolved=True)] == ["dana", "wim"]
    assert [entry["actor"] for entry in api.get("audit").json()["items"]] == ["wim", "api-token"]


@pytest.mark.slow
def test_fixed_rows_are_released_and_the_other_open_ones_discarded(api, sales, held):
    fixed, kept, _ = listed(api, limit=3)
    sales.run(f"UPDATE {held} SET amount = 1 WHERE id = {fixed['row_json']['id']}")
    ids = [fixed["quarantine_id"], kept["quarantine_id"]]
    done = api.post("quarantine/release", json={"ids": ids, "force": True}).json()
    assert [(each["check_name"], each["rows"]) for each in done.pop("broken_checks")] == [(kept["check_name"], 1)]
    assert done == {"released": 1, "still_failing": 1}
    api.post("quarantine/resolve", json={"ids": ids, "resolved_by": "dana"})
    assert api.post("quarantine/discard", json=ALL | {"state": "open"}).json() == {"discarded": 2499}
    assert totals(api) == {"resolved": 1, "released": 1, "discarded": 2499}
    assert [row["resolved_by"] for row in listed(api, state="released")] == ["api-token"]


@pytest.mark.slow
def test_an_empty_choice_never_means_all_rows(api, held):
    for route in ("quarantine/release", "quarantine/discard"):
        assert [api.post(route, json=body).status_code for body in ({}, {"check": ""}, {"state": "open"})] == [400] * 3
        assert not any(api.post(route, json={"ids": []}).json().values())
    assert totals(api) == {"open": 2501}


@pytest.mark.slow
def test_a_choice_of_another_size_than_was_meant_changes_nothing(api, held):
    first = listed(api)[0]["quarantine_id"]
    api.post("quarantine/resolve", json={"ids": [first], "resolved_by": "dana"})
    for route, body in (("resolve", {"resolved_by": "dana"}), ("release", {"state": "open"}), ("discard", {})):
        answer = api.post(f"quarantine/{route}", json=ALL | body | {"total": 3})
        assert (answer.status_code, f"now {2500 if body else 2501:,}, not 3" in answer.text) == (409, True)
        assert api.post(f"quarantine/{route}", json=body | {"ids": [first], "total": 1}).status_code == 400
    assert totals(api) == {"open": 2500, "resolved": 1}
    assert api.post("quarantine/discard", json=ALL | {"total": 2501}).json() == {"discarded": 2501}
