"""Histories that are easy to show wrongly. Each has a contract of its own, in one store behind one server."""

import os
import re
from datetime import datetime, timedelta, timezone
from unittest import mock

import pandas as pd
import pytest
from playwright.sync_api import expect

import dq
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.column_metrics import ColumnMetrics, Figure
from dq.core.run import RunContext, now
from dq.service.publish import publish
from dq.service.record import record
from dq.writes.request import Write
from tests.browser.shop import Shop
from tests.browser.test_overview import names, row_of
from tests.browser.visitor import LAPTOP, Visitor
from tests.support.store import report, result
from tests.web.support import dq_serve

POSITIVE = "{rule: valueRange, property: n, severity: blocking, params: {mustBeGreaterThan: 0}}"
SMALL = "{rule: valueRange, name: small, property: id, severity: warning, params: {mustBeLessThan: 2}}"
AFTER_NOON = "{rule: expression, params: {expression: 'EXTRACT(HOUR FROM seen) >= 12'}}"
MARCH = datetime(2026, 3, 1, tzinfo=timezone.utc)


def past_run(id, *statuses, hours_ago, task="load", index=-1, logical_date=None, **fields):
    """Records a report with a check `c<N>` for each status."""
    at = now() - timedelta(hours=hours_ago)
    logical_date = logical_date or at.replace(minute=0, second=0, microsecond=0)
    run = RunContext(id, f"scheduled__{logical_date.isoformat()}", task, index, logical_date=logical_date)
    results = [result(f"payments.c{number}", status) for number, status in enumerate(statuses)]
    return record(report(contract_id=id, results=results, executed_at=at, **fields), run).id


def contract(shop, id, *rules):
    shop.save_contract(f"id: {id}\nversion: 1\ndataset: {id}\nquality: [{', '.join(rules)}]", id)


def write(id, rows, run_id, on_fail):
    write, options = Write(dq.Table(id, "duckdb")), CheckOptions(on_fail=on_fail, max_held="100%")
    sql, run = f"FROM (VALUES {rows}) AS t (id, n)", RunContext(id, run_id, "write")
    try:
        done = publish(
            resolve_backend("duckdb"), write, lambda stage: stage.create_as(sql), contract=id, options=options, run=run
        )
    except dq.ContractViolation as refusal:
        return refusal.report.id
    return done.report.id


def add_histories(shop):
    hourly = [past_run("hourly", "fail" if ago <= 76 else "pass", hours_ago=ago) for ago in range(78, 0, -1)]
    shop.runs["first failure"] = hourly[2]
    # Newest day first, as `--run-backwards` does.
    for day in range(29, -1, -1):
        rows = 300 if day == 9 else 1000 + day * 37 % 23
        past_run("backfilled", "pass", hours_ago=day / 100, logical_date=MARCH + timedelta(days=day), row_count=rows)
    for index, status in enumerate(["pass", "fail", "pass"]):
        shop.runs[index] = past_run("mapped", status, hours_ago=1 - index / 10, index=index, logical_date=MARCH)
    for ago in (3, 2, 1):
        past_run("gated", "fail", "pass", hours_ago=ago)
        past_run("gated", "pass", hours_ago=ago - 0.5, task="gate", select=["*.c0"])
    for hours_ago, status, day in ((2, "fail", 9), (1, "pass", 0)):
        at = MARCH + timedelta(days=day)
        figures = [ColumnMetrics("n", None, 100, 0, [Figure("nullShare", 0.0)])]
        past_run("refilled", status, hours_ago=hours_ago, logical_date=at, column_metrics=figures)
    past_run("twelve", *["fail"] * 12, "pass", hours_ago=1)


def add_queries(shop):
    for id in ("framed", "refused", "replaced"):
        contract(shop, id, POSITIVE)
    dq.check(pd.DataFrame({"n": [1, -1]}), "framed", on_fail="warn", record=True)
    for id, on_fail in (("refused", "fail"), ("replaced", "warn")):
        shop.runs[id] = write(id, "(1, -1)", "monday", on_fail)
        write(id, "(2, -2)", "tuesday", on_fail)
    contract(shop, "warned", POSITIVE, SMALL)
    write("warned", "(1, 1), (2, 2), (3, -3)", "monday", "quarantine")
    contract(shop, "zoned", AFTER_NOON)
    shop.warehouse.run("""
        CREATE TABLE zoned (id INT, seen TIMESTAMPTZ);
        INSERT INTO zoned VALUES (1, '2026-01-01 06:00+00'), (2, '2026-01-01 18:00+00')
    """)
    shop.run("zoned")


