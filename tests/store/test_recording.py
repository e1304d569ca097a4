import json
from dataclasses import replace
from datetime import timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq.core.report import STATUSES, Skipped
from dq.core.run import RunContext
from dq.service.record import record
from dq.store import paging, registry, tables
from dq.store.database import writing
from dq.store.results import check_history, find_results
from dq.store.runs import find_run, grid, trends
from dq.store.saving import save
from tests.support.store import START, report, result, task

pytestmark = pytest.mark.usefixtures("store")


def test_a_report_comes_back_whole():
    sample = [{"z": None, "a": "o'neil %s :x", "n": 2**70, "nul": "a\0b", "half": "\ud800", "nested": {"k": [1.5]}}]
    bad = result("payments.größe.notNull", "fail", sample=sample, rule="notNull", columns=["z"], sql="SELECT 1")
    given = report(
        results=[bad, result("payments.b", "error"), result("payments.a", failed_groups=[{"g": 1}], duration_ms=3)],
        skipped=[Skipped("payments.soda", "is for another engine")],
        owner="ana@example.com",
        contract_checksum="abc",
        backend="duckdb",
        scope="day = 1",
        select=["*"],
        notes=["a note"],
        published=False,
        duration_ms=12,
        executed_at=START.astimezone(timezone(timedelta(hours=9))),
    )

    stored = record(given, task(map_index=3))

    found = find_run(stored.id)
    assert found.report == stored == replace(given, id=stored.id)
    summary = found.summary
    assert (summary.status, summary.total, summary.passed, summary.failed, summary.errored) == ("error", 3, 1, 1, 1)
    assert (summary.dag_id, summary.map_index, summary.rows_failed, summary.partial) == ("daily", 3, 1, True)
    assert json.loads(find_results(status="fail").items[0].sample_json) == sample
    assert find_run("no\0such") is None


def test_text_that_a_database_refuses_is_escaped():
    record(report(results=[replace(result(status="error"), observed_value="bad \0 \udc80")]), task())
    assert find_results().items[0].observed_value == r"bad \x00 \udc80"


def test_a_retry_replaces_its_own_attempt_under_the_same_id():
    first = record(report("error", "error", "error"), task())
    second = record(report("pass", "pass", day=0.1), task(try_number=2))

    assert first.id == second.id
    assert [(item.status, item.attempt) for item in find_results().items] == [("pass", 2)] * 2
    assert len(trends()) == 1


def test_an_earlier_attempt_that_arrives_late_changes_nothing():
    record(report("pass", day=0.1), task(try_number=2))
    record(report("error"), task())
    assert [run.status for run in trends()] == ["pass"]


def test_runs_that_differ_in_any_part_of_the_key_stay_apart():
    runs = [{}, {"dag_id": "b"}, {"run_id": "b"}, {"task_id": "b"}, {"map_index": 0}, {"call_index": 1}]
    reports = [{"contract_id": "b"}, {"contract_version": 2}, {"dataset": "b"}]
    ids = [record(report(), task(**fields)).id for fields in runs]
    ids += [record(report(**fields), task()).id for fields in reports]
    ids += [record(report(), RunContext()).id for _ in range(2)]
    assert sorted(run.report_id for run in trends()) == sorted(set(ids))
    assert len(set(ids)) == 11


@pytest.mark.slow
@pytest.mark.parametrize("deep", [0, paging.DEEP], ids=["skipping days", "walking runs"])
def test_any_page_of_results_agrees_with_a_plain_list(monkeypatch, deep):
    monkeypatch.setattr(paging, "DEEP", deep)
    everything = []
    for day in range(12):
        statuses = [STATUSES[(day * index) % 4] for index in range(day % 5 + 1)]
        stored = report(*statuses, day=day / 3, contract_id="ab"[day % 2], contract_version=1 + day % 3)
        save(stored, task(day, dag_id="xyz"[day % 3]))
        everything += [(stored, "xyz"[day % 3], item) for item in stored.results]
    moments = st.none() | st.integers(0, 12).map(lambda day: START + timedelta(days=day / 3))

    @settings(max_examples=80)
    @given(
        st.sampled_from([None, "a", "b"]),
        st.sampled_from([None, 1]),
        st.sampled_from([None, None, "x"]),
        st.sampled_from([None, None, "pass", "fail", "bogus"]),
        moments,
        moments,
        st.integers(0, 9),
        st.integers(0, 12) | st.integers(0, 35),
    )
    def agrees(contract_id, version, dag_id, status, since, until, limit, offset):
        expected = [
            (stored.id, item.check_name)
            for stored, dag, item in reversed(everything)
            if contract_id in (None, stored.contract_id)
            and version in (None, stored.contract_version)
            and dag_id in (None, dag)
            and status in (None, item.status)
            and (since is None or stored.executed_at >= since)
            and (until is None or stored.executed_at < until)
        ]
        filters = {"contract_id": contract_id, "version": version, "dag_id": dag_id, "status": status}
        page = find_results(**filters, since=since, until=until, limit=limit, offset=offset)
        assert [(item.report_id, item.check_name) for item in page.items] == expected[offset : offset + limit]
        assert page.total == len(expected)

    agrees()


def test_trends_history_and_grid_show_the_latest_runs_oldest_first():
    for day, statuses in enumerate([("fail",), ("pass", "pass"), ("pass", "error", "warn"), ("pass", "pass")]):
        save(report(*statuses, day=day, contract_version=1 + day // 3), task(day))
    save(report(contract_id="other", day=9), task(9))

    assert [(run.run_id, run.errored) for run in trends("payments", limit=2)] == [("run2", 1), ("run3", 0)]
    assert len(trends("payments", version=1)) == 3
    assert [point.status for point in check_history("payments", "payments.c1", limit=2)] == ["error", "pass"]
    shown = grid("payments", limit=3, max_checks=2)
    assert [(row.check_name, row.statuses) for row in shown.checks] == [
        ("payments.c1", ["pass", "error", "pass"]),
        ("payments.c2", [None, "warn", None]),
    ]
    assert (len(shown.runs), shown.total_checks) == (3, 3)
    assert grid("nope").checks == []


def test_only_failures_with_a_delivered_alert_are_alerted():
    first, second = report("pass", "fail"), report("fail", day=1)
    save(first, task(0))
    save(second, task(1))
    alert = {"contract_id": "payments", "kind": "failure", "message": "", "attempts": 1, "created_at": START}
    with writing() as connection:
        for stored, state, at in ((first, "delivered", START), (second, "undelivered", None)):
            about = {"key": stored.id, "report_id": stored.id, "state": state, "delivered_at": at}
            connection.execute(tables.alerts.insert(), alert | about)
    assert [item.alerted for item in find_results().items] == [False, True, False]


def test_the_registry_knows_what_was_saved_and_what_ran():
    for version in (10, 2):
        about = {"yaml": "id: payments", "checksum": "a", "is_breaking": version == 10, "diff_summary": None}
        registry.register("payments", version, **about, saved_by="ana")
    for day, checksum in enumerate("baa"):
        save(report(day=day, contract_version=2, contract_checksum=checksum), task(day))

    saved = registry.saved_versions("payments")
    assert [(item.version, item.is_breaking, item.saved_by) for item in saved] == [(2, False, "ana"), (10, True, "ana")]
    assert {version: list(texts) for version, texts in registry.texts_run("payments").items()} == {2: ["b", "a"]}
