import json
import threading
from datetime import timedelta

import pytest

from dq.cli.main import main
from dq.core.run import clock_set_to
from dq.service.record import record
from dq.service.watch import watch
from dq.store import spool
from dq.store.incidents import find_incidents
from tests.support.receivers import Reply
from tests.support.store import START, report, task


def day(number):
    return START + timedelta(days=number)


def daily(number, **fields):
    return task(number, on_schedule=True, started_at=day(number), next_run_at=day(number + 1), **fields)


def runs_on(number, status="pass", **fields):
    with clock_set_to(day(number)):
        record(report(status, day=number, owner="ann"), daily(number, **fields))


def watch_on(number):
    with clock_set_to(day(number)):
        return [late.contract_id for late in watch()]


def history():
    return [(each.kind, [event.action for event in each.events]) for each in find_incidents().items]


def test_a_stopped_dag_alerts_once_and_again_when_it_runs(receiver, store, monkeypatch):
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example.com")
    runs_on(0)
    assert [watch_on(1.01), watch_on(1.1), watch_on(3)] == [[], ["payments"], ["payments"]]
    runs_on(4)
    assert watch_on(4.1) == watch_on(4.2) == []
    overdue, recovered = (text.splitlines() for text in receiver.texts)
    assert overdue == [
        ":red_circle: DQ overdue — payments@v1 — daily",
        "By its schedule, a run of the DAG daily was due by 2026-01-06 07:00 UTC.",
        "It last checked the contract at 2026-01-05 06:00 UTC.",
        "If the DAG is gone for good: dq alerts forget daily",
        "https://airflow.example.com/dq/app/contracts/payments",
        "https://airflow.example.com/dags/daily",
    ]
    assert recovered[:2] == [":large_green_circle: DQ recovered — payments@v1 — daily", "The DAG daily has run again."]
    assert history() == [("overdue", ["opened", "recovered"])]


def test_with_no_route_it_is_an_incident_and_is_sent_once_there_is_one(receiver, route, monkeypatch):
    route("")
    runs_on(0)
    watch_on(2)
    assert (history(), receiver.paths) == ([("overdue", ["opened"])], [])
    monkeypatch.setenv("DQ_ALERT_ROUTES", json.dumps({"ann": {"overdue": f"{receiver.url}/late"}}))
    watch_on(2.1)
    assert receiver.paths == ["/late"]


def test_its_recovery_does_not_close_the_failure_of_the_run_that_came(receiver, route):
    route("pagerduty://key1")
    runs_on(0)
    watch_on(2)
    runs_on(3, "fail")
    watch_on(3.1)
    late, failed, resolved = (request.json for request in receiver.requests)
    assert (resolved["event_action"], late["payload"]["severity"]) == ("resolve", "error")
    assert late["dedup_key"] == resolved["dedup_key"] != failed["dedup_key"]


def test_it_lasts_until_every_late_dag_has_run(receiver):
    runs_on(0, dag_id="first")
    runs_on(0.1, dag_id="second")
    watch_on(2)
    runs_on(3, dag_id="first")
    assert watch_on(3.1) == ["payments"]
    assert [text.splitlines()[0].rpartition("DQ ")[2] for text in receiver.texts] == [
        "overdue — payments@v1 — first",
        "overdue — payments@v1 — second",
    ]


def test_a_run_that_waits_for_the_store_is_not_late(receiver):
    runs_on(0)
    spool.keep(report(day=1), daily(1))
    assert (watch_on(1.5), receiver.requests) == ([], [])


def test_watchdogs_at_once_send_one_alert(receiver, store):
    runs_on(0)
    threads = [threading.Thread(target=watch) for _ in range(6)]
    with clock_set_to(day(2)):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (len(receiver.requests), len(history())) == (1, 1)


def test_the_commands_watch_send_what_waits_and_forget(receiver, capsys):
    def dq_alerts(*arguments):
        with pytest.raises(SystemExit) as stop, clock_set_to(day(2)):
            main(["alerts", *arguments])
        return stop.value.code, "".join(capsys.readouterr())

    runs_on(0)
    receiver.replies = [Reply(404)]
    code, said = dq_alerts("watch")
    assert (code, said.startswith("payments is overdue. By its schedule"), "HTTP 404" in said) == (1, True, True)
    receiver.requests.clear()
    with clock_set_to(day(2.1)):
        watch()
    assert len(receiver.requests) == 1
    assert "No DAG 'dayly' is expected" in dq_alerts("forget", "dayly")[1]
    assert dq_alerts("forget", "daily") == (0, "daily is no longer expected to check payments.\n")
    assert dq_alerts("watch") == (0, "No contract is overdue.\nNo alert is waiting.\n")
    assert "No more runs of the DAG daily are expected." in receiver.texts[-1]
