import json

import pytest

from dq.alerts.errors import Undelivered
from dq.alerts.message import Audience
from dq.alerts.route import Route, parse_route
from dq.alerts.route_lookup import address_for, route_for
from dq.alerts.sending import send
from tests.alerts.reports import message, report

ROUTES = {"flat": "f", "both": {"fail": "bf", "error": "be"}, "fails": {"fail": "ff"}, "errs": {"error": "ee"}}
ANYONE = Audience(owner=None, trouble="fail")


@pytest.mark.parametrize(
    ("owner", "on_fail", "on_error"),
    [
        ("flat", "f", "f"),
        ("FLAT", "f", "f"),
        ("both", "bf", "be"),
        ("fails", "ff", "ff"),
        ("errs", "fallback", "ee"),
        ("stranger", "fallback", "fallback"),
        (None, "fallback", "fallback"),
    ],
)
def test_routes_go_by_owner_and_trouble(monkeypatch, route, owner, on_fail, on_error):
    route("fallback")
    monkeypatch.setenv("DQ_ALERT_ROUTES", json.dumps(ROUTES))
    assert [address_for(Audience(owner=owner, trouble=trouble)) for trouble in ("fail", "error")] == [on_fail, on_error]


def test_both_options_are_read_again_at_each_alert(receiver, route, home):
    send(message(report(owner="ann", a="fail")))
    route(f"{receiver.url}/second")
    send(message(report(owner="ann", a="fail")))
    home.mkdir(exist_ok=True)
    (home / "airflow.cfg").write_text(f'[airflow_dq]\nalert_routes = {{"ann": "{receiver.url}/third"}}\n')
    send(message(report(owner="ann", a="fail")))
    assert receiver.paths == ["/hook", "/second", "/third"]


@pytest.mark.parametrize(
    ("routes", "cause"),
    [("{'a': 'PLANTED'}", "not JSON"), ('["PLANTED"]', "must map"), ('{"a": {"warning": "PLANTED"}}', "must map")],
)
def test_broken_routes_fall_back_and_say_so(monkeypatch, route, caplog, routes, cause):
    monkeypatch.setenv("DQ_ALERT_ROUTES", routes)
    route("fallback")
    assert address_for(ANYONE) == "fallback"
    assert cause in caplog.text
    assert "PLANTED" not in caplog.text
    route("")
    with pytest.raises(Undelivered, match=cause):
        address_for(ANYONE)


@pytest.mark.parametrize(
    ("address", "channel"),
    [
        ("https://chat.example.com/hooks/x", "webhook"),
        ("teams+https://example.com/x", "teams"),
        ("https://example.webhook.office.com/x", "teams"),
        ("https://example.westus.logic.azure.com:443/x", "teams"),
        ("https://example.environment.api.powerplatform.com/x", "teams"),
        ("MAILTO:a@example.com", "mail"),
    ],
)
def test_a_routes_form_picks_the_channel(address, channel):
    assert parse_route(address).channel == channel


@pytest.mark.parametrize(
    ("connection", "expected"),
    [
        ({"conn_type": "generic", "password": "mailto:a@example.com"}, Route("mail", "a@example.com")),
        ({"conn_type": "http", "password": "teams+https://example.com/x"}, Route("teams", "https://example.com/x")),
        (
            {"conn_type": "slackwebhook", "password": "T0/B0/xyz"},
            Route("webhook", "https://hooks.slack.com/services/T0/B0/xyz"),
        ),
        (
            {"conn_type": "slackwebhook", "login": "x", "port": 443, "password": "T0", "extra": {"proxy": "http://p"}},
            Route("webhook", "https://hooks.slack.com/services/T0", request={"proxies": {"all": "http://p"}}),
        ),
        ({"conn_type": "pagerduty_events", "password": "key1"}, Route("pagerduty", "key1")),
        ({"conn_type": "pagerduty", "password": "rest", "extra": {"routing_key": "key1"}}, Route("pagerduty", "key1")),
        (
            {"conn_type": "opsgenie", "password": "key1", "host": "https://eu.example.com"},
            Route("opsgenie", "key1", "https://eu.example.com"),
        ),
        ({"conn_type": "http", "host": "https://example.com/a/b"}, Route("webhook", "https://example.com/a/b")),
        (
            {"conn_type": "http", "schema": "https", "host": "example.com", "login": "ann", "password": "p@ss"},
            Route("webhook", "https://ann:p%40ss@example.com"),
        ),
    ],
)
def test_a_connection_keeps_the_secret(monkeypatch, route, connection, expected):
    monkeypatch.setenv("AIRFLOW_CONN_ONCALL", json.dumps(connection))
    route("conn://oncall")
    assert route_for(ANYONE) == expected


def test_an_alert_goes_through_a_connection_given_as_a_uri(receiver, monkeypatch, route):
    monkeypatch.setenv("AIRFLOW_CONN_ONCALL", f"{receiver.url}/services/abc")
    route("conn://oncall")
    send(message(report(a="fail")))
    assert receiver.paths == ["/services/abc"]


def test_a_missing_connection_is_named(route):
    route("conn://oncall")
    with pytest.raises(Undelivered, match="'oncall', which does not exist"):
        send(message(report(a="fail")))


def test_an_http_connections_extras_are_headers(receiver, monkeypatch, route):
    extra = {"Authorization": "Bearer t0ken", "timeout": 60}
    monkeypatch.setenv("AIRFLOW_CONN_ONCALL", json.dumps({"conn_type": "http", "host": receiver.url, "extra": extra}))
    route("conn://oncall")
    send(message(report(a="fail")))
    [request] = receiver.requests
    assert (request.headers["Authorization"], "timeout" in request.headers) == ("Bearer t0ken", False)


@pytest.mark.parametrize(
    ("conn_type", "fix"),
    [("pagerduty", "extra routing_key"), ("smtp", "mailto:a@example.com.conn=oncall"), ("postgres", "its password")],
)
def test_a_password_that_is_meant_for_something_else_is_not_sent(receiver, monkeypatch, route, conn_type, fix):
    connection = {"conn_type": conn_type, "host": receiver.url, "login": "ann", "password": "other-s3cret"}
    monkeypatch.setenv("AIRFLOW_CONN_ONCALL", json.dumps(connection))
    route("conn://oncall")
    with pytest.raises(Undelivered, match=fix):
        send(message(report(a="fail")))
    assert receiver.requests == []
