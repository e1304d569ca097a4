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


def of_slice(status, name, published=None):
    return report(a=status, fields={"slice": name, "published": status == "pass" if published is None else published})


def test_an_acknowledgement_ends_when_its_check_fails_on_another_day_after_a_good_one(receiver, monkeypatch):
    monkeypatch.setenv("DQ_ALERT_QUIET_HOURS", "0")
    alert(of_slice("fail", "day = 1"), run("r1"))
    acknowledge(1, by="ada")
    for day, status, sent in [(2, "fail", 1), (3, "pass", 1), (4, "fail", 2)]:
        alert(of_slice(status, f"day = {day}"), run(f"r{day}"))
        assert len(receiver.texts) == sent
    assert histories() == [["opened", "acknowledged", "spread"]]
    acknowledge(1, by="ada")
    alert(of_slice("fail", "day = 5"), run("r5"))
    assert len(receiver.texts) == 2


def test_the_passes_of_mapped_siblings_do_not_end_an_acknowledgement(receiver, monkeypatch):
    monkeypatch.setenv("DQ_ALERT_QUIET_HOURS", "0")
    for day in range(3):
        for index, status in enumerate(["pass", "fail", "pass"]):
            alert(of_slice(status, f"day = {day} AND region = {index}"), run(f"r{day}", map_index=index))
        if day == 0:
            acknowledge(1, by="ada")
    assert (len(receiver.texts), histories()) == (1, [["opened", "acknowledged"]])


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_refused_batch_is_alerted_at_once_after_held_rows(receiver, acknowledged):
    alert(of_slice("fail", None, published=True), run("r1"))
    if acknowledged:
        acknowledge(1, by="ada")
    for number, (published, sent) in enumerate([(True, 1), (False, 2), (False, 2)], start=2):
        alert(of_slice("fail", None, published), run(f"r{number}"))
        assert len(receiver.texts) == sent
