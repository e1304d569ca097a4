from datetime import timedelta

import pytest

from dq.alerts.outbox import alert
from dq.core.errors import UsageError
from dq.core.run import clock_set_to, now
from dq.service.incidents.acknowledging import acknowledge
from dq.store.incidents import find_incidents
from dq.store.retention import prune
from tests.alerts.reports import report, run

pytestmark = pytest.mark.slow


def histories():
    return [[event.action for event in incident.events] for incident in find_incidents().items]


def test_incidents_open_spread_and_recover_without_any_route(store):
    statuses = [("warn", "pass"), ("fail", "pass"), ("fail", "pass"), ("fail", "error"), ("pass", "pass")]
    for number, (a, b) in enumerate([*statuses, ("pass", "fail")]):
        alert(report(a=a, b=b), run(f"r{number}"))
    assert histories() == [["opened"], ["opened", "spread", "recovered"]]
    opened, _, recovered = find_incidents(is_open=False).items[0].events
    assert (opened.reason, recovered.actor.split(" / ")[:2]) == ("Did not pass: payments.a.notNull", ["daily", "r4"])

    with clock_set_to(now() + timedelta(days=31)):
        prune(30)
    assert histories() == [["opened"]]


def test_an_acknowledged_incident_is_alerted_again_only_when_it_spreads(receiver, monkeypatch):
    monkeypatch.setenv("DQ_ALERT_QUIET_HOURS", "0")
    alert(report(a="fail"), run("r1"))
    assert acknowledge(1, by="ada", reason="looking").acknowledged_by == "ada"
    alert(report(a="fail"), run("r2"))
    assert len(receiver.texts) == 1
    alert(report(a="fail", b="fail"), run("r3"))
    assert (len(receiver.texts), find_incidents().items[0].acknowledged_by) == (2, None)
    alert(report(a="pass", b="pass"), run("r4"))
    with pytest.raises(UsageError, match="recovered at"):
        acknowledge(1, by="ada")


def test_what_happened_while_the_store_was_down_joins_the_history(monkeypatch, tmp_path):
    (tmp_path / "broken.db").write_text("not a database, " * 100)
    with monkeypatch.context() as outage:
        outage.setenv("DQ_RESULTS_DSN", f"sqlite:///{tmp_path}/broken.db")
        for number, status in enumerate(["fail", "pass", "fail"]):
            alert(report(a=status), run(f"r{number}"))
    alert(report(a="pass"), run("r3"))
    assert histories() == [["opened", "recovered"]] * 2
