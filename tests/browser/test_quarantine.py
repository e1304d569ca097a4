import csv
import re

from playwright.sync_api import expect


def held(shop, serve, *changes, **env):
    shop.env |= env
    shop.bad_payments(600, *changes, on_fail="quarantine")
    visitor = serve()
    visitor.link("15 rows held").click()
    return visitor


def still_held(shop):
    found = shop.warehouse.run("SELECT payment_id FROM payments__quarantine WHERE dq_state = 'open' ORDER BY 1")
    return [id for (id,) in found]


def select(visitor, *texts):
    for text in texts:
        visitor.rows("Held rows").filter(has_text=text).locator("label").click()


def confirm(visitor, verb, question):
    visitor.button(verb).click()
    visitor.button(verb, visitor.role("alertdialog", question)).click()


def test_held_rows_are_a_table_by_dataset_check_and_state(reader):
    reader.link("Quarantine").click()
    expect(reader.rows("Held rows")).to_have_count(15)
    expect(reader.role("navigation", "Datasets and checks").get_by_role("link")).to_have_text(
        ["payments 15", "amount.valueRange 12", "currency.acceptedValues 3"]
    )
    reader.link("currency.acceptedValues 3").click()
    expect(reader.rows("Held rows").locator("mark")).to_have_text(["Offending value: usd"] * 3)
    expect(reader.role("columnheader", "created_at")).to_be_visible()
    reader.link("Released (0)").click()
    expect(reader.text("No released rows here")).to_be_visible()
    reader.page.go_back()
    expect(reader.rows("Held rows")).to_have_count(3)


def test_resolving_records_who_and_when(shop, serve):
    visitor = held(shop, serve)
    expect(visitor.button("Resolve")).to_be_disabled()
    select(visitor, "10050", "10100")
    visitor.button("Resolve").click()
    assert visitor.serious_findings() == []
    visitor.page.keyboard.press("Escape")
    expect(visitor.button("Resolve")).to_be_focused()

    confirm(visitor, "Resolve", "Resolve 2 rows?")
    expect(visitor.text("Resolved 2 rows.")).to_be_visible()
    expect(visitor.link("Open (13)")).to_be_visible()
    visitor.link("Resolved (2)").click()
    expect(visitor.rows("Held rows")).to_contain_text(
        [re.compile(r"Resolved by \S.*, (just now|\d+ minutes? ago)")] * 2
    )


def test_release_publishes_fixed_rows_and_keeps_the_others(shop, serve):
    shop.bad_payments()
    shop.publish_payments()
    shop.warehouse.run("UPDATE settled__quarantine SET amount = 1 WHERE payment_id = 10050")
    visitor = serve().open("quarantine")
    select(visitor, "10050", "10100")
    confirm(visitor, "Release", "Release 2 rows?")
    expect(visitor.text("Released 1 row. Still failing: 1.")).to_be_visible()
    expect(visitor.link("Released (1)")).to_be_visible()
    assert shop.warehouse.run("SELECT payment_id FROM settled WHERE payment_id IN (10050, 10100)") == [(10050,)]


def test_totals_are_true_and_select_all_reaches_unlisted_rows(shop, serve):
    visitor = held(shop, serve, DQ_QUARANTINE_LIMIT="5")
    visitor.link("amount.valueRange 12").click()
    expect(visitor.rows("Held rows")).to_have_count(5)
    expect(visitor.text("5 of these 12 rows are listed here")).to_be_visible()
    visitor.button("Select all 12").click()
    confirm(visitor, "Discard", "Discard 12 rows?")
    expect(visitor.text("Discarded 12 rows.")).to_be_visible()
    expect(visitor.link("Discarded (12)")).to_be_visible()
    assert still_held(shop) == [10007, 10207, 10407]


def test_discarding_all_open_rows_spares_resolved_ones(shop, serve):
    visitor = held(shop, serve)
    select(visitor, "10050")
    confirm(visitor, "Resolve", "Resolve 1 row?")
    visitor.button("Select all 14").click()
    confirm(visitor, "Discard", "Discard 14 rows?")
    expect(visitor.link("Discarded (14)")).to_be_visible()
    assert still_held(shop) == [10050]

    visitor.link("Resolved (1)").click()
    visitor.button("Select all 1").click()
    confirm(visitor, "Discard", "Discard 1 row?")
    expect(visitor.link("Discarded (15)")).to_be_visible()
    assert still_held(shop) == []


def test_select_all_spares_rows_that_were_held_since_they_were_counted(shop, serve):
    visitor = held(shop, serve)
    visitor.button("Select all 15").click()
    shop.bad_payments(700, on_fail="quarantine")
    waiting = still_held(shop)
    confirm(visitor, "Discard", "Discard 15 rows?")
    expect(visitor.text("not 15. Look at them, and ask again.")).to_be_visible()
    visitor.expected_refusal(409)
    assert still_held(shop) == waiting


def test_the_export_follows_the_filter_and_holds_no_formula(shop, serve):
    visitor = held(shop, serve, "currency = '=1+1' WHERE currency = 'usd'")
    visitor.link("currency.acceptedValues 3").click()
    expect(visitor.rows("Held rows")).to_have_count(3)
    with visitor.page.expect_download() as download:
        visitor.button("Export CSV").click()
    assert download.value.suggested_filename == "payments-held-rows.csv"
    rows = csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines())
    assert [row["currency"] for row in rows] == ["'=1+1"] * 3
