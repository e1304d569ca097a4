import json
import multiprocessing
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from dq.alerts import outbox
from dq.alerts.outbox import alert, retry_undelivered, undelivered
from dq.cli.main import main
from dq.core.check_options import CheckOptions
from dq.core.report import Skipped, TableRef
from dq.core.run import RunContext, now
from dq.service.check import check
from tests.alerts.reports import OWNER, report, run
from tests.support.receivers import Reply

TABLE = {"table": TableRef("duckdb", "payments")}


def verdicts(receiver):
    return [text.split(" — ")[0].partition("DQ ")[2] for text in receiver.texts]


@pytest.fixture
def later(monkeypatch):
    return lambda **span: monkeypatch.setattr(outbox, "now", lambda: now() + timedelta(**span))


@pytest.fixture
def store_down(monkeypatch, tmp_path):
    """Call it to put a file that is no database in the store's place, or with False to fix it."""
    broken = tmp_path / "broken.db"
    broken.write_text("not a database, " * 100)
    return lambda down=True: monkeypatch.setenv("DQ_RESULTS_DSN", f"sqlite:///{broken}" if down else "")


def test_passes_warnings_and_unrouted_failures_send_nothing(receiver, route, monkeypatch):
    alert(report(a="pass", b="warn"), run())
    route("")
    monkeypatch.setenv("DQ_ALERT_ROUTES", json.dumps({"someone-else": receiver.url}))
    alert(report(a="fail"), run())
    assert (receiver.requests, undelivered()) == ([], [])


def test_retries_and_mapped_siblings_do_not_send_again(receiver, monkeypatch):
    monkeypatch.setenv("DQ_ALERT_QUIET_HOURS", "0")
    alert(report(a="fail"), run(map_index=0))
    alert(report(a="fail"), run(map_index=0, try_number=2))
    alert(report(b="error"), run(map_index=1))
    alert(report(a="pass"), run(map_index=2))
    assert verdicts(receiver) == ["1 failure"]
    alert(report("orders", a="fail", b="fail"), run())
    alert(report(a="fail"), run("r2", map_index=0))
    assert verdicts(receiver) == ["1 failure", "2 failures", "1 failure"]


def test_the_same_failure_is_sent_again_only_after_the_quiet_period(receiver, later):
    for hours, sent in [(0, 1), (1, 1), (23, 1), (25, 2), (26, 2)]:
        later(hours=hours)
        alert(report(a="fail"), run(f"r{hours}"))
        assert len(receiver.requests) == sent


def test_a_new_failure_or_another_dag_is_sent_and_a_smaller_failure_is_not(receiver):
    alert(report(a="fail", b="pass"), run("r1"))
    alert(report(a="fail", b="fail"), run("r2"))
    alert(report(a="pass", b="fail"), run("r3"))
    alert(report(a="error", b="error"), run("r4"))
    alert(report(a="pass", b="fail"), run("r5"))
    alert(report(b="fail"), run("r1", dag_id="hourly"))
    assert [text.splitlines()[0].split(" — ")[-1] for text in receiver.texts] == [
        "daily/r1",
        "daily/r2",
        "daily/r4",
        "hourly/r1",
    ]


@pytest.mark.parametrize("context", [run, lambda run_id: RunContext()])
def test_a_recovery_is_sent_once_and_the_next_failure_is_sent(receiver, context):
    for number, status in enumerate(["fail", "fail", "warn", "pass", "fail"]):
        alert(report(a=status), context(f"r{number}"))
    assert verdicts(receiver) == ["1 failure", "recovered", "1 failure"]


def test_a_retry_that_passes_recovers(receiver):
    alert(report(a="error"), run())
    alert(report(a="pass"), run(try_number=2))
    assert verdicts(receiver) == ["1 failure", "recovered"]


