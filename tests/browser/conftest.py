import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.in_airflow import running_airflow
from tests.browser.shop import Shop
from tests.browser.visitor import LAPTOP, Visitor
from tests.web.support import dq_serve

NO_CALLING_HOME = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE_MS = 120_000

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    # The full browser draws its own toolbar for every test, which on a busy machine costs more than the pages.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert chromium, "These tests need `chromium-headless-shell` or `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", *NO_CALLING_HOME])


@contextmanager
def _visiting(browser):
    with browser.new_context(viewport=LAPTOP, timezone_id="UTC", reduced_motion="reduce") as context:
        # Any page has this in the full browser, but not in the headless one.
        context.grant_permissions(["clipboard-write"])
        context.set_default_timeout(PATIENCE_MS)
        someone = Visitor(context.new_page())
        yield someone
    assert someone.errors == []
    assert someone.hosts <= {"127.0.0.1"}


@pytest.fixture
def visitor(browser):
    with _visiting(browser) as someone:
        yield someone


@pytest.fixture
def second_visitor(browser):
    """With a login of their own."""
    with _visiting(browser) as someone:
        yield someone


@pytest.fixture(scope="session")
def full_shop(tmp_path_factory):
    """Shared, so for tests that only read."""
    return Shop(tmp_path_factory.mktemp("shop")).fill()


@pytest.fixture(scope="session")
def full_shop_link(full_shop):
    with dq_serve(env=os.environ | full_shop.env) as link:
        yield link


@pytest.fixture
def reader(visitor, full_shop_link):
    """At the full shop's overview."""
    return visitor.sign_in(full_shop_link)


@pytest.fixture(scope="session")
def airflow_shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def airflow(airflow_shop):
    with running_airflow(airflow_shop) as live:
        yield live


@pytest.fixture
def shop(tmp_path):
    """Empty, and the test's own."""
    return Shop(tmp_path / "shop")


@pytest.fixture
def serve(shop, visitor):
    """Serves the test's own shop, and gives a visitor at its overview."""
    with ExitStack() as stack:
        yield lambda **env: visitor.sign_in(stack.enter_context(dq_serve(env=os.environ | shop.env | env)))
        visitor.page.close()
