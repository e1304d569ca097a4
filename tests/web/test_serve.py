import re
import socket
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import pytest
import requests

from dq.web.app import create_app
from tests.web.support import DQ, TOKEN, bearer, dq_serve


@pytest.mark.slow
def test_with_no_token_it_makes_one_and_prints_a_link():
    with dq_serve() as link:
        page, _, token = link.partition("#token=")
        assert page.startswith("http://127.0.0.1:")
        assert len(token) >= 32
        me = urljoin(page, "../api/me")
        assert requests.get(me, headers=bearer(token), timeout=120).json()["can_write"]
        assert requests.get(me, timeout=120).status_code == 401


@pytest.mark.slow
def test_a_configured_token_is_used_and_not_printed(monkeypatch):
    monkeypatch.setenv("DQ_API_TOKEN", TOKEN)
    with dq_serve() as link:
        assert link.endswith("/dq/app/")
        assert requests.get(urljoin(link, "../api/me"), headers=bearer(TOKEN), timeout=120).ok


@pytest.mark.slow
def test_a_port_in_use_is_named_and_no_link_is_printed():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = subprocess.run([*DQ, "serve", "--port", str(port)], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (2, "")
    assert f"Cannot listen on 127.0.0.1:{port}" in run.stderr


def test_the_manual_lists_every_route():
    manual = (Path(__file__).parents[2] / "docs/rest.md").read_text(encoding="utf-8")
    routes = {
        (method.upper(), path.removeprefix("/api/"))
        for path, operations in create_app().openapi()["paths"].items()
        for method in operations
    }
    assert set(re.findall(r"^\| (GET|POST) `(.+?)`", manual, re.M)) == routes