def test_a_recovery_closes_the_incident_on_every_route_that_was_told(receiver, monkeypatch):
    routes = {OWNER: {"fail": "pagerduty://key1", "error": "opsgenie://key2"}}
    monkeypatch.setenv("DQ_ALERT_ROUTES", json.dumps(routes))
    alert(report(a="fail"), run("r1"))
    alert(report(a="error"), run("r2"))
    alert(report(owner="new-owner", a="pass"), run("r3"))
    key = receiver.requests[0].json["dedup_key"]
    closes = {request.path: request.json for request in receiver.requests[2:]}
    assert len(receiver.requests) == 4
    assert closes.keys() == {"/v2/enqueue", f"/v2/alerts/{key}/close?identifierType=alias"}
    assert closes["/v2/enqueue"] == {"routing_key": "key1", "dedup_key": key, "event_action": "resolve"}


def test_one_route_for_both_troubles_gets_one_recovery(receiver):
    for number, status in enumerate(["fail", "error", "pass"]):
        alert(report(a=status), run(f"r{number}"))
    assert verdicts(receiver) == ["1 failure", "1 failure", "recovered"]


@pytest.mark.parametrize(
    ("failed_fields", "passed", "context", "closes"),
    [
        ({}, report(fields={"select": ["*.b.*"]}, b="pass"), run("r2"), False),
        ({}, report(fields={"select": ["*.a.*"]}, a="pass"), run("r2"), True),
        ({}, report(fields={"skipped": [Skipped("payments.a.notNull", "no column")]}, b="pass"), run("r2"), False),
        ({}, report(b="pass"), run("r2"), True),
        ({}, report(a="pass"), run("r2", map_index=3), False),
        (TABLE, report(fields=TABLE, a="pass"), RunContext(), True),
        (TABLE, report(fields=TABLE | {"scope": "country = 'DE'"}, a="pass"), RunContext(), False),
        (TABLE, report(fields={"table": TableRef("duckdb", "payments_dev")}, a="pass"), RunContext(), False),
        (TABLE | {"published": False}, report(fields=TABLE, a="pass"), run("r2", "gate"), False),
    ],
)
def test_only_a_run_that_looked_at_the_failure_closes_it(receiver, failed_fields, passed, context, closes):
    alert(report(fields=failed_fields, a="fail", b="pass"), run())
    alert(passed, context)
    assert verdicts(receiver) == ["1 failure"] + ["recovered"] * closes


def test_a_failure_whose_task_is_gone_is_forgotten_after_a_week(receiver, later):
    alert(report(a="fail"), run("r1", "old_name"))
    later(days=8)
    alert(report(fields={"select": ["*.b.*"]}, b="pass"), run("r2", "new_name"))
    assert len(receiver.requests) == 1
    alert(report(a="pass"), run("r3", "new_name"))
    assert verdicts(receiver) == ["1 failure", "recovered"]


def test_an_undelivered_alert_is_recorded_without_its_route_and_sent_by_a_later_run(receiver, route, home, caplog):
    route(f"{receiver.url}/PLANTED")
    receiver.replies = [Reply(404)]
    alert(report(a="fail"), run())
    (waiting,) = undelivered()
    assert (waiting.contract_id, waiting.attempts) == ("payments", 1)
    assert "HTTP 404" in waiting.last_error
    assert "HTTP 404" in caplog.text
    with closing(sqlite3.connect(home / "dq/results.db")) as store:
        assert "PLANTED" not in "".join(store.iterdump()) + caplog.text
    route(f"{receiver.url}/fixed")
    alert(report("orders", a="pass"), run())
    alert(report("orders", a="pass"), run("r2"))
    assert receiver.paths == ["/PLANTED", "/fixed"]
    assert receiver.texts[0] == receiver.texts[1]
    assert undelivered() == []


def test_a_recovery_never_overtakes_its_failure(receiver):
    receiver.replies = [Reply(404)] * 2
    for number, status in enumerate(["fail", "pass"]):
        alert(report(a=status), run(f"r{number}"))
    retry_undelivered()
    assert verdicts(receiver) == ["1 failure"] * 3 + ["recovered"]


