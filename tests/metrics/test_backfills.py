import random
from datetime import timedelta

import pytest

from dq.service.record import record
from dq.store.runs import Listing, find_run, trends
from dq.store.summaries import overview
from tests.support.store import START, report, task

DAYS = range(30)


def backfill(days, odd):
    for step, day in enumerate(days):
        rows = (400 if day % 7 >= 5 else 1000) + day * 37 % 23
        record(report(day=100 + step / 1000, row_count=rows // 3 if day == odd else rows), task(day))


@pytest.mark.slow
@pytest.mark.parametrize(("days", "odd"), [(DAYS, 0), (DAYS[::-1], 27), (random.Random(1).sample(DAYS, 30), 12)])
def test_the_odd_day_is_flagged_in_whatever_order_the_days_run(days, odd):
    backfill(days, odd)
    runs = trends("payments", listing=Listing(by="data_time"))
    assert [run.data_time for run in runs] == [START + timedelta(days=day) for day in DAYS]
    assert [day for day in DAYS if runs[day].anomalous] == [odd]
    assert {find_run(run.report_id).learning for run in runs} == {None}
    assert overview()[0].anomaly_count == 1


@pytest.mark.slow
def test_runs_on_their_own_day_are_never_judged_by_later_ones(store):
    first = record(report(row_count=1), task(0))
    backfill(range(1, 25), odd=3)
    assert find_run(first.id).learning == "still learning: 0 of 21 earlier days"
    assert [run.run_id for run in trends() if run.anomalous] == ["run3"]
