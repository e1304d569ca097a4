import json

import pytest

from dq.alerts.connections import mail_server_in, route_in
from dq.alerts.errors import Undelivered
from dq.alerts.sending import send
from dq.backends.connections import find_connection
from tests.alerts.reports import message, report
from tests.support.receivers import Reply, mail_server

SENDER, TOKEN = "dq@example.com", "PLANTED-token"
CLIENT = {"client_id": "app", "client_secret": "PLANTED-secret"}


@pytest.fixture
def post_office(monkeypatch, route, tmp_path, receiver):
    """Sends one alert through a Connection with these extras, to a server that takes `TOKEN`."""
    with mail_server((SENDER, TOKEN)) as box:
        box.authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        route("mailto:ann@example.com?conn=post")

        def send_with(**extra):
            usual = {"from_email": f"DQ <{SENDER}>", "disable_ssl": True, "disable_tls": True, "auth_type": "oauth2"}
            extra = usual | {"token_url": f"{receiver.url}/token"} | extra
            server = {"conn_type": "smtp", "host": "127.0.0.1", "port": box.port, "extra": extra}
            monkeypatch.setenv("AIRFLOW_CONN_POST", json.dumps(server))
            send(message(report(a="fail")))
            return box

        yield send_with


def test_a_token_logs_in_and_only_over_tls(post_office, receiver):
    assert post_office(access_token=TOKEN).sessions == [{"tls": True, "logged_in": True}]
    assert receiver.requests == []


def test_a_client_gets_its_token_first(post_office, receiver):
    receiver.replies = [Reply(503), Reply(body=json.dumps({"access_token": TOKEN}))]
    assert post_office(**CLIENT).recipients == [["ann@example.com"]]
    scope = "https://outlook.office.com/.default"
    assert receiver.requests[-1].json == CLIENT | {"grant_type": "client_credentials", "scope": scope}


@pytest.mark.parametrize(
    ("extra", "reply", "cause"),
    [
        ({"access_token": "PLANTED-old"}, Reply(), "refused the login"),
        (CLIENT, Reply(401, "PLANTED-secret is wrong"), "HTTP 401. Check the Connection's tenant_id"),
        (CLIENT, Reply(body="[]"), "without an access token"),
        ({"client_id": "app"}, Reply(), "needs the extra access_token, or client_id and client_secret"),
        ({"auth_type": "kerberos"}, Reply(), "Write basic or oauth2"),
        ({"access_token": TOKEN, "disable_ssl": "perhaps"}, Reply(), "disable_ssl .* must be true or false"),
    ],
)
def test_a_login_that_fails_says_why_and_shows_no_secret(post_office, receiver, extra, reply, cause):
    receiver.usual = reply
    with pytest.raises(Undelivered, match=cause) as raised:
        post_office(**extra)
    assert "PLANTED" not in str(raised.value)


def test_tokens_come_from_the_tenant_by_default(monkeypatch):
    extras = "from_email=a%40example.com&auth_type=oauth2&client_id=1&client_secret=s3cret&tenant_id=acme"
    monkeypatch.setenv("AIRFLOW_CONN_POST", f"smtp://127.0.0.1?{extras}")
    assert mail_server_in("post").oauth.token_url == "https://login.microsoftonline.com/acme/oauth2/v2.0/token"


@pytest.mark.parametrize(("word", "disabled"), [("false", False), ("False", False), ("0", False), ("true", True)])
@pytest.mark.parametrize("form", ["uri", "json"])
def test_a_flag_written_as_text_means_what_it_says(monkeypatch, form, word, disabled):
    extra = {"from_email": SENDER, "disable_ssl": word, "disable_tls": word}
    uri = "smtp://127.0.0.1?" + "&".join(f"{name}={value}" for name, value in extra.items())
    as_json = json.dumps({"conn_type": "smtp", "host": "127.0.0.1", "extra": extra})
    monkeypatch.setenv("AIRFLOW_CONN_POST", uri if form == "uri" else as_json)
    server = mail_server_in("post")
    assert (server.starts_encrypted, server.starttls) == (not disabled, not disabled)


def test_a_uris_extras_are_json_but_for_numbers(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_HOOK", 'http://127.0.0.1?verify=False&X-On=true&X-Id=1e5&proxies={"no":"x"}')
    assert find_connection("hook").extra == {"verify": "False", "X-On": True, "X-Id": "1e5", "proxies": {"no": "x"}}
    headers = {"X-On": "true", "X-Id": "1e5"}
    assert route_in("hook").request == {"verify": False, "headers": headers, "proxies": {"no": "x"}}
