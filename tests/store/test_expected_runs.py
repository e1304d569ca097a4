from datetime import timedelta

import pytest

from dq.core.run import RunContext, clock_set_to
from dq.service.overview import contract_overviews
from dq.store import audit
from dq.store.expected_runs import forget
from dq.store.saving import save
from dq.store.summaries import overview
from tests.support.store import START, report, task

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def no_contract_files(monkeypatch, tmp_path):
    monkeypatch.setenv("DQ_CONTRACTS_DIR", str(tmp_path))


def day(number):
    return START + timedelta(days=number)


def scheduled(number, hours=0, then=1, **fields):
    """A run that started on that day and took that many hours, of a DAG whose next run is `then` days later."""
    next_run_at = day(number + then) if then else None
    run = task(number, on_schedule=True, started_at=day(number), next_run_at=next_run_at, **fields)
    save(report(day=number + hours / 24), run)
    return overview()[0].due_at


def state_on(number):
    with clock_set_to(day(number)):
        return contract_overviews()[0].state


def test_the_schedule_says_when_from_the_first_run(store):
    assert scheduled(0, hours=2, then=30) == day(30) + 3 * HOUR
    assert (state_on(29), state_on(31)) == ("pass", "overdue")


def test_the_usual_duration_is_allowed_for_but_not_one_stuck_run():
    allowed = [scheduled(number, hours) - day(number + 1) for number, hours in enumerate([3, 3, 0, 18, 0])]
    assert allowed == [4 * HOUR, 4 * HOUR, 4 * HOUR, 19 * HOUR, 4 * HOUR]


@pytest.mark.parametrize(("setting", "minutes"), [("5", 5), ("soon", 60)])
def test_the_grace_is_a_setting_and_a_bad_one_costs_no_run(monkeypatch, setting, minutes):
    monkeypatch.setenv("DQ_OVERDUE_GRACE_MINUTES", setting)
    assert scheduled(0) == day(1) + timedelta(minutes=minutes)


@pytest.mark.parametrize("other", [RunContext(), task(4, dag_id="consumer"), task(0, run_id="b", backfill=True)])
@pytest.mark.parametrize("has_schedule", [True, False])
def test_only_the_dag_that_stopped_can_end_its_lateness(other, has_schedule):
    run = scheduled if has_schedule else lambda number: save(report(day=number), task(number))
    for number in range(-5, 1):
        run(number)
    save(report(day=4), other)
    assert state_on(4.1) == "overdue"
    run(5)
    assert state_on(5.1) == "pass"


def test_a_manual_run_makes_up_for_a_missed_one_but_starts_no_watch():
    assert scheduled(0, run_id="manual__1") is None
    scheduled(1)
    assert scheduled(4, run_id="manual__2") == day(5) + HOUR


def test_a_run_recorded_late_does_not_move_the_time_back():
    assert scheduled(5) == scheduled(1) == day(6) + HOUR


def test_a_schedule_that_has_ended_is_never_overdue():
    scheduled(0)
    assert scheduled(1, then=None) is None


def test_a_run_with_no_pace_of_its_own_keeps_the_dags():
    for number in range(5):
        save(report(day=number), task(number))
    save(report("error", day=5, table=None), task(5))
    assert overview()[0].due_at == day(6.5)


def test_a_dag_that_is_gone_can_be_forgotten(store):
    scheduled(0, dag_id="old_name")
    scheduled(3)
    assert (state_on(3), forget("old_name", "orders", actor="ann")) == ("overdue", [])
    assert (forget("old_name", None, actor="ann"), state_on(3)) == (["payments"], "pass")
    assert [entry.subject for entry in audit.audit_trail().items] == ["payments in the DAG old_name"]
