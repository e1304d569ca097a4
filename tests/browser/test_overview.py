import re

from playwright.sync_api import expect


def names(visitor):
    return visitor.rows("Contracts").locator("td:nth-child(2) > div:first-child > a:first-child")


def row_of(visitor, id):
    return visitor.rows("Contracts").filter(has=visitor.link(id))


def test_what_needs_attention_comes_first(reader):
    expect(names(reader)).to_have_text(
        ["payments", "shipments", "coupons", "inventory", "sessions", "refunds", "customers", "orders"]
    )
    expect(reader.rows("Contracts").locator("td:first-child")).to_have_text(
        ["Failed", "Error", "Broken file", "Overdue", "Warning", "Never run", "Passed", "Passed"]
    )
    expect(reader.text("4 of 8 contracts need attention")).to_be_visible()
    expect(row_of(reader, "coupons")).to_contain_text("Did you mean 'notNull'?")


def test_a_contract_shows_how_it_stands(reader):
    payments = row_of(reader, "payments")
    for text in ("payments@example.com", "70%", "7 of 10", "Anomaly", "15 rows held", "amount.valueRange"):
        expect(payments).to_contain_text(text)
    expect(payments.get_by_title("Passed: payments.sla.latency").last).to_be_visible()
    history = payments.locator("td:last-child")
    expect(history.get_by_role("img")).to_have_count(12)
    expect(history.get_by_role("img", name="Failed")).to_have_count(2)
    expect(row_of(reader, "inventory").locator("time")).to_have_text("4 days ago")


def test_only_a_current_pass_is_green(shop, serve):
    shop.plain("fresh", "a", days_ago=[0])
    shop.plain("never", "a")
    shop.plain("erring", "a", rows=0, days_ago=[0])
    shop.payments(days_ago=9)
    visitor = serve()

    def colour(id):
        badge = row_of(visitor, id).locator("td:first-child > span")
        return badge.evaluate("(badge) => getComputedStyle(badge).backgroundColor")

    assert colour("fresh") not in [colour(id) for id in ("never", "erring", "payments")]
    stale = row_of(visitor, "payments")
    expect(stale.get_by_title("Stale: payments.sla.latency").last).to_be_visible()
    expect(stale.get_by_role("img").last).to_have_accessible_name("Stale: now")


def test_held_rows_need_attention_after_the_contract_passes_again(shop, serve):
    shop.bad_payments(on_fail="quarantine", days_ago=1)
    shop.payments()
    shop.plain("a_warning", "a", rows=1001, days_ago=[0])
    visitor = serve()
    expect(names(visitor)).to_have_text(["payments", "a_warning"])
    expect(visitor.text("1 of 2 contracts needs attention")).to_be_visible()


def test_search_and_filters_are_in_the_address_and_back_undoes_them(reader):
    reader.field("Owner").select_option("supply@example.com")
    expect(names(reader)).to_have_text(["shipments", "inventory"])
    reader.button("1 Overdue or stale").click()
    expect(names(reader)).to_have_text(["inventory"])
    reader.page.reload()
    expect(names(reader)).to_have_text(["inventory"])
    reader.page.go_back()
    expect(names(reader)).to_have_text(["shipments", "inventory"])
    reader.page.go_back()

    reader.role("searchbox").press_sequentially("PAYMENTS")
    expect(names(reader)).to_have_text(["payments", "refunds"])
    expect(reader.page).to_have_url(re.compile(r"\?q=PAYMENTS$"))
    reader.role("searchbox").fill("nothing like it")
    reader.link("Clear the filters").click()
    expect(names(reader)).to_have_count(8)
    expect(reader.role("searchbox")).to_have_value("")


def test_an_empty_installation_says_what_to_do(serve):
    visitor = serve()
    expect(visitor.text("dq demo --serve")).to_be_visible()
    visitor.link("Quarantine").click()
    expect(visitor.text('on_fail="quarantine"')).to_be_visible()
    assert visitor.serious_findings() == []
