import json
import re
from contextlib import contextmanager
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq.alerts.channels import mail
from dq.alerts.errors import Undelivered
from dq.alerts.sending import send
from dq.core.report import Cause, Report
from tests.alerts.reports import message, report, result, run
from tests.support.receivers import Mailbox, Reply, mail_server

SEVEN = dict.fromkeys("gfedcba", "fail") | {"h": "pass", "i": "warn"}
LOGIN = ("dq", "mail-s3cret")


def test_the_text_has_the_true_count_observed_beside_expected_rows_held_and_links(receiver, monkeypatch):
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example.com/")
    failed = report(fields={"rows_held": 4321}, **SEVEN)
    send(message(failed, run("manual__2026-01-01T00:00:00+00:00")))
    (request,) = receiver.requests
    assert list(request.json) == ["text"]
    assert request.json["text"].splitlines() == [
        ":red_circle: DQ 7 failures — payments@v1 — daily/manual__2026-01-01T00:00:00+00:00",
        ", ".join(f"`payments.{name}.notNull`" for name in "abcde") + " (+2 more)",
        *(f"payments.{name}.notNull: observed 1,200 of 50,000 rows; expected 0" for name in "abcde"),
        "4,321 rows held in quarantine",
        f"https://airflow.example.com/dq/app/contracts/payments/runs/{failed.id}",
        "https://airflow.example.com/dags/daily/runs/manual__2026-01-01T00%3A00%3A00%2B00%3A00",
    ]


def test_the_text_has_the_first_cause_on_its_checks_line():
    causes = [Cause("source", "ios\n", 0.94, 0.12), Cause("shop", 7, 0.5, 0.1)]
    failed = replace(report(), results=[replace(result("payments.id.notNull"), causes=causes)])
    assert message(failed).details == [
        "payments.id.notNull: observed 1,200 of 50,000 rows; expected 0; "
        "94% of the bad rows have source = ios , against 12% of all rows"
    ]


def test_an_error_outside_airflow_says_why_without_the_password(receiver):
    failed = Report("t", 2, "t", [result("t.a", "error", "cannot reach postgresql://dq:hunter22@db/x")])
    send(message(failed, run(None, None, None)))
    assert receiver.texts == [
        ":red_circle: DQ 1 failure — t@v2\n`t.a`\n"
        "t.a: could not be checked: cannot reach postgresql://dq:***@\u200bdb/x"
    ]


def test_users_text_becomes_no_mention_link_or_line(receiver):
    text = "<!channel> <@U1> @here x@everyone _@ann <https://example.com|click>\n:red_circle: forged"
    send(message(Report("t", 1, "t", [result(f"`{text}", observed=text, expected=text)]), run(text)))
    (sent,) = receiver.texts
    assert "<" not in sent
    assert re.findall(r"@\w+", sent) == ["@v1"]
    assert len(sent.splitlines()) == 3
    assert sent.count("`") == 2


@pytest.mark.parametrize("shift", range(4))
def test_a_long_text_is_cut_between_entities_and_keeps_its_links(receiver, monkeypatch, shift):
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example.com")
    results = [result(f"t.{n}", observed="<" * 150, expected="<" * 150) for n in range(5)]
    results = [replace(each, row_level=False) for each in results]
    failure = message(Report("t", 1, "t", results), run("r" + "r" * shift, dag_id="d" * 2 * shift + "d"))
    send(failure)
    body, *links = receiver.texts[0].rsplit("\n", 2)
    assert 3996 < len(receiver.texts[0]) <= 4000
    assert body.endswith("&lt;…")
    assert links == list(failure.links.values())


@pytest.mark.parametrize(("status", "severity"), [("fail", "critical"), ("error", "error")])
def test_pagerduty_is_triggered_and_resolved_under_one_key(receiver, route, monkeypatch, status, severity):
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example.com")
    route("pagerduty://R0UT1NGKEY")
    failure = message(report(a=status))
    send(failure)
    send(message(report(a="pass"), run("r2")))
    trigger, resolve = (request.json for request in receiver.requests)
    assert receiver.paths == ["/v2/enqueue"] * 2
    assert (trigger["routing_key"], trigger["event_action"]) == ("R0UT1NGKEY", "trigger")
    assert trigger["payload"].items() >= {"summary": failure.text, "source": "airflow-dq", "severity": severity}.items()
    assert [link["text"] for link in trigger["links"]] == ["Report", "DAG run"]
    assert resolve == {"routing_key": "R0UT1NGKEY", "dedup_key": trigger["dedup_key"], "event_action": "resolve"}


