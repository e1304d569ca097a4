import re

from playwright.sync_api import expect

from dq.core.links import report_link

AMOUNT = "payments.amount.valueRange"


def test_one_click_goes_from_red_to_the_bad_rows(reader, full_shop):
    reader.link("payments").click()
    expect(reader.heading("2 of 10 checks failed · 1 warned · 1 skipped")).to_be_visible()
    expect(reader.role("article")).to_contain_text([AMOUNT, "currency.acceptedValues", "email.pattern"])
    card = reader.role("article", AMOUNT)
    expect(card.locator("dd")).to_have_text(["12 bad rows", "> 0", "Blocking"])
    expect(card).to_contain_text("a sample of 10 out of 12")
    expect(card.locator("mark")).to_have_text([re.compile(r"^Offending value: -\d+\.\d\d$")] * 10)
    expect(card.locator("mark").first).to_be_in_viewport()

    reader.button("Copy SQL", card).click()
    assert len(full_shop.warehouse.run(reader.clipboard())) == 12


def test_an_alerts_link_opens_the_run(reader, full_shop, monkeypatch):
    monkeypatch.setenv("DQ_BASE_URL", reader.root.removesuffix("/dq/app/"))
    reader.page.goto(report_link(full_shop.latest))
    expect(reader.text("This run departs from earlier ones")).to_be_visible()
    expect(reader.text("600 rows, where")).to_be_visible()
    expect(reader.rows("Skipped checks")).to_contain_text(["another engine (soda)"])
    expect(reader.rows("Passed checks")).to_have_count(7)
    expect(reader.role("region", "By dimension")).to_contain_text("Validity0/3 passed")


def test_an_older_run_points_to_the_latest(reader):
    reader.link("payments").click()
    reader.link("Older").click()
    expect(reader.heading("10 of 10 checks passed · 1 skipped")).to_be_visible()
    expect(reader.text("The contract has run again since")).to_contain_text("Failed")
    reader.link("Open the latest run").click()
    expect(reader.role("article", AMOUNT)).to_be_visible()


def test_a_gates_pass_after_a_failure_does_not_read_as_a_recovery(shop, serve):
    shop.payments(days_ago=1)
    shop.bad_payments(days_ago=0.1)
    shop.run("payments", select=["*.sla.*"])
    visitor = serve()
    history = visitor.rows("Contracts").locator("td:last-child").get_by_role("img")
    expect(history).to_have_count(2)
    expect(history.last).to_have_accessible_name(re.compile("^Failed"))
    visitor.link("payments").click()
    expect(visitor.button("Newer")).to_be_disabled()
    expect(visitor.text("The contract has run again since")).to_have_count(0)

    visitor.link("Trends").click()
    expect(visitor.role("region", "By dimension")).to_contain_text("Validity0/3 passed")
    latency = visitor.rows("Checks by run").filter(has_text="sla.latency").get_by_role("img")
    expect(latency).to_have_count(2)
    visitor.tick("Show 1 run in which only some checks were selected, and passed")
    expect(latency).to_have_count(3)


def test_an_error_gives_its_cause_and_an_old_pass_its_age(reader):
    reader.link("shipments").click()
    expect(reader.heading("4 of 4 checks could not be measured")).to_be_visible()
    expect(reader.role("article").first.locator("dd").first).to_contain_text("shipments")
    reader.page.go_back()
    reader.link("inventory").click()
    expect(reader.text("a run of the DAG inventory_daily was due by")).to_be_visible()
    expect(reader.text("still learning")).to_be_visible()


def test_trends_mark_anomalies_and_link_to_runs(reader, full_shop):
    reader.open("contracts/payments")
    chart = reader.role("region", "Rows per run")
    expect(chart.locator("[data-anomaly]")).to_have_count(1)
    expect(reader.role("region", "By dimension")).to_contain_text("Completeness3/3 passed")
    chart.locator("[data-anomaly]").hover(position={"x": 5, "y": 7}, force=True)
    expect(chart.get_by_role("status")).to_contain_text("600 rows, where")
    chart.locator("[data-anomaly]").click(position={"x": 5, "y": 7}, force=True)
    expect(reader.page).to_have_url(re.compile(f"/runs/{full_shop.latest.id}$"))


def test_the_grid_links_to_a_check_in_a_run_and_to_its_history(reader):
    reader.open("contracts/payments")
    expect(reader.rows("Checks by run")).to_have_count(10)
    worst = reader.rows("Checks by run").first
    expect(worst.get_by_role("img")).to_have_count(25)
    worst.get_by_role("img", name="Failed").first.click()
    expect(reader.role("article")).to_contain_text(["3 bad rows"])
    expect(reader.rows("Passed checks")).to_have_count(0)

    reader.page.go_back()
    reader.link(AMOUNT).click()
    expect(reader.rows("The check's history")).to_have_count(25)
    expect(reader.rows("The check's history").first).to_contain_text("Failed12 bad rows")
    reader.page.go_back()
    expect(reader.role("dialog")).to_have_count(0)


def test_the_keyboard_alone_reaches_the_sql(reader):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(25):
            reader.page.keyboard.press("Tab")
            if target.evaluate("(target) => target === document.activeElement"):
                assert target.evaluate("(target) => getComputedStyle(target).outlineStyle") != "none"
                return
        raise AssertionError(f"Tab did not reach {target}")

    tab_to(reader.link("payments"))
    reader.page.keyboard.press("Enter")
    tab_to(reader.button("Copy SQL").first)
    reader.page.keyboard.press("Enter")
    assert reader.clipboard().startswith("SELECT")


def test_users_text_and_numbers_are_shown_as_they_are(shop, serve):
    markup = '<img src="x"><b>bold</b>'
    shop.warehouse.run(f"""
        CREATE TABLE "a/b?#%" (id BIGINT, "<i>note</i>" TEXT, blank TEXT, nothing TEXT);
        INSERT INTO "a/b?#%" VALUES (9007199254740993, '{markup}', ' ', NULL)
    """)
    shop.save_contract(
        "id: odd.name-1\nversion: 1\ndataset: 'a/b?#%'\nowner: <u>owner</u>\n"
        "quality: [{rule: acceptedValues, property: <i>note</i>, params: {allowedValues: [<s>]}}]",
        "odd.name-1",
    )
    shop.run("odd.name-1")
    visitor = serve()
    visitor.link("odd.name-1").click()
    cells = visitor.rows("Bad rows").locator("td")
    expect(cells).to_have_text(["9007199254740993", f"Offending value: {markup}", '" "', "NULL"])
    expect(visitor.text("Owner <u>owner</u>")).to_be_visible()
    expect(visitor.view.locator("main").locator("img, i, u, s")).to_have_count(0)
    visitor.link("History").click()
    expect(visitor.role("dialog")).to_be_visible()
    visitor.page.reload()
    expect(visitor.rows("The check's history")).to_contain_text(["1 bad row"])
