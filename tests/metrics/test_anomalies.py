import random
from dataclasses import replace

import pytest

from benchmarks.anomalies import KINDS, measure
from dq.core.report import TableRef
from dq.core.run import RunContext
from dq.metrics.baselines import EarlierRun, find_anomalies, still_learning, usual_row_count
from dq.service.record import record
from dq.store.history import earlier_runs
from dq.store.runs import find_run, trends
from dq.store.saving import save
from dq.store.summaries import overview
from tests.support.store import report, result, task


def days(count_of, length=28, step=1, rates=None):
    return [EarlierRun(ago, count_of(ago), rates or {}) for ago in range(length * step, 0, -step)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", list(KINDS)[:4])
def test_a_halved_row_count_is_caught_with_few_false_alarms(kind):
    caught, false_alarms = measure(KINDS[kind], series=30, seed=1)
    assert caught >= 0.95
    assert false_alarms < 0.01


def test_nothing_is_said_until_there_is_enough_history():
    short = days(lambda ago: 1000, length=20)
    assert still_learning(short) == "still learning: 20 of 21 earlier days"
    assert find_anomalies(report(row_count=1), short) == []
    other_weekdays = [run for run in days(lambda ago: 1000) if run.days_ago % 7]
    assert still_learning(other_weekdays) == "still learning: 0 of 3 earlier runs on this weekday"


@pytest.mark.parametrize("step", [1, 7, 14, 30])
def test_daily_weekly_and_monthly_runs_are_judged(step):
    history = days(lambda ago: 1000, step=step)
    assert [len(find_anomalies(report(row_count=rows), history)) for rows in (0, 500, 950, 1050, 2000)] == [
        1,
        1,
        0,
        0,
        1,
    ]


def test_a_lasting_change_becomes_the_norm():
    assert not usual_row_count(days(lambda ago: 500 if ago <= 3 else 1000, 56)).admits(500)
    assert usual_row_count(days(lambda ago: 500 if ago <= 5 else 1000, 56)).admits(500)


def test_empty_weekends_and_tiny_tables_raise_no_alarm():
    assert usual_row_count(days(lambda ago: 0 if ago % 7 < 2 else 1000)).admits(0)
    assert usual_row_count(days(lambda ago: 4)).admits(5)
    assert not usual_row_count(days(lambda ago: 4)).admits(0)


def test_any_history_gives_a_range_around_its_value():
    dice = random.Random(0)
    for _ in range(200):
        agos = dice.sample(range(1, dice.choice([57, 300, 5000])), dice.randint(21, 56))
        history = [EarlierRun(ago, dice.choice([0, 1, 10 ** dice.randint(0, 18)])) for ago in agos]
        if not still_learning(history):
            usual = usual_row_count(history)
            assert 0 <= usual.low <= usual.value <= usual.high < float("inf")


@pytest.mark.parametrize(
    ("usual", "failed", "flagged"),
    [(0, 2, False), (0, 50, True), (0.01, 140, False), (0.01, 400, True), (0.01, 1, False)],
)
def test_a_rise_in_a_failure_rate_is_flagged(usual, failed, flagged):
    today = report(results=[result("c", "warn", failed, scanned=10_000)])
    found = find_anomalies(today, days(lambda ago: 100, rates={"c": usual}))
    assert [anomaly.metric for anomaly in found] == ["failure_rate:c"] * flagged


def test_a_recorded_run_is_flagged_against_its_weekday_and_keeps_its_status(store):
    for day in range(26):
        save(report(day=day, row_count=400 if day % 7 >= 5 else 1000), task(day))

    assert record(report(day=26, row_count=400), task(26)).anomalies == []
    monday = record(report(day=28, row_count=400), task(28))

    assert [anomaly.message for anomaly in monday.anomalies] == ["400 rows, where 900 to 1,100 are usual"]
    assert monday.status == "pass"
    assert find_run(monday.id).report.anomalies == trends()[-1].anomalies == monday.anomalies
    assert find_run(monday.id).learning is None
    assert find_run(record(report(day=3.01), task(3.01)).id).learning == "still learning: 3 of 21 earlier days"
    assert (trends()[-1].anomalous, overview()[0].anomalous, overview()[0].anomaly_count) == (True, True, 1)


def test_history_leaves_out_the_run_itself_later_runs_and_other_series(store):
    for day in range(4):
        save(
            replace(report(day=day, row_count=day, scope=f"day = '2026-01-0{day + 5}'"), contract_version=day),
            task(day),
        )
    scope = "day = '2026-01-01'"
    others = [{"select": ["a"]}, {"scope": None}, {"table": TableRef("duckdb", "x")}, {"row_count": None}]
    for fields in others:
        save(report(day=1, **{"row_count": 999, "scope": scope} | fields), task(1))
    save(report(day=1, row_count=999, scope=scope), task(1, map_index=1))
    save(report(day=1, row_count=999, scope=scope), RunContext())

    assert earlier_runs(report(day=9, scope=scope), task(2)) == [EarlierRun(2, 0), EarlierRun(1, 1)]


def test_hourly_runs_are_compared_with_their_hour(store):
    for hour in range(0, 72, 3):
        save(report(day=hour / 24, row_count=hour), task(hour / 24))
    assert earlier_runs(report(), task(81.2 / 24)) == [EarlierRun(3, 9), EarlierRun(2, 33), EarlierRun(1, 57)]


def test_growth_is_not_projected_across_a_long_pause():
    history = [EarlierRun(300 + ago, 2 ** (30 - ago)) for ago in range(28)]
    assert still_learning(history) == "still learning: the last run was 300 days earlier"