def test_opsgenie_is_opened_and_closed_under_one_alias(receiver, route):
    route("opsgenie://genie-key")
    failure = message(report("urn:a/b c", **SEVEN))
    send(failure)
    send(message(report("urn:a/b c", a="pass")))
    opened, closed = receiver.requests
    assert (opened.json["message"], opened.json["description"]) == (failure.text[:130], failure.text)
    assert receiver.paths == ["/v2/alerts", f"/v2/alerts/{opened.json['alias']}/close?identifierType=alias"]
    assert opened.headers["Authorization"] == closed.headers["Authorization"] == "GenieKey genie-key"


def test_contracts_and_deployments_have_dedupe_keys_of_their_own(monkeypatch):
    keys = {message(report(name, a="fail")).dedupe_key for name in ("a.b", "a-b")}
    monkeypatch.setenv("DQ_BASE_URL", "https://staging.example.com")
    assert len(keys | {message(report("a.b", a="fail")).dedupe_key}) == 3


def test_teams_gets_an_adaptive_card_whose_text_is_not_markdown(receiver, route, monkeypatch):
    monkeypatch.setenv("DQ_BASE_URL", "https://airflow.example.com")
    route(f"teams+{receiver.url}/flow?sig=abc")
    send(message(report(**SEVEN)))
    (request,) = receiver.requests
    (attachment,) = request.json["attachments"]
    card = attachment["content"]
    assert (request.path, request.json["type"]) == ("/flow?sig=abc", "message")
    assert (attachment["contentType"], card["type"]) == ("application/vnd.microsoft.card.adaptive", "AdaptiveCard")
    runs = [inline for block in card["body"] for inline in block["inlines"]]
    assert {inline["type"] for inline in runs} == {"TextRun"}
    assert (runs[0]["text"], runs[-1]["text"]) == ("DQ 7 failures — payments@v1 — daily/r1", "(+2 more)")
    assert card["actions"][1]["url"] == "https://airflow.example.com/dags/daily/runs/r1"


def test_a_fault_that_teams_reports_inside_a_200_is_no_delivery(receiver, route):
    route(f"teams+{receiver.url}/flow")
    fault = "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error"
    receiver.replies = [Reply(body=f"{fault} 429"), Reply(body=f"{fault} 413")]
    with pytest.raises(Undelivered, match="refused the card"):
        send(message(report(a="fail")))
    assert len(receiver.requests) == 2


@settings(max_examples=15)
@given(text=st.text(st.sampled_from('&"\\@😀é\nx'), min_size=1, max_size=3))
def test_every_payload_stays_inside_its_services_limits(receiver, route, text):
    text *= 5000
    results = [result(f"{n}{text}", "error" if n % 2 else "fail", text, text) for n in range(9)]
    long = message(Report("é" * 300, 1, "t", results), run(text, dag_id=text))
    for address in (receiver.url, f"teams+{receiver.url}", "pagerduty://key1", "opsgenie://key1"):
        route(address)
        send(long)
    slack, teams, pagerduty, opsgenie = receiver.requests[-4:]
    assert len(slack.json["text"]) <= 4000
    assert teams.size <= 28_000
    assert len(pagerduty.json["payload"]["summary"]) <= 1024
    assert len(pagerduty.json["dedup_key"]) <= 255
    assert pagerduty.size <= 512_000
    limits = {"message": 130, "description": 15_000, "alias": 512, "entity": 512, "source": 100}
    assert all(len(value) <= limits[name] for name, value in opsgenie.json.items()), json.dumps(opsgenie.json)


