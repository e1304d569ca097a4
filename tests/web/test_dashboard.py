import re
from urllib.parse import urljoin

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from tests.web.support import bearer

INDEX = '<head><base href="./" /><meta property="csp-nonce" nonce="__DQ_NONCE__"></head>'


@pytest.fixture
def bundle(tmp_path, monkeypatch):
    folder = tmp_path / "dist"
    (folder / "assets").mkdir(parents=True)
    (folder / "index.html").write_text(INDEX)
    (folder / "assets/app-1a2b.js").write_text("start();" * 200)
    (tmp_path / "private.txt").write_text("private")
    monkeypatch.setenv("DQ_UI_DIST", str(folder))
    return folder


def test_with_no_bundle_the_answer_is_the_build_command(visitor, bundle):
    (bundle / "index.html").unlink()
    answer = visitor.get("/dq/app/")
    assert answer.status_code == 503
    assert "npm run build" in answer.json()["detail"]


@pytest.mark.parametrize("prefix", ["", "/team/airflow"])
@pytest.mark.parametrize("view", ["", "index.html", "quarantine", "contracts/a.b/runs/1f", "contracts/a%2Fb/", "a/%00"])
def test_every_view_gets_the_page_with_a_base_that_finds_the_assets(app_with_users, bundle, prefix, view):
    client = TestClient(Starlette(routes=[Mount(prefix, app_with_users)]))
    page = client.get(f"{prefix}/dq/app/{view}")
    base = urljoin(str(page.url), re.search(r'<base href="(.*?)"', page.text)[1])
    assert base == f"http://testserver{prefix}/dq/app/"
    assert page.headers["cache-control"] == "no-cache"
    assert client.get(f"{prefix}/dq/api/me", headers=bearer("vera")).json()["airflow_url"] == f"{prefix}/"


@pytest.mark.parametrize("path", ["/", "/dq/", "/dq/app"])
def test_the_ways_in_go_to_the_dashboard(visitor, bundle, path):
    assert visitor.get(path).url.path == "/dq/app/"


def test_assets_are_compressed_and_cached_and_a_missing_one_is_no_page(visitor, bundle):
    script = visitor.get("/dq/app/assets/app-1a2b.js")
    assert script.text.startswith("start();")
    assert "javascript" in script.headers["content-type"]
    assert "immutable" in script.headers["cache-control"]
    assert script.headers["content-encoding"] == "gzip"
    assert visitor.get("/dq/app/assets/app-old.js").status_code == 404


def test_the_policy_admits_no_other_host_and_no_inline_script(visitor, bundle):
    first, second = (visitor.get("/dq/app/") for _ in range(2))
    nonce = re.search(r'nonce="(.*?)"', first.text)[1]
    policy = dict(part.split(" ", 1) for part in first.headers["content-security-policy"].split("; "))
    assert (policy["default-src"], policy["script-src"], policy["frame-ancestors"]) == ("'none'", "'self'", "'self'")
    assert {word for words in policy.values() for word in words.split()} == {
        "'none'",
        "'self'",
        "data:",
        f"'nonce-{nonce}'",
    }
    assert nonce not in second.text


def test_no_file_outside_the_bundle_is_served(visitor, bundle):
    outside = bundle.parent / "private.txt"
    (bundle / "link").symlink_to(outside)
    for path in ("%2e%2e/private.txt", "assets/..%2f..%2fprivate.txt", str(outside), "link", "x" * 5000):
        answer = visitor.get(f"/dq/app/{path}")
        assert answer.status_code in (200, 404)
        assert answer.text != "private"
