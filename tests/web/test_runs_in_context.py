"""What the API says of a run or a check beside the others, and of a contract whose file is broken or gone."""

from dataclasses import replace

import pytest

import dq
from dq.contracts.parse.salvage import stated_owner
from dq.core.report import TableRef
from dq.core.run import RunContext
from dq.store.saving import save
from tests.support.store import report, result, task
from tests.web.support import PAYMENTS

GATE = {"select": ["payments.c0"]}


def stored(status, day, run=None, **fields):
    save(saved := report(status, day=day, **fields), run or task(day))
    return saved.id


def check_runs(api, **query):
    return api.get("checks/runs", params={"contract": "payments", "check": "payments.c0", **query}).json()


def test_only_a_pass_of_the_same_kind_ends_a_streak(api, store):
    stored("fail", 0, task(0, map_index=1))
    assert check_runs(api)["streak"]["follows_a_pass"] is False
    stored("pass", 1, task(1, map_index=1))
    assert check_runs(api)["streak"] is None
    first = stored("error", 2, task(2, map_index=1), table=None)
    for day in (3, 4):
        stored("fail", day, task(day, map_index=1))
        stored("pass", day + 0.1, task(day, map_index=0))
        stored("pass", day + 0.2, task(day, task_id="gate"), **GATE)
        stored("pass", day + 0.3, RunContext(), table=TableRef("duckdb", "scratch"))

    found = check_runs(api, partial_passes=False, limit=2, offset=7)
    assert (found["streak"]["first"]["report_id"], found["streak"]["runs"]) == (first, 3)
    assert (found["total"], found["partial_passes"], check_runs(api)["total"]) == (9, 2, 11)
    assert [point["run_id"] for point in found["items"]] == ["run1", "run0"]


def test_partial_passes_are_left_out_only_beside_full_runs_and_crowd_none_out(api, store):
    def statuses():
        query = {"contract": "payments", "partial_passes": False, "limit": 3, "by": "data_time"}
        grid = api.get("grid", params=query).json()
        assert api.get("trends", params=query).json() == grid["runs"]
        assert grid["total_runs"] == check_runs(api, partial_passes=False)["total"]
        return [run["status"] for run in grid["runs"]]

    stored("pass", 0, **GATE)
    assert statuses() == ["pass"]
    failed = stored("fail", 1)
    for hour in range(1, 16):
        stored("pass", 1 + hour / 24, **GATE)
    assert statuses() == ["fail"]
    assert api.get("overview").json()[0]["history"][0]["report_id"] == failed


def test_a_run_is_followed_only_by_one_that_takes_its_place(api, store):
    def later(id):
        return (api.get(f"runs/{id}").json()["later_run"] or {}).get("report_id")

    by_hand = stored("fail", -1, RunContext())
    failed = stored("fail", 0, task(0, map_index=0))
    sibling = stored("pass", 0.1, task(0, map_index=1))
    stored("pass", 0.2, task(-5, map_index=0))
    stored("pass", 0.3, task(1, task_id="gate"), **GATE)
    assert later(failed) is None
    assert [run["map_index"] for run in api.get(f"runs/{sibling}").json()["failed_siblings"]] == [0]

    next_day = [
        stored(status, 1 + index / 10, task(1, map_index=index)) for index, status in enumerate(["fail", "pass"])
    ]
    assert [later(failed), later(sibling), later(by_hand)] == [*next_day, next_day[0]]


def test_a_failed_slice_is_not_followed_by_another_slice(api):
    failed = stored("fail", 0, slice="day = '2026-01-05'")
    stored("pass", 1, slice="day = '2026-01-06'")
    assert api.get(f"runs/{failed}").json()["later_run"] is None


def test_sql_stored_without_a_note_gets_one(api):
    results = [result(status="fail", sql="SELECT 1")]
    on_table, on_frame = (
        stored("fail", day, results=results, **more) for day, more in enumerate([{}, {"table": None}])
    )
    [kept], [dropped] = (api.get(f"runs/{id}").json()["results"] for id in (on_table, on_frame))
    assert (kept["sql"], dropped["sql"]) == ("SELECT 1", None)
    assert "UTC" in kept["sql_note"]
    assert "a frame or a file" in dropped["sql_note"]


@pytest.mark.parametrize(
    ("text", "owner"),
    [
        ("owner: ana\nquality: 5", "ana"),
        ("id: [\nowner: 'a: b' # on call\nversion: 1", "a: b"),
        ("owner: ana\n  quality: [", "ana"),
        ("team:\n- username: bo\n\n  role: Owner\nschema: {", "bo"),
        ("schema:\n  owner: nested\n: [", None),
        ("owner: [ana]", None),
        ("", None),
    ],
)
def test_the_owner_of_a_contract_that_does_not_load(text, owner):
    assert stated_owner(text) == owner


def test_a_deleted_file_is_noted_unless_it_was_never_in_the_folder(api, duck, save_contract, tmp_path):
    duck.run("CREATE TABLE payments AS SELECT 1 AS id, 1.5 AS amount")
    files = [save_contract(PAYMENTS.replace("version: 1", f"version: {n}"), "payments", n) for n in (1, 2)]
    (tmp_path / "own.yaml").write_text(PAYMENTS.replace("id: payments", "id: own"))
    for contract in ("payments", tmp_path / "own.yaml"):
        dq.check("payments", contract, backend=duck.url, record=True)
    for file in reversed(files):
        file.unlink()
        assert [(row["state"], row["reason"]) for row in api.get("overview").json()] == [
            ("pass", None),
            ("stale", "The file of version 2 is gone from the contracts folder."),
        ]


@pytest.mark.parametrize("mistake", ["", "\nextends: gone"])
def test_an_errors_reason_is_masked_as_the_contract_now_says(api, save_contract, mistake):
    erring = replace(result(status="error"), observed_value="Could not convert 'ann@example.com' to INT\nLINE 1")
    stored("error", 0, results=[result("payments.c0"), erring])
    assert (
        api.get("overview")
        .json()[0]["reason"]
        .startswith("payments.id.notNull: Could not convert 'ann@example.com' to INT. ")
    )
    save_contract(PAYMENTS.replace("required: true", "classification: restricted") + mistake, "payments")
    assert "ann@" not in api.get("overview").text + api.get("results").text
