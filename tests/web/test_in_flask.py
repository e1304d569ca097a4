"""The blueprint for Airflow 2, in a Flask app with CSRF protection and a stand-in for its auth manager."""

from types import SimpleNamespace

import flask
import pytest
from flask_wtf import CSRFProtect

from dq.airflow.server.flask_server import FlaskHost, blueprint
from tests.web.support import TOKEN, bearer

RESOLVE = "/dq/api/quarantine/resolve"
NOTHING = {"ids": [], "resolved_by": "x"}


class Manager:
    def is_logged_in(self):
        return "user" in flask.session

    def get_user(self):
        return SimpleNamespace(get_name=lambda: flask.session["user"])

    def is_authorized_dag(self, method, user):
        return method == "GET" or user.get_name() == "wim"


@pytest.fixture
def client_of(monkeypatch):
    monkeypatch.setenv("DQ_API_TOKEN", TOKEN)
    app = flask.Flask(__name__)
    app.secret_key = "test"
    CSRFProtect(app)
    app.register_blueprint(blueprint(Manager))

    def client_of(user):
        client = app.test_client()
        with client.session_transaction() as session:
            session.update({"user": user} if user else {})
        return client

    return client_of


def test_the_logged_in_users_rights_apply(client_of):
    def statuses(user, **headers):
        client = client_of(user)
        answers = client.get("/dq/api/me", headers=headers), client.post(RESOLVE, json=NOTHING, headers=headers)
        return [answer.status_code for answer in answers if answer.json]

    assert statuses(None) == [401, 401]
    assert statuses(None, **bearer(TOKEN)) == [200, 200]
    assert statuses("vera") == [200, 403]
    assert statuses("wim") == [200, 200]
    assert statuses("wim", Origin="http://other.example") == [200, 403]


def test_a_stranger_is_shown_to_airflow_2s_login(client_of):
    assert client_of(None).get("/dq/api/me").headers["X-DQ-Login"] == "login/"


def test_pages_and_links_keep_the_path_prefix(client_of, tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text('<base href="./">')
    monkeypatch.setenv("DQ_UI_DIST", str(tmp_path))
    client, prefixed = client_of("vera"), {"SCRIPT_NAME": "/airflow"}
    assert client.get("/dq/app/contracts/x", environ_overrides=prefixed).text == '<base href="../">'
    assert client.get("/dq/api/me", base_url="http://localhost/airflow").json["airflow_url"] == "/airflow/"
    assert FlaskHost().task_path("d", "a+b", "t", 2) == "dags/d/grid?dag_run_id=a%2Bb&task_id=t&map_index=2"


def test_it_registers_on_the_bare_app_of_airflows_commands():
    app = flask.Flask(__name__)
    app.register_blueprint(blueprint(Manager))
    assert "dq" in app.blueprints
