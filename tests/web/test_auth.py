import pytest
from starlette.testclient import TestClient

from dq.airflow.server.rights import rights_of
from dq.web.app import standalone
from dq.web.host import User
from tests.web.support import TOKEN, bearer, guarded_routes

RESOLVE = "/dq/api/quarantine/resolve"
NOTHING = {"ids": [], "resolved_by": "x"}


@pytest.mark.slow
def test_every_route_but_health_needs_credentials(visitor):
    assert visitor.get("/dq/api/health").json() == {"status": "ok", "plugin": "airflow_dq"}
    for method, path in guarded_routes():
        for headers in ({}, bearer("wrong"), bearer(""), {"Authorization": "Basic wim"}, {"Cookie": "_token=wrong"}):
            answer = visitor.request(method, path, headers=headers, content="{")
            assert (answer.status_code, answer.headers["x-dq-login"]) == (401, "login"), (path, headers)
        assert visitor.request(method, path, headers=bearer("no")).status_code == 403


@pytest.mark.slow
def test_with_no_way_to_sign_in_the_answer_is_503():
    client = TestClient(standalone())
    assert client.get("/dq/api/health").status_code == 200
    for method, path in guarded_routes():
        answer = client.request(method, path, headers=bearer(""))
        assert answer.status_code == 503
        assert "api_token" in answer.json()["detail"]


def test_the_api_token_must_match_whole(api):
    assert api.get("me").json() == {"name": "api-token", "can_write": True, "can_propose": False, "airflow_url": None}
    for wrong in (TOKEN[:-1], TOKEN + "x", TOKEN.upper(), "é"):
        answer = api.get("me", headers={"Authorization": f"Bearer {wrong}".encode()})
        assert (answer.status_code, answer.headers["x-dq-login"]) == (401, "")
    assert api.get("me", headers={"Authorization": "", "Cookie": f"_token={TOKEN}"}).status_code == 401


def test_a_viewer_is_refused_every_write_before_the_body_is_looked_at(visitor):
    writes = [path for method, path in guarded_routes() if method == "POST"]
    assert len(writes) >= 7
    for path in writes:
        for body in ("{", "{}", "x" * 9 * 2**20):
            answer = visitor.post(path, content=body, headers=bearer("vera") | {"Content-Type": "application/json"})
            assert (answer.status_code, answer.json()["detail"][:18]) == (403, "vera may only read")


def test_me_tells_the_dashboard_which_buttons_to_show(visitor, monkeypatch):
    monkeypatch.setenv("DQ_CONTRACTS_GIT", "true")
    answers = [visitor.get("/dq/api/me", headers={"Cookie": f"_token={name}"}).json() for name in ("vera", "wim")]
    assert answers == [
        {"name": "vera", "can_write": False, "can_propose": False, "airflow_url": "/"},
        {"name": "wim", "can_write": True, "can_propose": True, "airflow_url": "/"},
    ]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "https://proxy.example"}, 200),
        ({"Origin": "http://testserver"}, 200),
        ({"Origin": "http://proxy.example", "X-Forwarded-Host": "proxy.example"}, 200),
        ({"Origin": "http://airflow.example"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Origin": "http://testserver"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://testserver:81"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain; application/json"}, 403),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 403),
        ({"Origin": "http://other.example", **bearer("wrong")}, 403),
        ({"Origin": "http://other.example", **bearer("wim")}, 200),
    ],
)
def test_a_write_by_cookie_must_come_from_our_own_pages(visitor, monkeypatch, headers, status):
    monkeypatch.setenv("DQ_BASE_URL", "http://airflow.example/prefix")
    assert visitor.post(RESOLVE, json=NOTHING, headers={"Cookie": "_token=wim"} | headers).status_code == status


def test_an_error_in_the_auth_manager_is_a_no():
    class FabAuthManager:
        def is_authorized_custom_view(self, method, resource_name, user):
            return method == "GET" or 1 / 0

    class OtherManager:
        def is_authorized_dag(self, method, user):
            raise ConnectionError

    class Account:
        def get_name(self):
            return "ann"

    assert rights_of(FabAuthManager(), Account()) == User("ann", can_read=True, can_write=False)
    assert rights_of(OtherManager(), Account()) == User("ann", can_read=False, can_write=False)


@pytest.mark.parametrize("path", ["docs", "redoc", "openapi.json", "api/docs", "api/openapi.json"])
def test_the_schema_is_not_served(visitor, path):
    assert visitor.get(f"/dq/{path}", headers=bearer("wim")).status_code == 404