def test_later_attempts_grow_rarer_honour_429_and_end(receiver, later):
    receiver.replies = [Reply(429, headers={"Retry-After": 30})]
    receiver.usual = Reply(404)
    alert(report(a="fail"), run())
    retry_undelivered()
    for seconds, attempts in [(0, 1), (31, 2), (32, 2), (600, 3), (4 * 86_400, 3)]:
        later(seconds=seconds)
        alert(report("orders", a="pass"), run())
        assert len(receiver.requests) == attempts
    assert undelivered() == []


def test_alerts_go_out_once_while_the_store_is_down_and_recover_when_it_is_back(receiver, store_down):
    store_down()
    alert(report(a="fail"), run("r1"))
    alert(report(a="fail"), run("r1", try_number=2))
    store_down(False)
    alert(report(a="fail"), run("r2"))
    alert(report(a="pass"), run("r3"))
    assert verdicts(receiver) == ["1 failure", "recovered"]


def test_an_alert_undelivered_while_the_store_is_down_is_not_lost(receiver, store_down):
    store_down()
    receiver.replies = [Reply(404)]
    alert(report(a="fail"), run())
    store_down(False)
    alert(report("orders", a="pass"), run())
    assert verdicts(receiver) == ["1 failure"] * 2
    assert undelivered() == []


def test_an_alert_goes_out_with_neither_store_nor_disk(receiver, store_down, home):
    store_down()
    home.write_text("a file, where a folder is needed")
    alert(report(a="fail"), run())
    assert verdicts(receiver) == ["1 failure"]


def test_a_bad_option_costs_neither_the_task_nor_the_alert(receiver, monkeypatch, caplog):
    monkeypatch.setenv("DQ_ALERT_QUIET_HOURS", "a day")
    alert(report(a="fail"), run())
    assert verdicts(receiver) == ["1 failure"]
    assert "alert_quiet_hours" in caplog.text


def test_the_command_lists_and_retries_undelivered_alerts(receiver, capsys):
    def dq_alerts(action):
        with pytest.raises(SystemExit) as stop:
            main(["alerts", action])
        return stop.value.code, capsys.readouterr().out

    receiver.replies = [Reply(404)] * 2
    alert(report(a="fail"), run())
    code, listed = dq_alerts("list")
    assert code == 0
    assert "payments@v1" in listed
    assert "HTTP 404" in listed
    assert dq_alerts("retry")[0] == 1
    assert dq_alerts("retry") == (0, "No alert is waiting.\n")


def _alert_with_the_others(barrier, index):
    barrier.wait()
    alert(report(a="fail"), run(map_index=index))


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres), "down"])
def test_sixteen_processes_send_one_alert(receiver, request, monkeypatch, store_down, store):
    monkeypatch.setenv("DQ_ALERT_QUIET_HOURS", "0")
    if store == "postgres":
        monkeypatch.setenv("DQ_RESULTS_DSN", request.getfixturevalue("postgres").url)
    elif store == "down":
        store_down()
    forking = multiprocessing.get_context("fork")
    barrier = forking.Barrier(16)
    processes = [forking.Process(target=_alert_with_the_others, args=(barrier, index)) for index in range(16)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 16
    assert verdicts(receiver) == ["1 failure"]


@pytest.mark.slow
@pytest.mark.parametrize("store_is_up", [True, False])
def test_a_real_check_alerts_and_recovers(receiver, duck, save_contract, store_down, store_is_up):
    def checked(run_id, **options):
        return check(None, "t", CheckOptions(backend=duck.url, on_fail="warn", **options), run(run_id)).report.status

    store_down(not store_is_up)
    save_contract("id: t\nquality: [{rule: notNull, property: a}, {rule: rowCount}]")
    duck.run("CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x'), (NULL), (NULL)")
    assert (checked("r0", record=False), receiver.requests) == ("fail", [])
    assert (checked("r1"), checked("r2", select="*.rowCount")) == ("fail", "pass")
    (text,) = receiver.texts
    assert "t.a.notNull: observed 2 of 3 rows; expected not NULL" in text
    duck.run("DELETE FROM t WHERE a IS NULL")
    assert checked("r3") == "pass"
    assert verdicts(receiver) == ["1 failure", "recovered"]
