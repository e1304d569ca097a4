import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
from playwright.sync_api import expect

from tests.web.support import dq_serve

PREFIX = "/tools/data"


@contextmanager
def proxy_to(server):
    """A reverse proxy that serves `server` under PREFIX alone, and does not tell it so."""

    class Forward(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            address = server + self.path.removeprefix(PREFIX)
            with requests.request(self.command, address, headers=self.headers, data=body, stream=True) as answer:
                self.send_response(answer.status_code)
                for name, value in answer.headers.items():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                return self.wfile.write(answer.raw.read())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.shutdown()


def test_every_page_works_behind_a_path_prefix(visitor, full_shop_link):
    server, _, rest = full_shop_link.partition("/dq/")
    with proxy_to(server) as proxy:
        visitor.sign_in(f"{proxy}/dq/{rest}").link("payments").click()
        expect(visitor.page).to_have_url(re.compile(f"^{proxy}/dq/app/contracts/payments/runs/"))
        visitor.page.reload()
        expect(visitor.role("article")).to_have_count(3)
        visitor.link("Trends").click()
        expect(visitor.rows("Checks by run")).to_have_count(10)
        visitor.link("15 rows held").click()
        expect(visitor.rows("Held rows")).to_have_count(15)
        visitor.link("Editor").click()
        visitor.field("Version").select_option("payments@v2")
        visitor.button("Open the version").click()
        visitor.link("Review").click()
        expect(visitor.button("Save as v3")).to_be_visible()
        visitor.page.close()


def test_the_token_leaves_the_address(reader):
    assert reader.page.url == reader.root


def test_a_link_without_the_token_asks_for_it_and_then_opens(visitor, full_shop, full_shop_link):
    visitor.root, _, token = full_shop_link.partition("#token=")
    visitor.open(f"contracts/payments/runs/{full_shop.latest.id}")
    visitor.field("Token").fill("mistyped")
    visitor.button("Sign in").click()
    expect(visitor.text("That token was not accepted.")).to_be_visible()
    assert visitor.serious_findings() == []
    visitor.expected_refusal(401)
    visitor.field("Token").fill(token)
    visitor.button("Sign in").click()
    expect(visitor.role("article")).to_have_count(3)


def test_dead_ends_link_back(reader):
    for path in ("no/such/page", "contracts/unknown", "contracts/payments/runs/pruned"):
        reader.open(path).link("Go to the overview").click()
        expect(reader.rows("Contracts")).to_have_count(8)
    reader.expected_refusal(404)


def test_a_page_left_open_follows_new_runs_and_says_when_it_cannot(shop, visitor):
    shop.payments()
    visitor.page.clock.install()
    with dq_serve(env=os.environ | shop.env) as link:
        expect(visitor.sign_in(link).rows("Contracts")).to_contain_text(["Passed"])
        shop.bad_payments()
        visitor.page.clock.run_for(31_000)
        expect(visitor.rows("Contracts").locator("td").first).to_have_text("Failed")
    visitor.page.clock.run_for(31_000)
    expect(visitor.role("alert")).to_contain_text("this may be out of date")
    expect(visitor.button("Try again")).to_be_visible()
    visitor.errors[:] = [error for error in visitor.errors if "ERR_CONNECTION_REFUSED" not in error]
