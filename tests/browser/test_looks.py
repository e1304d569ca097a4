"""Every view, in both themes and at both widths. `SCREENSHOTS=folder` keeps a picture of each."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.visitor import LAPTOP, PHONE

DRAFT = "editor/draft?from=payments@v1"
VIEWS = {
    "overview": "",
    "run": "contracts/payments/runs/{latest}",
    "trends": "contracts/payments",
    "check": "contracts/payments?check=payments.amount.valueRange",
    "versions": "contracts/payments/versions",
    "broken": "contracts/coupons",
    "incidents": "incidents",
    "quarantine": "quarantine",
    "start": "editor",
    "columns": DRAFT,
    "rules": f"{DRAFT}&step=rules",
    "rule": f"{DRAFT}&step=rules&rule=1",
    "slas": f"{DRAFT}&step=slas",
    "review": f"{DRAFT}&step=review",
}
SCROLLING_SIDEWAYS = """[...document.querySelectorAll("table, nav")]
    .filter((each) => each.scrollWidth > each.parentElement.clientWidth + 1).map((each) => each.ariaLabel)"""
AS_WIDE_AS_THE_DATA = {"Bad rows", "Held rows", "Checks by run"}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_is_accessible_and_fits(visitor, full_shop, full_shop_link, name):
    page = visitor.page
    visitor.root, _, token = full_shop_link.partition("#")
    page.set_viewport_size(PHONE)
    visitor.open(f"{VIEWS[name].format(latest=full_shop.latest.id)}#{token}")
    visitor.settle()
    page.wait_for_load_state("networkidle")
    for screen, theme in [(PHONE, "light"), (PHONE, "dark"), (LAPTOP, "dark"), (LAPTOP, "light")]:
        page.set_viewport_size(screen)
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_class(theme)
        findings = visitor.serious_findings()
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{theme}-{screen['width']}.png", full_page=True)
        assert findings == [], (screen, theme)
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        assert set(page.evaluate(SCROLLING_SIDEWAYS)) <= AS_WIDE_AS_THE_DATA, screen
    expect(visitor.role("alert")).to_have_count(1 if name == "broken" else 0)


def test_the_chosen_theme_is_remembered(reader):
    reader.button("Switch between light and dark").click()
    reader.page.reload()
    expect(reader.view.locator("html")).to_have_class("dark")


def test_a_narrowed_grid_shows_the_newest_run_and_wraps_names_at_their_dots(reader):
    reader.open("contracts/payments")
    row = reader.rows("Checks by run").filter(has_text="acceptedValues")
    row.wait_for()
    reader.page.set_viewport_size(PHONE)
    reader.heading("Checks by run").evaluate("(heading) => heading.scrollIntoView()")
    expect(row.get_by_role("img").last).to_be_in_viewport()
    lines_of_last_word = """(name) => {
        const range = document.createRange();
        range.selectNode(name.lastChild);
        return range.getClientRects().length;
    }"""
    assert row.locator("th span").evaluate(lines_of_last_word) == 1
