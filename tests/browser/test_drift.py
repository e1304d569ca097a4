"""The charts of a column's figures."""

import os
import re

from playwright.sync_api import expect

CALLS = """\
id: calls
version: 1
dataset: calls
quality:
  - {rule: rowCount}
  - {rule: drift, property: region}
  - {rule: drift, property: seconds}
"""


def test_a_changed_unit_and_a_lost_category_are_charted(shop, serve):
    shop.save_contract(CALLS, "calls")
    rows = "SELECT 60 + range % 100 AS seconds, '<b>' || range % 8 AS region FROM range(400)"
    shop.warehouse.run(f"CREATE TABLE calls AS {rows}")
    for days_ago in range(23, 0, -1):
        shop.run("calls", days_ago=days_ago)
    shop.warehouse.run("UPDATE calls SET seconds = seconds / 60; DELETE FROM calls WHERE region = '<b>7'")
    drifted = shop.run("calls")

    visitor = serve().open("contracts/calls")
    charts = visitor.role("region", "Drift").get_by_role("figure")
    expect(charts).to_have_count(6)
    expect(charts.first).to_contain_text(re.compile("Share of “<b>7”Latest: 0%, where [\\d.]+% to [\\d.]+% is usual"))
    visitor.button("Show more (4 left)").click()
    expect(charts).to_have_count(10)

    visitor.field("Column").select_option(label="seconds · drifting")
    mean = visitor.role("figure", "Mean")
    expect(mean).to_contain_text("where 98.55 to 120.5 is usual")
    expect(mean.locator("[data-anomaly]")).to_have_count(1)
    expect(mean.locator(".recharts-area-area")).to_be_visible()
    expect(visitor.role("figure", "Share of NULLs").locator("[data-anomaly]")).to_have_count(0)
    assert visitor.serious_findings() == []
    if folder := os.environ.get("SCREENSHOTS"):
        visitor.page.screenshot(path=f"{folder}/drift.png", full_page=True)

    chart = mean.locator(".recharts-wrapper")
    latest = {"x": chart.bounding_box()["width"] - 10, "y": 40}
    chart.hover(position=latest)
    expect(mean.get_by_role("status")).to_contain_text("where 98.55 to 120.5 is usual")
    chart.click(position=latest)
    expect(visitor.page).to_have_url(re.compile(f"/runs/{drifted.id}"))
    expect(visitor.role("article", "calls.seconds.drift")).to_contain_text("the median is 2, where 98.1 to 119.9")
