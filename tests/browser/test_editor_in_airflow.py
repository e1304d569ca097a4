"""Two named users edit one contract at the same time, inside Airflow."""

import os
import re

import pytest
from playwright.sync_api import expect

import dq
from tests.browser.in_airflow import enter_frame


@pytest.fixture
def editing(airflow, airflow_shop, visitor, second_visitor):
    """Gives Ann and Bo, each at a draft of a new contract's second version."""

    def start(id):
        airflow_shop.plain(id, "sales")
        for someone, user in ((visitor, "ann"), (second_visitor, "bo")):
            someone.page.context.add_cookies([{"name": "_token", "value": airflow.token(user), "url": airflow.url}])
            someone.page.goto(f"{airflow.url}/plugin/dq/dq/app/contracts/{id}/versions")
            enter_frame(someone)
            someone.link("Start a draft from v1").click()
            expect(someone.text("Draft of v2")).to_be_visible()
        return visitor, second_visitor

    return start


def test_a_proposed_version_is_not_saved_by_another_and_is_in_the_timeline(editing, airflow_shop):
    ann, bo = editing("orders")
    for someone, owner in ((ann, "ann@example.com"), (bo, "bo@example.com")):
        someone.field("Owner").fill(owner)
        someone.link("Review").click()
    ann.button("Propose on a git branch").click()
    expect(ann.text("Proposed orders@v2")).to_be_visible()
    bo.button("Save as v2").click()
    expect(bo.role("alert")).to_contain_text("ann has proposed orders@v2 on the branch dq/contract-orders-v2")
    bo.expected_refusal(409)
    expect(bo.field("Owner")).to_have_value("bo@example.com")

    bo.view.evaluate("history.go(-2)")
    timeline = bo.role("region", "Timeline")
    expect(timeline).to_contain_text(re.compile("Version 2Awaits review.*by ann.*-> ann@example.com"))
    assert bo.serious_findings() == []
    airflow_shop.git("pull", "--quiet", "--ff-only", "origin", "dq/contract-orders-v2")
    assert dq.Contract.load(airflow_shop.contract_file("orders", 2)).owner == "ann@example.com"


def test_a_version_that_was_saved_meanwhile_is_merged_into_the_draft(editing, airflow_shop):
    ann, bo = editing("refunds")
    ann.field("Owner").fill("ann@example.com")
    bo.field("Description of id").fill("From the till")
    for someone in (ann, bo):
        someone.link("Review").click()
        expect(someone.button("Save as v2")).to_be_visible()
    ann.button("Save as v2").click()
    expect(ann.text("Saved refunds@v2")).to_be_visible()
    bo.button("Save as v2").click()
    expect(bo.text("v2 was saved while you were editing")).to_be_visible()
    bo.expected_refusal(409)
    bo.button("Merge with v2").click()
    expect(bo.role("list", "Their changes")).to_contain_text("ann@example.com")
    expect(bo.role("list", "Changes").get_by_role("listitem")).to_contain_text(["id description"])
    if folder := os.environ.get("SCREENSHOTS"):
        bo.page.screenshot(path=f"{folder}/merged.png")
    bo.button("Save as v3").click()
    bo.link("See its versions").click()
    expect(bo.role("region", "Timeline")).to_contain_text(re.compile("Version 3.*by bo.*Version 2.*by ann"))
    saved = dq.Contract.load(airflow_shop.contract_file("refunds", 3))
    assert (saved.owner, "From the till" in saved.text) == ("ann@example.com", True)
