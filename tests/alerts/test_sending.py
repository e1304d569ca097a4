import logging
import socket

import pytest

from dq.alerts import http
from dq.alerts.errors import Undelivered
from dq.alerts.sending import send
from tests.alerts.reports import message, report
from tests.support.receivers import Reply


def fault():
    with pytest.raises(Undelivered) as raised:
        send(message(report(a="fail")))
    return raised.value


def test_a_429_is_waited_out(receiver):
    receiver.replies = [Reply(429, headers={"Retry-After": 1})]
    send(message(report(a="fail")))
    first, second = receiver.requests
    assert second.at - first.at >= 1


def test_a_429_that_asks_for_longer_than_a_send_has_is_left_for_later(receiver):
    receiver.usual = Reply(429, headers={"Retry-After": 120})
    assert fault().retry_after_s == 120
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("reply", "attempts", "cause"),
    [
        (Reply(503), 3, "HTTP 503"),
        (Reply(429, headers={"Retry-After": "soon"}), 3, "HTTP 429"),
        (Reply(404, "no_service"), 1, "HTTP 404 (no_service). Check the route"),
        (Reply(302, headers={"Location": "/login"}), 1, "HTTP 302"),
    ],
)
def test_only_transient_faults_are_retried_and_not_for_ever(receiver, reply, attempts, cause):
    receiver.usual = reply
    assert cause in str(fault())
    assert len(receiver.requests) == attempts


def test_an_answer_that_trickles_in_is_not_waited_for(receiver, monkeypatch):
    assert http.TIMEOUT_S == 5
    monkeypatch.setattr(http, "TIMEOUT_S", 1)
    receiver.usual = Reply(body="x" * 100, seconds_a_byte=0.05)
    assert "did not answer within 1 s" in str(fault())


@pytest.mark.parametrize(
    "address",
    [
        "{live}/services/PLANTED?sig=PLANTED",
        "teams+{live}/PLANTED",
        "{dead}/services/PLANTED",
        "pagerduty://PLANTED",
        "opsgenie://PLANTED",
        "opsgenie://PLANTED\nX: y",
        "htps://PLANTED",
        "http://[PLANTED",
    ],
)
def test_no_secret_reaches_a_log_or_an_error(receiver, route, caplog, address):
    caplog.set_level(logging.DEBUG)
    receiver.usual = Reply(403, "Cannot POST /services/PLANTED")
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        route(address.format(live=receiver.url, dead=f"http://127.0.0.1:{bound_but_deaf.getsockname()[1]}"))
        error = fault()
    assert "PLANTED" not in str(error) + caplog.text
    assert error.__cause__ is None