def add_files(shop):
    shop.plain("healthy", "crm", days_ago=[0])
    shop.plain("erring", "crm", rows=0, days_ago=[0])
    shop.plain("deleted", "crm", days_ago=[0])
    shop.contract_file("deleted").unlink()
    typos = "\n".join(f"  - {{rule: {rule}, property: code}}" for rule in ("notNul", "uniqe"))
    shop.save_contract(f"id: typos\nversion: 1\nowner: ana@example.com\nquality:\n{typos}", "typos")
    shop.save_contract("id: not_yaml\nowner: ana@example.com\nquality: [", "not_yaml")


@pytest.fixture(scope="module")
def odd_shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("odd_shop"))
    shop.runs = {}
    with mock.patch.dict(os.environ, shop.env):
        for add in (add_histories, add_queries, add_files):
            add(shop)
    return shop


@pytest.fixture(scope="module")
def link(odd_shop):
    with dq_serve(env=os.environ | odd_shop.env) as link:
        yield link


@pytest.fixture
def reader(visitor, link):
    return visitor.sign_in(link)


def test_a_long_failure_shows_its_first_run_and_its_older_pages(reader, odd_shop):
    reader.open("contracts/hourly")
    older = reader.role("region", "Older runs")
    expect(older).to_contain_text("1–30 of 78 runs")
    reader.button("last page, page 3", older).click()
    expect(reader.rows("Checks by run").get_by_role("img")).to_have_count(18)
    expect(reader.rows("Checks by run").get_by_role("img", name="Passed")).to_have_count(2)

    reader.link("payments.c0").click()
    history = reader.role("dialog")
    expect(history).to_contain_text("It has not passed for 76 runs, since")
    expect(history).to_contain_text("1–50 of 78")
    reader.button("next page", history).click()
    expect(reader.rows("The check's history").locator("td:nth-child(2)")).to_have_text(["Failed"] * 26 + ["Passed"] * 2)
    assert reader.serious_findings() == []
    reader.link("Open the first").click()
    expect(reader.page).to_have_url(re.compile(odd_shop.runs["first failure"]))


def test_a_backfills_anomaly_is_on_its_logical_date_even_west_of_greenwich(browser, link):
    with browser.new_context(viewport=LAPTOP, timezone_id="America/Los_Angeles") as context:
        reader = Visitor(context.new_page()).sign_in(link).open("contracts/backfilled")
        dates = reader.role("table", "Checks by run").locator("thead a")
        expect(dates).to_have_text([f"Mar {day}, 00:00 UTC" for day in range(1, 31)])
        chart = reader.role("region", "Rows per run")
        chart.locator("[data-anomaly]").hover(position={"x": 7, "y": 7}, force=True)
        expect(chart.get_by_role("status")).to_contain_text(
            re.compile("Mar 10.*scheduled__2026-03-10.*300 rows, where")
        )
        chart.locator("[data-anomaly]").click(position={"x": 7, "y": 7}, force=True)
        expect(reader.role("region", "Run")).to_contain_text("Logical dateMar 10, 2026")
        expect(reader.role("region", "Run")).to_contain_text("Run idscheduled__2026-03-10T00:00:00+00:00")
    assert reader.errors == []


def test_a_backfill_is_no_recovery_and_a_failure_is_dated_by_its_data(browser, link):
    with browser.new_context(viewport=LAPTOP, timezone_id="America/Los_Angeles") as context:
        reader = Visitor(context.new_page()).sign_in(link)
        marks = row_of(reader, "refilled").locator("a [role=img]")
        expect(marks.last).to_have_accessible_name(re.compile("^Failed.*Mar 10"))
        reader.open("contracts/refilled")
        ticks = reader.role("figure", "Share of NULLs").locator(".recharts-cartesian-axis-tick-value")
        expect(ticks).to_have_text(["Mar 1", "Mar 10", "0%", "50%", "100%"])
    assert reader.errors == []


def test_a_mapped_instance_is_named_and_its_sibling_is_no_later_run(reader):
    expect(row_of(reader, "mapped")).to_contain_text("Map index 1: c0")
    reader.link("mapped").click()
    expect(reader.role("region", "Run")).to_contain_text("Map index1")
    expect(reader.text("has run again since")).to_have_count(0)
    reader.link("Newer").click()
    expect(reader.text("This is map index 2. In the same DAG run, index 1 did not pass.")).to_be_visible()
    reader.link("Open index 1").click()
    expect(reader.heading("1 of 1 check failed")).to_be_visible()


