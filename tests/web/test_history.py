from dataclasses import replace
from datetime import timedelta

import pytest

from dq.contracts.contract import Contract
from dq.core.report import Skipped, TableRef
from dq.core.run import RunContext, now
from dq.store.saving import save
from tests.support.store import START, report, result, task
from tests.web.support import PAYMENTS, bearer

TODAY = (now() - START) / timedelta(days=1)


def stored(report, run=None):
    save(report, run or RunContext())
    return report


def standing(api):
    return {row["contract_id"]: (row["state"], row["reason"]) for row in api.get("overview?all=true").json()}


def test_results_are_a_bare_list_until_they_are_filtered_or_paged(api):
    stored(report("pass", "fail"), task(0))
    stored(report("error", day=1, contract_version=2), task(1))
    assert [row["status"] for row in api.get("results").json()] == ["error", "fail", "pass"]
    assert len(api.get("results?contract=payments@v1").json()) == 2

    def page(**query):
        found = api.get("results", params=query).json()
        return [row["status"] for row in found["items"]], found["total"]

    assert page(limit=1, offset=1) == (["fail"], 3)
    assert page(status="fail", dag_id="daily") == (["fail"], 1)
    assert page(since="2026-01-06T07:00:00+01:00") == (["error"], 1)
    assert page(until="2026-01-06T06:00:00") == (["fail", "pass"], 2)
    assert page(since="2026-01-07") == ([], 0)


def test_trends_the_grid_and_a_checks_history(api):
    stored(report("pass", "fail"), task(0))
    stored(report("error", day=1), task(1))
    assert [(run["failed"], run["errored"]) for run in api.get("trends?contract=payments").json()] == [(1, 0), (0, 1)]
    grid = api.get("grid?contract=payments").json()
    assert [row["statuses"] for row in grid["checks"]] == [["pass", "error"], ["fail", None]]
    history = api.get("checks/history?contract=payments&check=payments.c0").json()
    assert [point["report_id"] for point in history] == [run["report_id"] for run in grid["runs"]]


def test_a_run_in_full_puts_failures_first_and_links_to_its_task(api, visitor, monkeypatch):
    bad = result("payments.amount.valueRange", "fail", sample=[{"amount": -1}], columns=["amount"], sql="SELECT 1")
    good = TableRef(backend="dwh", catalog=None, schema="public", name="payments__good")
    skipped = [Skipped("soda", "another engine")]
    run = report(results=[result(), bad], skipped=skipped, protection="after_write", good_table=good)
    stored(run, task(run_id="manual__1+2/3", map_index=4))
    detail = api.get(f"runs/{run.id}").json()
    assert {name: detail["results"][0][name] for name in ("sample", "columns", "sql")} == {
        "sample": [{"amount": -1}],
        "columns": ["amount"],
        "sql": "SELECT 1",
    }
    assert (detail["status"], detail["skipped"][0]["reason"], detail["task_url"]) == ("fail", "another engine", None)
    assert (detail["protection"], detail["good_table"]["name"]) == ("after_write", "payments__good")

    path = "/dags/daily/runs/manual__1%2B2%2F3/tasks/check/mapped/4"
    assert visitor.get(f"/dq/api/runs/{run.id}", headers=bearer("vera")).json()["task_url"] == path
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example/a/")
    assert api.get(f"runs/{run.id}").json()["task_url"] == f"https://airflow.example/a{path}"
    assert api.get("runs/gone").status_code == 404


def test_a_broken_contract_stops_neither_the_others_nor_the_overview(api, save_contract):
    save_contract(PAYMENTS, "payments")
    save_contract("id: [", "syntax")
    save_contract("", "binary").write_bytes(b"\xff\xfe")
    save_contract("", "dangling").with_name("dangling.v2.yaml").symlink_to("nowhere")
    stored(report(day=TODAY, contract_id="by_path"))
    found = standing(api)
    assert {id: state for id, (state, _) in found.items()} == {
        "binary": "broken",
        "by_path": "pass",
        "dangling": "broken",
        "payments": "never_run",
        "syntax": "broken",
    }
    assert "syntax.v1.yaml" in found["syntax"][1]
    assert api.get("overview?all=true").json()[3]["owner"] == "pay@example.com"
    assert [row["contract_id"] for row in api.get("overview").json()] == ["by_path"]
    assert "syntax@v1" in api.get("contracts").json()
    assert [api.get("contract", params={"ref": ref}).status_code for ref in ("payments", "syntax")] == [200, 400]


def test_a_pass_is_green_only_while_it_speaks_for_the_newest_file(api, save_contract):
    path = save_contract(PAYMENTS, "payments")
    passed = stored(report(day=TODAY, contract_checksum=Contract.load("payments").checksum))
    assert standing(api)["payments"] == ("pass", None)
    path.write_text(PAYMENTS.replace("Than: 0", "Than: 1"))
    assert standing(api)["payments"] == ("stale", "Its file has changed since it ran.")
    path.write_text("id: [")
    assert standing(api)["payments"][0] == "broken"
    save_contract(PAYMENTS.replace("version: 1", "version: 2"), "payments", 2)
    assert standing(api)["payments"] == ("stale", "Version 2 has not run yet.")
    stored(replace(passed, id="later", results=[result(status="fail")], executed_at=now()))
    assert standing(api)["payments"] == ("fail", "Version 2 has not run yet.")


@pytest.mark.parametrize(("days_ago", "state"), [(0, "pass"), (4, "overdue")])
def test_a_daily_contract_that_stopped_running_is_overdue(api, days_ago, state):
    for day in range(-8, 1):
        stored(report(day=TODAY - days_ago + day), task(TODAY - days_ago + day))
    assert standing(api)["payments"][0] == state


def test_the_overview_follows_a_retry_that_keeps_the_reports_id(api):
    passed = stored(report(day=TODAY))
    assert standing(api)["payments"] == ("pass", None)
    stored(replace(passed, results=[result(status="fail")], executed_at=now()))
    (contract,) = api.get("overview").json()
    assert (contract["report_id"], contract["state"]) == (passed.id, "fail")
    assert [point["status"] for point in contract["history"]] == ["fail"]


def test_an_old_or_partial_pass_is_stale(api):
    stored(report(day=TODAY - 8, contract_id="old"))
    stored(report(day=TODAY, contract_id="some", select=["*.c0"]))
    assert standing(api) == {
        "old": ("stale", "Its verdict is 8 days old."),
        "some": ("stale", "Only some of its checks were selected."),
    }
