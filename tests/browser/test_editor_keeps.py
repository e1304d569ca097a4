"""The editor loses nothing and hides nothing. The tests share one server, and each has a contract of its own."""

import os
import re

import pytest
from playwright.sync_api import expect

import dq
from dq.contracts.lint import problems_in
from tests.browser.shop import Shop
from tests.web.support import dq_serve

PEOPLE = """\
# Ask the CRM team before you change this.
id: ID
version: 1
dataset: ID
description: Everyone who has signed up
owner: crm@example.com  # pager
schema:
  - name: ID
    properties:
      - {name: id, logicalType: integer}
      - {name: mail, physicalName: e_mail, classification: restricted}
      - {name: seen_at, logicalType: timestamp}
      - {name: home, properties: [{name: zip, required: true}, {name: city}]}
quality:
  # Agreed with support.
  - {rule: pattern, property: mail, params: {pattern: "@", failIfPercentGreaterThan: 5}}
slaProperties:
  - {property: latency, value: 6, unit: h, element: ID.seen_at}
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.use_git()
    shop.warehouse.run("CREATE TABLE other AS SELECT 1 AS id")
    return shop


@pytest.fixture(scope="module")
def link(shop):
    with dq_serve(env=os.environ | shop.env) as link:
        yield link


@pytest.fixture
def author(visitor, link):
    return visitor.sign_in(link)


def people(shop, id, text=PEOPLE):
    shop.warehouse.run(f"""
        CREATE TABLE {id} AS SELECT range AS id, 'user' || range || '@example.com' AS e_mail,
        now()::TIMESTAMP AS seen_at, {{'zip': '1', 'city': 'a'}} AS home FROM range(30)
    """)
    if text:
        shop.save_contract(text.replace("ID", id), id)
    return f"editor/draft?from={id}@v1"


def step(author, name):
    author.view.get_by_role("navigation", name="Draft").get_by_role("link", name=name).click()


def save(author, shop, id, version):
    step(author, "Review")
    author.button(f"Save as v{version}").click()
    expect(author.text(f"Saved {id}@v{version}")).to_be_visible()
    assert problems_in(shop.contract_file(id, version)) == []
    return dq.Contract.load(shop.contract_file(id, version))


def import_dbt(author, model, columns):
    author.open("editor").field("schema.yml").fill(f"models: [{{name: {model}, columns: [{columns}]}}]")
    author.button("Import the tests").click()


def edit_yaml(author, *replacements):
    author.button("Edit the YAML").click()
    text = author.field("YAML").input_value()
    for old, new in replacements:
        text = text.replace(old, new)
    author.field("YAML").fill(text)
    author.button("Apply").click()


@pytest.mark.parametrize("origin", ["profiled", "imported"])
def test_an_unticked_check_is_gone(author, shop, origin):
    people(shop, origin, text=None)
    if origin == "profiled":
        author.open("editor/draft?backend=duckdb&table=profiled")
    else:
        import_dbt(author, origin, "{name: id, tests: [not_null, unique]}, {name: e_mail, tests: [not_null]}")
    for flag in ("required", "unique"):
        expect(author.field(f"id is {flag}")).to_be_checked()
        author.tick(f"id is {flag}")
    names = {check.name for check in save(author, shop, origin, 1).checks}
    assert f"{origin}.e_mail.notNull" in names
    assert not names & {f"{origin}.id.notNull", f"{origin}.id.unique"}


@pytest.mark.parametrize("origin", ["reprofiled", "reimported"])
def test_a_table_that_has_a_contract_keeps_its_owner_slas_and_classifications(author, shop, origin):
    people(shop, origin)
    if origin == "reprofiled":
        author.open("editor/draft?backend=duckdb&table=reprofiled")
    else:
        import_dbt(author, origin, "{name: e_mail, tests: [not_null]}")
    expect(author.text(f"This draft now builds on {origin}@v1")).to_be_visible()
    saved = save(author, shop, origin, 2)
    assert saved.owner == "crm@example.com"
    assert "{name: mail, physicalName: e_mail, classification: restricted" in saved.text
    assert {f"{origin}.sla.latency", f"{origin}.mail.notNull"} <= {check.name for check in saved.checks}


def test_a_rule_on_a_physical_name_is_tried_and_saved_as_one_new_line(author, shop):
    author.open(people(shop, "commented"))
    expect(author.rows("Columns").nth(1)).to_contain_text("varchar", ignore_case=True)
    expect(author.field("Add a column of the table")).to_have_count(0)
    step(author, "Rules")
    author.link("Add a rule").click()
    author.field("Rule").select_option("unique")
    author.field("Column").select_option("mail")
    author.button("Test on live data").click()
    expect(author.role("status", "Result of the test")).to_contain_text("Passed")
    author.button("Add the rule").click()
    step(author, "Review")
    added = "  - {rule: unique, property: mail, severity: blocking}"
    lines = author.role("region", "Changed lines").locator("div").filter(has_text=re.compile("^[-+]"))
    expect(lines).to_have_text(["-version: 1", "+version: 2", f"+{added}"])
    assert author.serious_findings() == []
    before = shop.contract_file("commented").read_text()
    after = before.replace("version: 1", "version: 2").replace("slaProperties", f"{added}\nslaProperties")
    assert save(author, shop, "commented", 2).text == after


def test_changes_that_look_harmless_are_called_breaking(author, shop):
    author.open(people(shop, "loosened") + "&step=review")
    edit_yaml(
        author,
        ('pattern: "@"', 'pattern: "@", where: id > 9'),
        ("{name: zip, required: true}, ", ""),
        (", classification: restricted", ""),
    )
    expect(
        author.role("list", "Changes").get_by_role("listitem").filter(has_text=re.compile("Breaking"))
    ).to_contain_text(["no longer sensitive: mail", "column removed: home.zip", "pattern on mail where"])


def test_a_version_that_does_not_load_is_shown_and_passed_over(author, shop):
    people(shop, "mended")
    shop.save_contract("id: mended\nversion: 2\nquality: [{rule: notNul}]\n", "mended", 2)
    author.open("contracts/mended/versions")
    expect(author.role("region", "Timeline")).to_contain_text("Version 2Does not load")
    expect(author.view.locator("pre")).to_contain_text("rule: notNul")
    author.link("Start a draft from v1").click()
    author.field("Owner").fill("new@example.com")
    step(author, "Review")
    expect(author.role("region", "Changes")).to_contain_text(re.compile("From v1.*owner changed"))
    expect(author.text("mended@v2 does not load")).to_be_visible()
    save(author, shop, "mended", 3)


def test_a_columns_rules_follow_its_name_and_go_with_it(author, shop):
    author.open(people(shop, "trimmed"))
    author.field("Name of column 2").fill("address")
    author.button("Remove the column seen_at").click()
    expect(author.role("alertdialog")).to_contain_text("The latency SLA")
    author.button("Remove them all").click()
    author.button("Remove the column address").click()
    expect(author.role("alertdialog")).to_contain_text("pattern on address")
    author.button("Remove them all").click()
    assert [check.name for check in save(author, shop, "trimmed", 2).checks] == ["trimmed.home.zip.notNull"]


def test_an_sla_that_would_not_be_measured_has_a_message_at_its_field(author, shop):
    author.open(people(shop, "promised") + "&step=slas")
    value, column = (author.role("cell").filter(has=author.field(f"{name} of SLA 1")) for name in ("Value", "Column"))
    author.field("Value of SLA 1").fill("1,5")
    expect(value).to_contain_text("needs a span of time")
    author.field("Value of SLA 1").fill("1.5")
    author.field("Dataset").fill("other")
    expect(column).to_contain_text("promised.seen_at is not a column of other")
    author.field("Column of SLA 1").select_option("")
    expect(column).to_contain_text("needs the date or timestamp column")
    assert author.serious_findings() == []
    step(author, "Review")
    expect(author.text("This draft cannot be saved yet")).to_be_visible()
    step(author, "SLAs")
    author.field("Column of SLA 1").select_option(label="seen_at")
    assert "other.sla.latency" in [check.name for check in save(author, shop, "promised", 2).checks]


def test_a_proposal_can_be_made_again_after_a_failed_push_and_after_it_is_closed(author, shop):
    def propose(owner):
        author.field("Owner").fill(owner)
        step(author, "Review")
        author.button("Propose on a git branch").click()

    branch = "dq/contract-reproposed-v2"
    author.open(people(shop, "reproposed"))
    away = shop.remote.rename(shop.folder / "away.git")
    try:
        propose("first@example.com")
        expect(author.text("was not pushed")).to_be_visible()
    finally:
        away.rename(shop.remote)
    for owner in ("second@example.com", "third@example.com"):
        author.button("Back to the draft").click()
        propose(owner)
        expect(author.text("Proposed reproposed@v2")).to_be_visible()
        assert owner in shop.git("show", f"{branch}:reproposed/reproposed.v2.yaml", folder=shop.remote)
        shop.git("branch", "-D", branch, folder=shop.remote)


def test_a_proposal_is_shown_before_another_draft_of_the_same_user_replaces_it(author, shop):
    def proposed():
        return shop.git("show", "dq/contract-shared-v2:shared/shared.v2.yaml", folder=shop.remote)

    author.open(people(shop, "shared") + "&step=review")
    edit_yaml(author, ("crm@", "first@"))
    expect(author.role("list", "Changes")).to_contain_text("first@")
    author.button("Propose on a git branch").click()
    author.button("Back to the draft").click()
    edit_yaml(author, ("first@", "second@"))
    expect(author.role("list", "Changes")).to_contain_text("second@")
    expect(author.role("list", "Proposed changes")).to_contain_text("first@")
    author.button("Propose on a git branch").click()
    expect(author.role("alert")).to_contain_text("has proposed shared@v2")
    author.expected_refusal(409)
    assert "first@" in proposed()
    if folder := os.environ.get("SCREENSHOTS"):
        author.page.screenshot(path=f"{folder}/open-proposal.png", full_page=True)
    author.button("Replace the proposal").click()
    expect(author.text("Proposed shared@v2")).to_be_visible()
    assert "second@" in proposed()


def test_a_clash_is_in_view_however_much_the_other_save_changed(author, shop):
    author.open(people(shop, "clashing"))
    author.field("Owner").fill("mine@example.com")
    step(author, "Review")
    expect(author.button("Save as v2")).to_be_visible()
    added = "".join(f"      - {{name: c{number}}}\n" for number in range(20))
    theirs = PEOPLE.replace("ID", "clashing").replace("version: 1", "version: 2").replace("crm@", "theirs@")
    shop.save_contract(theirs.replace("quality:", f"{added}quality:"), "clashing", 2)
    author.button("Save as v2").click()
    author.button("Merge with v2").click()
    author.expected_refusal(409)
    expect(author.text('owner: your "mine@example.com" replaces their "theirs@example.com"')).to_be_in_viewport()
    assert author.serious_findings() == []
    if folder := os.environ.get("SCREENSHOTS"):
        author.page.screenshot(path=f"{folder}/clash.png")


def test_a_profiles_notes_are_shown(author, shop):
    # DuckDB enforces its keys, so its own profiles have no note on a broken one.
    note = "The unique constraint on id is left out, since it is broken: 2 of 30 rows."
    people(shop, "keyless", text=None)
    author.page.route("**/api/profile?*", lambda route: route.fulfill(json=route.fetch().json() | {"notes": [note]}))
    author.open("editor/draft?backend=duckdb&table=keyless")
    expect(author.role("status").filter(has_text="Notes on the profile")).to_contain_text(note)


def test_an_id_that_git_refuses_brings_a_question(author, shop):
    author.open(people(shop, "unreviewed"))
    author.field("Contract id").fill("crm:people")
    step(author, "Review")
    author.button("Propose on a git branch").click()
    expect(author.role("alertdialog")).to_contain_text("git allows no branch named dq/contract-crm:people-v1")
    author.expected_refusal(400)
    assert not shop.contract_file("crm:people").exists()
    author.button("Save without review").click()
    expect(author.text("Saved crm:people@v1")).to_be_visible()


def test_a_draft_that_the_lint_would_reject_is_not_offered_for_saving(author, shop):
    author.open(people(shop, "noted", "id: ID\ndescription: Nothing yet\ncostCentre: 12\n") + "&step=review")
    warning = author.role("status").filter(has_text="This draft cannot be saved yet")
    expect(warning).to_contain_text(re.compile("gives no check.*Line 3: `costCentre` is not read", re.DOTALL))
    expect(author.button("Save as v2")).to_have_count(0)
    edit_yaml(author, ("costCentre: 12", "quality: [{rule: rowCount}]"))
    assert "description: Nothing yet" in save(author, shop, "noted", 2).text


def test_many_unmapped_dbt_tests_are_folded_and_readable(author):
    import_dbt(author, "unmapped", ", ".join(f"{{name: c{n}, tests: [{{own: {{n: {n}}}}}]}}" for n in range(34)))
    expect(author.text("34 dbt tests could not become a rule")).to_be_visible()
    expect(author.rows("Columns").first).to_be_in_viewport()
    author.text("Which, and why").click()
    left_out = author.role("list", "Tests that were left out").get_by_role("listitem")
    expect(left_out).to_have_count(34)
    expect(left_out.first).to_contain_text("own on c0: ")
    expect(author.field("Contract id")).to_be_in_viewport()


def test_what_a_team_a_key_a_base_and_a_variable_give_is_shown_and_saved_as_written(author, shop):
    shop.save_contract("id: base\nschema: [{name: base, properties: [{name: seen_at, required: true}]}]\n", "base")
    text = """\
