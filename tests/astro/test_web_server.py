import os
import re
import secrets
import signal
import subprocess
import time
from contextlib import suppress

import pytest
import requests

from tests.support.postgres import free_port

PASSWORD = secrets.token_hex(8)


@pytest.fixture(scope="module")
def url(astro, tmp_path_factory):
    home, port = tmp_path_factory.mktemp("web"), free_port()
    server = astro.copy(home, "", DQ_UI_DIST=str(home / "ui"), AIRFLOW__WEBSERVER__WEB_SERVER_MASTER_TIMEOUT="300")
    (home / "ui").mkdir()
    (home / "ui/index.html").write_text("<html><head></head><body>the dashboard</body></html>")
    server.airflow("sync-perm")
    for role in ("Admin", "Viewer"):
        names = ["-u", role, "-r", role, "-f", role, "-l", role, "-e", f"{role}@example.com"]
        server.airflow("users", "create", *names, "-p", PASSWORD)
    command = server.command("webserver", "--hostname", "127.0.0.1", "--port", str(port), "--workers", "1")
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(**command, stdout=log, stderr=log, start_new_session=True) as process,
    ):
        try:
            deadline = time.monotonic() + 300
            while not answers(address := f"http://127.0.0.1:{port}"):
                assert process.poll() is None, (home / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.5)
            yield address
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def answers(address):
    with suppress(requests.ConnectionError, requests.Timeout):
        return requests.get(f"{address}/dq/api/health", timeout=30).ok


def logged_in(url, user):
    browser = requests.Session()
    token = re.search(r'name="csrf_token"[^>]*value="([^"]+)"', browser.get(f"{url}/login/").text)[1]
    browser.post(f"{url}/login/", {"username": user, "password": PASSWORD, "csrf_token": token}).raise_for_status()
    return browser


def test_the_menu_links_to_the_dashboard(url):
    assert 'href="/dq/app/"' in logged_in(url, "Admin").get(f"{url}/home").text


def test_nobody_reads_without_logging_in(url):
    assert requests.get(f"{url}/dq/api/contracts").status_code == 401


@pytest.mark.parametrize(("user", "write"), [("Admin", 200), ("Viewer", 403)])
def test_a_login_opens_the_dashboard_with_the_roles_rights(url, user, write):
    browser = logged_in(url, user)
    assert "the dashboard" in browser.get(f"{url}/dq/app/").text
    assert browser.get(f"{url}/dq/api/contracts").json() == ["country_totals@v1", "payments@v1", "refunds@v1"]
    assert browser.post(f"{url}/dq/api/quarantine/resolve", json={"ids": [], "resolved_by": user}).status_code == write
