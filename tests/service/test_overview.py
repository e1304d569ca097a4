from datetime import timedelta

import pytest

from dq.core.report import TableRef
from dq.core.run import RunContext
from dq.service.record import record
from dq.store.saving import save
from dq.store.summaries import SlaStatus, overview
from tests.support.store import START, report, result, task


def statuses():
    return [(summary.status, summary.partial) for summary in overview()]


def test_each_contract_shows_its_latest_run(store):
    for day in range(25):
        save(report("fail", day=day), task(day))
    results = [result(), result("payments.sla.latency", "warn")]
    save(report(day=25, results=results, owner="ana", contract_version=2), task(25))
    save(report(contract_id="customers"), RunContext())

    customers, payments = overview()

    assert (customers.status, customers.due_at) == ("pass", None)
    assert (payments.status, payments.contract_version, payments.owner, payments.pass_rate) == ("warn", 2, "ana", 0.5)
    assert payments.problems == ["payments.sla.latency"]
    assert payments.sla == [SlaStatus("payments.sla.latency", "warn")]
    assert [point.status for point in payments.history] == ["fail"] * 13 + ["warn"]
    assert payments.last_executed_at == START + timedelta(days=25)
    assert payments.due_at == START + timedelta(days=26.5)


@pytest.mark.parametrize(
    "narrower",
    [{"select": ["*.sla.*"]}, {"scope": "country = 'DE'"}, {"table": TableRef("duckdb", "scratch")}, {"table": None}],
)
def test_a_narrower_run_does_not_paint_over_a_failure(narrower):
    save(report("fail"), task(0))
    save(report("pass", day=1, **narrower), task(1))
    assert statuses() == [("fail", False)]

    save(report("pass", day=2), task(2))
    assert statuses() == [("pass", False)]


def test_a_narrower_failure_shows_until_it_is_covered():
    save(report("pass"), task(0))
    save(report("fail", day=1, select=["a"], scope="country = 'DE'"), task(1))
    save(report("pass", day=2, scope="country = 'US'"), task(2))
    assert statuses() == [("fail", False)]

    save(report("pass", day=3, scope="country = 'DE'"), task(3))
    assert statuses() == [("pass", False)]


def test_selected_checks_alone_are_partial_and_never_outlast_a_failure():
    save(report("pass", select=["a"]), task(0))
    assert statuses() == [("pass", True)]

    save(report("fail", day=1), task(1))
    save(report("pass", day=30, select=["a"]), task(30))
    assert statuses() == [("fail", False)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"scope": "day = '2026-01-05'"}, {"scope": "day  = '2026-01-06'"}),
        ({"scope": "at >= '2026-01-05T00:00:00+00:00'"}, {"scope": "at >= '2026-01-05T01:00:00+00:00'"}),
        ({"scope": "id > 100 and id <= 200"}, {"scope": "id > 200 and id <= 1300"}),
        ({"table": TableRef("duckdb", "payments_20260105")}, {"table": TableRef("duckdb", "payments_20260106")}),
        ({"table": TableRef("duckdb", "_tmp_" + "a" * 32)}, {"table": TableRef("duckdb", "_tmp_" + "b" * 32)}),
    ],
)
def test_the_next_partition_follows_the_last(first, second):
    save(report("fail", **first), task(0))
    save(report("pass", day=1, **second), task(1))
    assert statuses() == [("pass", False)]


def test_a_mapped_sibling_does_not_speak_for_another_but_a_retry_does():
    record(report("fail"), task(map_index=0))
    save(report("pass", day=0.1), task(map_index=1))
    assert statuses() == [("fail", False)]

    record(report("pass", day=0.2), task(map_index=0, try_number=2))
    assert statuses() == [("pass", False)]


def test_a_run_that_could_not_reach_its_table_shows_until_the_next():
    save(report("pass"), task(0))
    save(report("error", day=1, table=None, row_count=None), task(1))
    assert statuses() == [("error", False)]

    save(report("pass", day=2), task(2))
    assert statuses() == [("pass", False)]


def test_a_table_that_is_no_longer_checked_lapses():
    save(report("fail", table=TableRef("duckdb", "scratch")), RunContext())
    save(report("pass", day=8), task(8))
    assert statuses() == [("pass", False)]


def test_a_monthly_failure_outlasts_passes_elsewhere_until_its_next_run_is_long_overdue():
    for day in range(0, 150, 30):
        save(report("fail", day=day), task(day))
    save(report("pass", day=140, table=None), RunContext())
    assert statuses() == [("fail", False)]

    save(report("pass", day=180, table=None), RunContext())
    assert statuses() == [("pass", False)]


def test_a_run_recorded_late_does_not_replace_a_newer_one():
    save(report("fail", day=1), task(1))
    save(report("pass"), task(0))
    assert statuses() == [("fail", False)]


def test_a_backfill_of_an_old_partition_does_not_paint_over_the_newest():
    save(report("fail", day=9, scope="day = '2026-01-14'"), task(9))
    save(report("pass", day=9.1, scope="day = '2026-01-06'"), task(1))
    assert statuses() == [("fail", False)]


def test_a_weekday_schedule_is_not_overdue_at_the_weekend():
    for day in (day for day in range(19) if day % 7 < 5):
        save(report(day=day), task(day))
    assert overview()[0].due_at > START + timedelta(days=21)


def test_runs_started_by_hand_set_no_pace():
    for day in range(9):
        save(report(day=day), task(day, run_id=f"manual__{day}"))
    assert overview()[0].due_at is None
