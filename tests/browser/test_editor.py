import textwrap

from playwright.sync_api import expect

DBT = """\
version: 2
models:
  - name: customers
    columns: [{name: id, tests: [unique]}]
  - name: payments
    columns:
      - name: currency
        data_tests: [not_null, {accepted_values: {values: [EUR, USD, GBP]}}, looks_plausible]
"""


def save(visitor, version):
    visitor.link("Review").click()
    visitor.button(f"Save as v{version}").click()
    expect(visitor.text(f"@v{version}").first).to_contain_text("Saved")


def edit_payments(shop, serve, **env):
    shop.payments()
    visitor = serve(**env)
    visitor.link("payments").click()
    visitor.link("Edit").click()
    expect(visitor.text("Draft of v3")).to_be_visible()
    return visitor


def test_a_profile_becomes_a_contract_that_passes(shop, serve):
    shop.load_payments(200)
    visitor = serve()
    visitor.link("New contract").click()
    expect(visitor.field("Backend")).to_have_value("duckdb")
    expect(visitor.view.locator("datalist option[value$=payments]")).to_have_count(1)
    visitor.field("Table").fill("payments")
    visitor.button("Profile the table").click()
    expect(visitor.rows("Columns")).to_have_count(5)
    visitor.field("Owner").fill("payments@example.com")
    save(visitor, 1)
    report = shop.run("payments@v1")
    assert (report.status, report.owner) == ("pass", "payments@example.com")


def test_columns_and_rules_are_picked_from_live_lists(shop, serve):
    shop.load_payments(200, "amount = -1 WHERE payment_id < 10004")
    visitor = serve().open("editor")
    visitor.link("Start blank").click()
    visitor.field("Contract id").fill("payments")
    visitor.field("Dataset").fill("payments")
    visitor.field("Add a column of the table").select_option("payment_id")
    visitor.tick("payment_id is unique")
    visitor.link("Rules (0)").click()
    visitor.link("Add a rule").click()
    visitor.field("Rule").select_option("valueRange")
    visitor.field("Column").select_option("amount")
    visitor.field("Must be greater than").press_sequentially("0.50")
    visitor.button("Test on live data").click()
    result = visitor.role("status", "Result of the test")
    expect(result).to_contain_text("Failed")
    expect(result.locator("mark")).to_have_count(3)
    assert visitor.serious_findings() == []

    visitor.text("Tolerances").click()
    visitor.field("Warn if greater than").fill("1")
    expect(result).to_have_count(0)
    visitor.button("Add the rule").click()
    save(visitor, 1)
    statuses = {result.check_name: result.status for result in shop.run("payments").results}
    assert statuses == {
        "payments.schema": "pass",
        "payments.payment_id.unique": "pass",
        "payments.amount.valueRange": "warn",
    }


def test_a_new_version_shows_its_diff_and_loses_nothing(shop, serve):
    visitor = edit_payments(shop, serve)
    visitor.link("Rules (4)").click()
    visitor.link("Edit or test acceptedValues on currency").click()
    expect(visitor.field("Allowed values")).to_have_value("EUR\nUSD\nGBP")
    visitor.field("Allowed values").fill("EUR\nUSD\n010\n")
    visitor.button("Apply").click()
    visitor.link("SLAs (1)").click()
    visitor.field("Value of SLA 1").fill("2")
    visitor.page.reload()
    expect(visitor.field("Value of SLA 1")).to_have_value("2")

    visitor.link("Review and save").click()
    changes = visitor.role("list", "Changes").get_by_role("listitem")
    expect(changes.first).to_contain_text("Breaking")
    expect(changes.filter(has_text="GBP")).to_have_count(1)
    expect(changes.filter(has_text="latency")).to_have_count(1)
    visitor.button("Try on duckdb").click()
    expect(visitor.role("region", "On live data")).to_contain_text("200 bad rows (before: passed)")
    shown = visitor.view.locator("pre").text_content()
    save(visitor, 3)
    assert shop.contract_file("payments", 3).read_text() == shown
    for kept in ("Settled card payments", "engine: soda", "010"):
        assert kept in shown

    visitor.link("See its versions").click()
    expect(visitor.role("region", "From v2 to v3")).to_contain_text("GBP")
    expect(visitor.role("region", "Timeline")).to_contain_text("Version 3 Breaking")
    expect(visitor.role("region", "Timeline")).to_contain_text("Version 2 BreakingFirst ran")
    visitor.field("From version").select_option("1")
    expect(visitor.role("region", "From v1 to v3")).to_contain_text("CHF")


