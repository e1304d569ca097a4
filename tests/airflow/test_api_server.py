"""The plugin in a real API server, under SimpleAuthManager and under FAB."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest
import requests

from tests.support.airflow import LiveAirflow, wait_for
from tests.support.postgres import run_sql
from tests.web.support import TOKEN, bearer, guarded_routes

NOTHING, READ, WRITE = range(3)
FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
OWN_ROLES = {
    "Steward": ("DQ Contracts", ["can_edit"]),
    "Auditor": ("DQ Contracts", ["can_read"]),
    "Team": ("DAG:one", ["can_read", "can_edit"]),
}


def call(server, method, path, headers, **arguments):
    return requests.request(method, server.url + path, headers=headers, timeout=300, **arguments)


@pytest.fixture(scope="module")
def database(postgres_server):
    with postgres_server.database() as dsn:
        yield dsn


@pytest.fixture(scope="module")
def simple(tmp_path_factory, database):
    users = {role: role for role in ("viewer", "user", "op", "admin")}
    env = {"DQ_API_TOKEN": TOKEN, "AIRFLOW_CONN_SALES": database}
    server = LiveAirflow(tmp_path_factory.mktemp("simple"), env=env, users=users, scheduler=False)
    server.url += "/team/airflow"
    server.env["AIRFLOW__API__BASE_URL"] = server.url
    with server:
        yield server


@pytest.fixture(scope="module")
def fab(tmp_path_factory):
    """The stock roles, two that an admin made with the plugin's resource, and one for a single DAG."""
    server = LiveAirflow(tmp_path_factory.mktemp("fab"), env={"AIRFLOW__CORE__AUTH_MANAGER": FAB}, scheduler=False)
    server.cli("db", "migrate")
    about = ["-f", "A", "-l", "A", "-e", "admin@example.com", "-p", server.password]
    server.cli("users", "create", "-u", "admin", "-r", "Admin", *about)
    with closing(sqlite3.connect(server.home / "airflow.db")) as metadata, metadata:
        # As parsing a DAG of that name would.
        metadata.execute("INSERT INTO ab_view_menu (name) VALUES ('DAG:one')")
    with server:
        admin = bearer(server.token())
        for role, (resource, names) in OWN_ROLES.items():
            actions = [{"action": {"name": name}, "resource": {"name": resource}} for name in names]
            made = call(server, "POST", "/auth/fab/v1/roles", admin, json={"name": role, "actions": actions})
            assert made.ok, made.text
        for role in ("Public", "Viewer", "User", "Op", *OWN_ROLES):
            user = {"username": role.lower(), "email": f"{role}@example.com", "first_name": "A", "last_name": "A"}
            user |= {"password": server.password, "roles": [{"name": role}]}
            made = call(server, "POST", "/auth/fab/v1/users", admin, json=user)
            assert made.ok, made.text
        yield server


STOCK = {"viewer": READ, "user": WRITE, "op": WRITE, "admin": WRITE}
ONLY_FAB = {"public": NOTHING, "steward": WRITE, "auditor": READ, "team": NOTHING}
ROLES = [
    *(("simple", *role) for role in STOCK.items()),
    *(("fab", *role) for role in (STOCK | ONLY_FAB).items()),
]


@pytest.mark.parametrize(("manager", "user", "rights"), ROLES)
def test_every_route_by_role(request, manager, user, rights):
    server = request.getfixturevalue(manager)
    token = server.token(user)
    for credential in (bearer(token), {"Cookie": f"_token={token}"}):
        headers = credential | {"Content-Type": "application/json"}
        for method, path in guarded_routes():
            # With a broken body, a write that gets past the gate is a 400.
            status = call(server, method, path, headers, data="{" if method == "POST" else None).status_code
            allowed = {"GET": (200, 400, 404) if rights >= READ else (403,), "POST": (400 if rights == WRITE else 403,)}
            assert status in allowed[method], (method, path)
        if rights:
            me = call(server, "GET", "/dq/api/me", headers).json()
            assert (me["name"], me["can_write"]) == (user, rights == WRITE)


@pytest.mark.parametrize("manager", ["simple", "fab"])
def test_only_health_answers_a_stranger(request, manager):
    server = request.getfixturevalue(manager)
    forged = server.token()[:-8] + "A" * 8
    assert call(server, "GET", "/dq/api/health", {}).json()["status"] == "ok"
    for headers in ({}, bearer(forged), {"Cookie": f"_token={forged}"}):
        assert {call(server, *route, headers).status_code for route in guarded_routes()} == {401}
    assert {call(server, "GET", path, {}).status_code for path in ("/dq/docs", "/dq/openapi.json")} == {404}


def test_the_api_token_writes_and_another_site_does_not(simple):
    def resolve(headers):
        return call(simple, "POST", "/dq/api/quarantine/resolve", headers, json={"ids": [], "resolved_by": "x"})

    cookie = {"Cookie": f"_token={simple.token()}"}
    assert resolve(bearer(TOKEN)).json() == {"resolved": 0}
    assert resolve(cookie | {"Origin": f"http://127.0.0.1:{simple.port}"}).status_code == 200
    assert resolve(cookie | {"Origin": "http://other.example"}).status_code == 403


def test_the_navigation_and_links_keep_the_path_prefix(simple):
    (plugin,) = (each for each in simple.api("GET", "/plugins")["plugins"] if each["name"] == "airflow_dq")
    view, *tabs = plugin["external_views"]
    assert [(tab["destination"], tab["href"].partition("{")[0]) for tab in tabs] == [
        (page, "/team/airflow/dq/app/dags/") for page in ("dag_run", "task_instance")
    ]
    assert (view["name"], view["url_route"], view["href"]) == ("Data Quality", "dq", "/team/airflow/dq/app/")
    assert call(simple, "GET", "/dq/api/me", bearer(TOKEN)).json()["airflow_url"] == "/team/airflow/"


def test_slow_previews_leave_airflow_and_the_dashboard_their_threads(simple, database):
    run_sql(database, "CREATE TABLE slow AS SELECT 1 AS id")
    preview = {"dataset": "slow", "rule": "notNull", "column": "id", "backend": "sales"}
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    # More of them than Airflow's server has threads.
    with ThreadPoolExecutor(50) as pool, closing(psycopg2.connect(database)) as holder:
        holder.cursor().execute("LOCK TABLE slow")
        previews = [
            pool.submit(call, simple, "POST", "/dq/api/preview", bearer(TOKEN), json=preview) for _ in range(50)
        ]
        wait_for("blocked previews", lambda: run_sql(database, waiting)[0][0] >= 4 or previews[0].done())
        assert simple.api("GET", "/dags")["dags"] == []
        assert call(simple, "GET", "/dq/api/overview", bearer(TOKEN)).json() == []
        assert run_sql(database, waiting) == [(4,)]
    assert {answer.result().json()["status"] for answer in previews} == {"pass"}


def test_a_worker_that_loads_the_plugin_does_not_import_the_web_app():
    script = """
import sys
from airflow import plugins_manager
plugins_manager.ensure_plugins_loaded()
print(*sorted(name for name in sys.modules if name.startswith("dq.")))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded = run.stdout.splitlines()[-1].split()
    assert "dq.airflow.plugin" in loaded
    assert {name.split(".")[1] for name in loaded} <= {"airflow", "core"}
