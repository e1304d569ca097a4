from playwright.sync_api import expect


def test_what_is_not_covered_leads_to_a_draft(shop, serve):
    shop.payments(50)
    shop.warehouse.run(
        "ALTER TABLE payments ADD COLUMN channel TEXT; CREATE SCHEMA crm; CREATE TABLE crm.leads AS SELECT 1 AS id;"
        'CREATE TABLE crm."<b>notes" AS SELECT 1 AS id'
    )
    shop.save_contract("id: notes\ndataset: crm.<b>notes\nquality: [{rule: notNull, property: id}]", "notes")
    visitor = serve()
    visitor.link("Coverage").click()
    expect(visitor.text("Contracts describe 2 of 3 tables")).to_be_visible()
    expect(visitor.rows("Tables with gaps")).to_contain_text(["crm.leadsThe whole table", "channel"])
    expect(visitor.rows("Contracts that do not run")).to_contain_text(["notesNever run"])
    assert visitor.serious_findings() == []

    visitor.role("textbox", "Tables").fill("crm.*")
    visitor.button("Show").click()
    expect(visitor.text("Contracts describe 1 of 2 tables")).to_be_visible()
    visitor.link("Draft a contract").click()
    expect(visitor.field("Dataset")).to_have_value("crm.leads")
