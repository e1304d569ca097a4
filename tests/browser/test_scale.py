"""What keeps pages quick is that they draw a page's worth, with a few requests. That is counted here, not timed."""

from playwright.sync_api import expect

CONTRACTS, CHECKS = 1000, 2500
MAX_ELEMENTS = 4000


def elements(visitor):
    visitor.settle()
    return visitor.view.locator("*").count()


def test_a_thousand_contracts(shop, serve):
    shop.plain("c0000", "team0", rows=1001, days_ago=[0])
    for number in range(1, CONTRACTS):
        shop.plain(f"c{number:04}", f"team{number % 20}", rows=0, dataset="c0000", days_ago=[] if number % 5 else [0])
    shop.plain("the_last", "team0", rows=0, days_ago=[0])
    visitor = serve()
    calls = []
    visitor.page.on("request", lambda request: "/api/" in request.url and calls.append(request.url))
    visitor.page.reload()
    expect(visitor.text("1–25 of 1,001")).to_be_visible()
    expect(visitor.rows("Contracts").first).to_contain_text("the_last")
    assert elements(visitor) < MAX_ELEMENTS
    assert len(set(calls)) == 2

    visitor.button("last page, page 41").click()
    expect(visitor.rows("Contracts")).to_contain_text(["c0999"])
    visitor.role("searchbox").press_sequentially("c077")
    expect(visitor.rows("Contracts")).to_have_count(10)


def test_a_run_of_2500_checks(shop, serve):
    shop.warehouse.run("CREATE TABLE wide AS SELECT range AS id FROM range(1000)")
    rules = "".join(
        f"  - {{rule: valueRange, property: id, params: {{name: below{bound}, mustBeLessThan: {bound}}}}}\n"
        for bound in range(CHECKS + 899, 899, -1)
    )
    shop.save_contract(f"id: wide\nversion: 1\ndataset: wide\nquality:\n{rules}", "wide")
    shop.run("wide", days_ago=1)
    total = len(shop.run("wide").results)
    visitor = serve()
    visitor.link("wide").click()
    expect(visitor.heading(f"100 of {total:,} checks failed")).to_be_visible()
    expect(visitor.role("article")).to_have_count(50)
    assert elements(visitor) < MAX_ELEMENTS
    visitor.role("article").last.get_by_role("button").click()
    expect(visitor.role("article").last.locator("mark")).to_have_count(10)
    visitor.role("searchbox").press_sequentially("below3210")
    expect(visitor.rows("Passed checks")).to_have_count(1)

    visitor.link("Trends").click()
    expect(visitor.text(f"1–30 of {total:,}")).to_be_visible()
    assert elements(visitor) < MAX_ELEMENTS
    visitor.role("searchbox").press_sequentially("below3210")
    expect(visitor.rows("Checks by run")).to_have_count(1)

    visitor.link("Edit").click()
    visitor.link("Rules (2,500)").click()
    expect(visitor.rows("Rules")).to_have_count(25)
    assert elements(visitor) < MAX_ELEMENTS
