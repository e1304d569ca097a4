"""Inside a running Airflow, after a real login, on a run that its scheduler made."""

import os
import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.browser.in_airflow import enter_frame, log_in, open_from_navigation


def sidebar_entry(visitor):
    return visitor.page.locator("a[href='/plugin/dq']")


def open_tab(visitor):
    visitor.page.locator("a[href*='/plugin/dq-']:not([rel])", has_text="Data Quality").click()
    enter_frame(visitor)


def test_each_page_works_in_airflows_frame(visitor, airflow):
    open_from_navigation(visitor, airflow, "admin")
    assert visitor.serious_findings() == []
    visitor.link("payments").click()
    visitor.button("Copy SQL").first.click()
    assert '"amount" <= 0' in visitor.clipboard()
    assert visitor.serious_findings() == []
    if folder := os.environ.get("SCREENSHOTS"):
        visitor.page.screenshot(path=f"{folder}/airflow.png")

    visitor.link("12 rows held").click()
    with visitor.page.expect_download() as download:
        visitor.button("Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 13
    visitor.rows("Held rows").first.locator("label").click()
    visitor.button("Resolve").click()
    visitor.button("Resolve", visitor.role("alertdialog")).click()
    expect(visitor.text("Resolved by admin")).to_be_visible()
    assert visitor.serious_findings() == []

    visitor.link("Editor").click()
    visitor.field("Table").fill("payments")
    visitor.button("Profile the table").click()
    visitor.field("Contract id").fill("profiled")
    visitor.link("Review").click()
    visitor.button("Save as v1").click()
    visitor.link("See its versions").click()
    expect(visitor.role("region", "Timeline")).to_contain_text("by admin")


def test_airflows_address_follows_the_frame(visitor, airflow):
    open_from_navigation(visitor, airflow, "admin")
    visitor.link("payments").click()
    visitor.link("Trends").click()
    expect(visitor.page).to_have_url(f"{airflow.url}/plugin/dq/dq/app/contracts/payments")
    visitor.page.evaluate("history.back()")
    expect(visitor.role("article")).to_have_count(3)
    expect(visitor.page).to_have_url(re.compile("/plugin/dq/dq/app/contracts/payments/runs/"))
    visitor.page.reload()
    enter_frame(visitor)
    expect(visitor.role("article")).to_have_count(3)


def test_the_frame_follows_airflows_theme(visitor, airflow):
    open_from_navigation(visitor, airflow, "admin")
    expect(visitor.view.locator("html")).to_have_class("light")
    visitor.page.get_by_role("button", name="User").click()
    visitor.page.get_by_role("menuitem", name="Appearance").click()
    visitor.page.get_by_role("menuitemradio", name="Dark").click()
    expect(visitor.view.locator("html")).to_have_class("dark")
    background = "getComputedStyle(document.documentElement).backgroundColor"
    assert visitor.view.evaluate(background) == visitor.page.evaluate(background)


def test_the_task_link_opens_the_task_in_airflow(visitor, airflow):
    open_from_navigation(visitor, airflow, "admin")
    visitor.link("payments").click()
    visitor.button("Copy link").click()
    assert re.fullmatch(f"{airflow.url}/dags/payments_daily/runs/[^/]+/tasks/check_payments", visitor.clipboard())
    visitor.link("payments_daily › check_payments").click()
    expect(visitor.page.get_by_role("heading", name="check_payments")).to_be_visible()
    expect(visitor.page.locator("iframe")).to_have_count(0)

    open_tab(visitor)
    expect(visitor.role("article")).to_have_count(3)
    expect(visitor.page).to_have_url(re.compile("/tasks/check_payments/plugin/dq-task$"))
    sidebar_entry(visitor).click()
    expect(visitor.page).to_have_url(re.compile(f"^{airflow.url}/plugin/dq"))
    expect(visitor.page.frame_locator("iframe").get_by_role("heading", name="Overview")).to_be_visible()


def test_the_sidebar_leads_back_to_the_overview(visitor, airflow):
    open_from_navigation(visitor, airflow, "viewer")
    visitor.link("payments").click()
    expect(visitor.page).to_have_url(re.compile("/runs/"))
    sidebar_entry(visitor).click()
    expect(visitor.heading("Overview")).to_be_visible()
    visitor.page.evaluate("history.back()")
    expect(visitor.role("article")).to_have_count(3)


def test_a_dag_run_and_each_mapped_instance_show_their_own_results(visitor, airflow):
    run_id = airflow.trigger("payments_by_currency")
    assert airflow.finish("payments_by_currency", run_id).state == "success"
    run = f"/dags/payments_by_currency/runs/{quote(run_id, safe='')}"
    open_from_navigation(visitor, airflow, "viewer")
    visitor.page.goto(airflow.url + run)
    open_tab(visitor)
    rows = [re.compile(r"Failed.*check_currency \[1\]1 failed"), re.compile(r"Passed.*check_currency \[0\]1 passed")]
    expect(visitor.rows("Results")).to_have_text(rows)
    assert visitor.serious_findings() == []

    visitor.page.goto(f"{airflow.url}{run}/tasks/check_currency/mapped/0/details")
    visitor.page.locator("a[rel~=noopener]", has_text="Data Quality").click()
    enter_frame(visitor)
    expect(visitor.heading("1 of 1 check passed")).to_be_visible()
    visitor.page.goto(f"{airflow.url}{run}/tasks/check_currency/mapped/1")
    open_tab(visitor)
    expect(visitor.heading("1 of 1 check failed")).to_be_visible()

    visitor.page.goto(f"{airflow.url}{run}/tasks/done")
    open_tab(visitor)
    expect(visitor.text("This task has recorded no check")).to_be_visible()
    links = airflow.api("GET", f"/dags/payments_by_currency/dagRuns/{run_id}/taskInstances/done/links")
    assert links["extra_links"] == {"Data Quality": None}


def test_an_alerts_link_goes_through_the_login_and_back(visitor, airflow):
    visitor.page.goto(f"{airflow.url}/dq/app/contracts/payments")
    visitor.link("Sign in to Airflow").click()
    visitor.expected_refusal(401)
    log_in(visitor, airflow, "viewer")
    expect(visitor.rows("Checks by run")).to_have_count(10)


def test_a_viewer_is_offered_nothing_that_would_be_refused(visitor, airflow):
    writes = re.compile("Edit|New contract|Resolve$|Release$|Discard$|Select|Start a draft")
    offers = lambda: visitor.view.locator("a, button, label").filter(has_text=writes)  # noqa: E731
    open_from_navigation(visitor, airflow, "viewer")
    expect(visitor.text("Read only")).to_be_visible()
    for link, shown in [("payments", "Bad rows"), ("Versions", "Version 2"), ("Quarantine", "Export CSV")]:
        expect(offers()).to_have_count(0)
        visitor.link(link).click()
        expect(visitor.text(shown).first).to_be_visible()
    expect(offers()).to_have_count(0)
    visitor.view.goto(f"{airflow.url}/dq/app/editor/draft?from=payments@v2")
    expect(visitor.text("Your role can read contracts, but not change them")).to_be_visible()