@pytest.fixture
def mailbox(monkeypatch, route, tmp_path):
    @contextmanager
    def start(login=None, password=LOGIN[1], trusted=True, **arguments):
        with mail_server(login, **arguments) as box:
            route("mailto:ann@example.com,bo@example.com")
            for name, value in {"HOST": "127.0.0.1", "PORT": box.port, "FROM": "DQ <dq@example.com>"}.items():
                monkeypatch.setenv(f"DQ_SMTP_{name}", str(value))
            if password:
                monkeypatch.setenv("DQ_SMTP_USER", LOGIN[0])
                monkeypatch.setenv("DQ_SMTP_PASSWORD", password)
            if trusted:
                box.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
                monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
            yield box

    return start


def test_mail_goes_through_starttls_and_login(mailbox):
    failure = message(report(**SEVEN), run("r" * 200))
    with mailbox(LOGIN) as box:
        send(failure)
    (sent,) = box.mails
    assert box.sessions == [{"tls": True, "logged_in": True}]
    assert box.recipients == [["ann@example.com", "bo@example.com"]]
    assert sent["Subject"] == failure.headline[:150]
    assert sent.get_content().splitlines() == failure.text.splitlines()


def test_mail_on_the_tls_port_starts_encrypted(mailbox, monkeypatch):
    with mailbox(LOGIN, implicit_tls=True) as box:
        monkeypatch.setattr(mail, "_IMPLICIT_TLS_PORT", box.port)
        send(message(report(a="fail")))
    assert [session["logged_in"] for session in box.sessions] == [True]


@pytest.mark.parametrize("implicit_tls", [True, False])
def test_mail_goes_through_an_smtp_connection(mailbox, monkeypatch, route, implicit_tls):
    with mailbox(LOGIN, password=None, implicit_tls=implicit_tls) as box:
        monkeypatch.delenv("DQ_SMTP_HOST")
        server = {"conn_type": "smtp", "host": "127.0.0.1", "port": box.port, "login": LOGIN[0], "password": LOGIN[1]}
        extra = {"from_email": "airflow@example.com", "disable_ssl": not implicit_tls}
        monkeypatch.setenv("AIRFLOW_CONN_POST", json.dumps(server | {"extra": extra}))
        route("mailto:ann@example.com?conn=post")
        send(message(report(a="fail")))
    assert [session["logged_in"] for session in box.sessions] == [True]
    assert (box.mails[0]["From"], box.recipients) == ("airflow@example.com", [["ann@example.com"]])


@pytest.mark.parametrize("run_id", ["x\r\nBcc: eve@example.com", "=?utf-8?q?x=0D=0ABcc:_eve@example.com?="])
def test_users_text_becomes_no_mail_header(mailbox, run_id):
    with mailbox(password=None) as box:
        send(message(report(a="fail"), run(run_id)))
    assert box.recipients == [["ann@example.com", "bo@example.com"]]
    assert "Bcc" not in box.mails[0]
    assert "eve@example.com" in box.mails[0]["Subject"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"login": LOGIN, "password": "wrong-one"}, "refused the login"),
        ({"login": LOGIN, "trusted": False}, "SSL_CERT_FILE"),
        ({"login": None}, "lacks STARTTLS"),
        ({"login": LOGIN, "password": None}, "answered 530"),
    ],
)
def test_mail_that_cannot_go_safely_does_not_go(mailbox, arguments, cause):
    with mailbox(**arguments) as box, pytest.raises(Undelivered, match=cause):
        send(message(report(a="fail")))
    assert box.mails == []


@pytest.mark.parametrize(
    ("code", "attempts", "cause"), [(451, 3, "deferred the recipients with 451"), (550, 1, "refused every")]
)
def test_only_deferred_mail_is_tried_again(mailbox, monkeypatch, code, attempts, cause):
    asked = []

    async def answer(self, server, session, envelope, address, options):
        asked.append(address)
        return f"{code} No"

    monkeypatch.setattr(Mailbox, "handle_RCPT", answer, raising=False)
    with mailbox(password=None), pytest.raises(Undelivered, match=cause):
        send(message(report(a="fail")))
    assert asked.count("ann@example.com") == attempts


def test_mail_without_a_server_names_the_options(route):
    route("mailto:ann@example.com")
    with pytest.raises(Undelivered, match="Set smtp_host and smtp_from"):
        send(message(report(a="fail")))