def test_a_dbt_file_is_imported_and_what_was_left_is_listed(shop, serve):
    shop.load_payments(10)
    visitor = serve().open("editor")
    visitor.field("dbt file").set_input_files({"name": "schema.yml", "mimeType": "text/yaml", "buffer": DBT.encode()})
    expect(visitor.field("schema.yml")).to_have_value(DBT)
    visitor.button("Import the tests").click()
    visitor.field("Model").select_option("payments")
    visitor.button("Import the tests").click()
    expect(visitor.text("looks_plausible on currency")).to_be_visible()
    save(visitor, 1)
    assert "payments.currency.acceptedValues" in [result.check_name for result in shop.run("payments").results]


def test_a_bad_rule_is_explained_and_edits_can_be_undone(shop, serve):
    visitor = edit_payments(shop, serve)
    visitor.link("Rules (4)").click()
    visitor.link("Edit or test pattern on email").click()
    visitor.field("Pattern").fill("(")
    visitor.button("Apply").click()
    visitor.link("Review").click()
    expect(visitor.role("alert")).to_contain_text("is not a regex")
    expect(visitor.button("Save as v3")).to_have_count(0)
    visitor.expected_refusal(400)
    visitor.button("Undo all edits").click()
    visitor.button("Throw them away").click()
    expect(visitor.button("Save as v3")).to_be_visible()


def test_a_proposal_is_pushed_to_a_branch(shop, serve):
    shop.use_git()
    visitor = edit_payments(shop, serve)
    visitor.field("Owner").fill("new@example.com")
    visitor.link("Review").click()
    visitor.button("Propose on a git branch").click()
    expect(visitor.text("Open a pull request for the branch dq/contract-payments-v3")).to_be_visible()
    proposed = shop.git("show", "dq/contract-payments-v3:payments/payments.v3.yaml", folder=shop.remote)
    assert "new@example.com" in proposed
    assert not shop.contract_file("payments", 3).exists()


def test_a_rule_from_another_package_gets_its_form(shop, serve, tmp_path):
    (tmp_path / "own_rule.py").write_text(
        textwrap.dedent('''
        from typing import Literal
        from pydantic import Field
        from dq.rules.builtin.not_null import NotNull

        class Filled(NotNull):
            """The column is filled in."""
            rule_name = "filled"
            urgency: Literal["low", "high"] = Field(description="How soon to look.")
            paged: bool = False
            team_size: int | None = None
        ''')
    )
    (package := tmp_path / "own_rule-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: own_rule\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[dq.rules]\nfilled = own_rule:Filled\n")
    visitor = edit_payments(shop, serve, PYTHONPATH=str(tmp_path))
    visitor.link("Rules (4)").click()
    visitor.link("Add a rule").click()
    visitor.field("Rule").select_option("filled")
    expect(visitor.text("How soon to look.")).to_be_visible()
    visitor.field("Column").select_option("email")
    visitor.field("Urgency").select_option("high")
    visitor.field("Paged").select_option("true")
    visitor.field("Team size").fill("4")
    visitor.button("Test on live data").click()
    expect(visitor.role("status", "Result of the test")).to_contain_text("Passed")
    visitor.button("Add the rule").click()
    save(visitor, 3)
    for line in ("urgency: high", "paged: true", "teamSize: 4"):
        assert line in shop.contract_file("payments", 3).read_text()


def test_a_draft_starts_on_the_backend_that_the_contract_last_ran_on(shop, serve, postgres):
    postgres.run("CREATE TABLE orders AS SELECT 1::smallint AS id")
    shop.env["DQ_DWH_DSN"] = postgres.url
    shop.load_payments(1)
    shop.plain("orders", "sales", rows=0)
    shop.run("orders", backend="postgres_dwh")
    visitor = serve().open("editor/draft?from=orders@v1")
    expect(visitor.field("Backend")).to_have_value("postgres_dwh")
    expect(visitor.rows("Columns")).to_contain_text(["smallint"], ignore_case=True)
    visitor.field("Backend").select_option("duckdb")
    expect(visitor.text("duckdb has no table orders")).to_be_visible()