def test_a_gates_passes_do_not_break_up_a_checks_failures(reader):
    reader.open("contracts/gated?check=payments.c0")
    verdicts = reader.rows("The check's history").locator("td:nth-child(2)")
    expect(verdicts).to_have_text(["Failed"] * 3)
    reader.role("dialog").get_by_text("Show 3 runs in which only some checks").click()
    expect(verdicts).to_have_text(["Passed in a partial run", "Failed"] * 3)
    expect(reader.role("dialog")).to_contain_text("It has not passed for 3 runs")
    reader.page.keyboard.press("Escape")
    expect(reader.rows("Checks by run").get_by_role("img", name=re.compile("^Passed.*partial$"))).to_have_count(3)


def test_a_frame_has_no_sql_and_says_why(reader):
    reader.link("framed").click()
    expect(reader.role("article")).to_contain_text("There is no SQL for these rows. The check read a frame or a file")
    expect(reader.button("Copy SQL")).to_have_count(0)


def test_sql_whose_rows_are_gone_says_so(reader, odd_shop):
    for id, why in (("refused", "the refused batch, which is dropped"), ("replaced", "the table as it is now")):
        reader.open(f"contracts/{id}/runs/{odd_shop.runs[id]}")
        warning = reader.role("article").get_by_role("status")
        expect(warning).to_contain_text(re.compile(f"these rows may be gone.*{why}"))
        reader.link("Open the latest run").click()
        expect(reader.rows("Bad rows")).to_contain_text(["-2"])
        expect(warning).to_have_count(0)
        reader.button("Copy SQL").click()
        assert odd_shop.warehouse.run(reader.clipboard()) == [(2, -2)]


def test_a_warnings_sql_says_that_it_misses_held_rows(reader, odd_shop):
    reader.link("warned").click()
    warning = reader.role("article").last
    expect(warning).to_contain_text(re.compile("2 bad rows.*lacks the rows that this run held"))
    reader.button("Copy SQL", warning).click()
    assert odd_shop.warehouse.run(reader.clipboard()) == [(2, 2)]


def test_copied_sql_finds_the_same_rows_outside_utc(reader, odd_shop):
    reader.link("zoned").click()
    reader.button("Copy SQL").click()
    copied = reader.clipboard().replace("SELECT *", "SELECT id")
    assert odd_shop.warehouse.run(f"SET TimeZone = 'Asia/Tokyo'; {copied}") == [(2,)]


def test_a_run_page_that_loses_the_api_says_so_and_drops_its_green_badge(visitor, link):
    visitor.page.clock.install()
    visitor.sign_in(link).link("healthy").click()
    badge = visitor.view.get_by_title("The contract's state now")
    expect(badge).to_have_text("Passed")
    expect(visitor.role("region", "Run")).to_be_visible()
    visitor.page.route("**/dq/api/**", lambda route: route.abort("connectionrefused"))
    visitor.page.clock.run_for(31_000)
    expect(visitor.role("alert").first).to_contain_text("The contract's state now is unknown")
    expect(badge).to_have_count(0)
    visitor.page.unroute("**/dq/api/**")
    visitor.page.clock.run_for(31_000)
    expect(badge).to_have_text("Passed")
    expect(visitor.role("alert")).to_have_count(0)
    visitor.errors[:] = [error for error in visitor.errors if "ERR_CONNECTION_REFUSED" not in error]


def test_an_owner_finds_contracts_that_never_loaded(reader):
    reader.field("Owner").select_option("ana@example.com")
    expect(names(reader)).to_have_text(["not_yaml", "typos"])


def test_a_contract_whose_file_was_deleted_is_not_green(reader):
    expect(row_of(reader, "deleted").locator("td").first).to_have_text("Stale")
    reader.link("deleted").click()
    expect(reader.text("The file of version 1 is gone from the contracts folder.")).to_be_visible()


def test_the_overview_gives_whole_reasons_and_counts_what_it_leaves_out(reader):
    expect(row_of(reader, "erring")).to_contain_text("There is no table erring in")
    expect(row_of(reader, "twelve")).to_contain_text("c0, c1, c2 +9")
    reason = row_of(reader, "typos").get_by_text(re.compile(r"^typos\.v1\.yaml:5: .*'notNull'\?.* \+1 more line$"))
    assert reason.evaluate("(text) => text.scrollHeight <= text.clientHeight")
