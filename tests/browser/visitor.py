"""Someone at a browser. Whatever they do, the dashboard must log no error and call no other host."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

AXE = Path(__file__).parents[2] / "ui/node_modules/axe-core/axe.min.js"
LAPTOP = {"width": 1366, "height": 820}
PHONE = {"width": 390, "height": 800}


class Visitor:
    def __init__(self, page):
        self.page, self.errors, self.hosts = page, [], set()
        self.view = page.main_frame
        """The frame that contains the dashboard."""
        self.root = ""
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.hosts.add(urlsplit(request.url.removeprefix("blob:")).hostname))

    def _logged(self, message):
        # Airflow's own pages, around the frame, are not on trial.
        if message.type == "error" and ("/dq/" in message.location["url"] or "/dq/" in self.page.url[: len(self.root)]):
            self.errors.append(f"{message.text} ({message.location['url']})")

    def sign_in(self, link):
        """Follows the link that `dq serve` printed."""
        self.root = link.partition("#")[0]
        self.page.goto(link)
        expect(self.heading("Overview")).to_be_visible()
        return self

    def open(self, path=""):
        self.page.goto(self.root + path)
        return self

    def expected_refusal(self, status):
        """Chromium logs each answer that is no success. This takes those that the test asked for off the record."""
        others = [error for error in self.errors if f"status of {status}" not in error]
        assert others != self.errors, f"Nothing was refused with {status}."
        self.errors[:] = others

    def role(self, role, name=None, within=None):
        return (within or self.view).get_by_role(role, name=name, exact=True)

    def button(self, name, within=None):
        return self.role("button", name, within)

    def link(self, name, within=None):
        return self.role("link", name, within)

    def heading(self, name):
        return self.role("heading", name)

    def field(self, label):
        return self.view.get_by_label(re.compile(rf"^{re.escape(label)}\s*\*?$"))

    def text(self, text):
        return self.view.get_by_text(text).filter(visible=True)

    def rows(self, table, within=None):
        return self.role("table", table, within).locator("tbody tr")

    def tick(self, label):
        self.view.locator("label", has=self.view.get_by_text(label, exact=True)).click()

    def clipboard(self):
        """What a paste gives. Reading it by script would need a permission that could hide a failing copy."""
        page = self.page.context.new_page()
        page.set_content("<textarea autofocus></textarea>")
        page.locator("textarea").press("ControlOrMeta+V")
        pasted = page.locator("textarea").input_value()
        page.close()
        return pasted

    def settle(self):
        expect(self.view.locator("main h1")).to_be_visible()
        expect(self.view.get_by_text(re.compile("^ ?Loading "))).to_have_count(0)

    def serious_findings(self):
        """What axe finds serious or critical in the page as it stands."""
        self.settle()
        self.view.evaluate("Promise.allSettled(document.getAnimations().map((each) => each.finished))")
        if not self.view.evaluate("'axe' in window"):
            self.view.evaluate(AXE.read_text(encoding="utf-8"))
        found = self.view.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        return [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"][:3]]