apiVersion: v3.1.0
kind: DataContract
id: ID
version: 1.0.0
status: active
team: {members: [{username: ann, role: owner}]}
customProperties:
  - {property: extends, value: base@v1}
  - {property: vars, value: {table: ID}}
schema:
  - name: "{{ vars.table }}"
    properties:
      - {name: id, primaryKey: true}
"""
    author.open(people(shop, "standard", text))
    expect(author.field("Owner")).to_have_value("ann")
    for flag in ("required", "unique", "in the primary key"):
        expect(author.field(f"id is {flag}")).to_be_checked()
    expect(author.text("Here: standard")).to_be_visible()
    expect(author.rows("Columns")).to_contain_text(["bigint"], ignore_case=True)
    expect(author.rows("Inherited columns")).to_contain_text([re.compile("seen_at.*base@v1")])
    if folder := os.environ.get("SCREENSHOTS"):
        author.page.screenshot(path=f"{folder}/inherited.png")
    author.field("Description of id").fill("The key")
    step(author, "Rules")
    expect(author.rows("Inherited rules")).to_contain_text([re.compile("notNull.*seen_at.*base@v1")])
    expected = text.replace("ID", "standard").replace("1.0.0", "2.0.0").replace("true}", "true, description: The key}")
    assert save(author, shop, "standard", 2).text == expected
