import json
import random
from html.parser import HTMLParser

import pyarrow as pa
import pytest
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from dq.contracts.contract import read_contract
from dq.contracts.export.json_schema import LEFT_OUT, as_json_schema
from dq.contracts.export.markup import as_html, as_markdown
from tests.support.checking import report_of

ORDERS = """
id: orders
owner: shop-team
description: {purpose: What was sold.}
schema:
  - name: orders
    properties:
      - {name: order_id, logicalType: integer, description: The key., primaryKey: true, minimum: 1}
      - {name: state, logicalType: string, allowedValues: [new, "010"], classification: confidential}
      - {name: size, logicalType: number, allowedValues: [1, 2.5], exclusiveMaximum: 2.5}
      - name: buyer
        properties: [{name: zip, logicalType: string, required: true, pattern: "^[0-9]+$", maxLength: 2}]
      - {name: tags, logicalType: array, maxItems: 1, items: {logicalType: string, minLength: 2}}
quality:
  - {rule: notNull, property: size, params: {failIfPercentGreaterThan: 100}}
  - {rule: pattern, property: state, severity: warning, params: {pattern: ^n}}
  - {rule: valueRange, property: size, params: {mustBeLessThan: 0, where: order_id > 99}}
  - {type: text, description: Prices include tax.}
slaProperties:
  - {property: availability, value: 99.9, unit: percent}
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def page_of(contract, format):
    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return Page(as_html(contract) if format == "html" else renderer.render(as_markdown(contract)))


each_page = pytest.mark.parametrize("format", ["markdown", "html"])


@each_page
def test_the_page_says_what_is_promised_in_plain_words(format):
    assert {
        "What was sold.", "shop-team", "The key.", "Whole number", "buyer.zip", "Always has a value.",
        "No two rows have the same value.", "Is “new” or “010”.", "Has at most 2 characters.", "A warning",
        "Is less than 0. Only for rows where order_id > 99.", "A failure above 100% of rows",
        "Stated, but not checked", "Prices include tax.", "99.9 percent",
    } <= set(page_of(read_contract(ORDERS), format).texts)  # fmt: skip


@each_page
def test_a_contracts_text_stays_text(format):
    def page_with(text):
        column = {"name": text, "description": text, "required": True}
        document = {"id": "t", "name": text, "owner": text, "description": text, "schema": [{"properties": [column]}]}
        return page_of(read_contract(json.dumps(document)), format)

    chance, plain = random.Random(20), page_with("a").tags
    pieces = ["<script>", "</td>", "[a](b)", "![", "*", "_", "`", "|", "\\", "# ", "- ", "1. ", "&lt;", "~~", "{{ 1 }}"]
    for _ in range(60):
        text = "".join(chance.choices([*pieces, "a", " a "], k=4)).replace("  ", " ").strip()
        page = page_with(text)

        assert (page.tags, page.texts.count(text) >= 6) == (plain, True), text


@pytest.mark.slow
def test_the_json_schema_takes_exactly_the_rows_that_the_contract_does():
    contract = read_contract(ORDERS)
    schema = as_json_schema(contract)
    Draft202012Validator.check_schema(schema)
    good = {"order_id": 1, "state": "010", "size": 1.0, "buyer": {"zip": "12"}, "tags": ["ab"]}
    others = {
        "order_id": [0, None, 2],
        "state": ["10", None, "new"],
        "size": [2.5, 2.0, None],
        "buyer": [None, {"zip": None}, {"zip": "1x"}, {"zip": "123"}],
        "tags": [None, [], ["a"], [None], ["ab", "cd"]],
    }
    for row in [good, *(good | {name: value} for name, values in others.items() for value in values)]:
        frame = pa.Table.from_pylist([row], pa.Table.from_pylist([good]).schema)

        assert Draft202012Validator(schema).is_valid(row) == (report_of(contract, None, frame).status != "fail"), row
    assert schema[LEFT_OUT] == [
        "orders.order_id.unique", "orders.size.notNull", "orders.state.pattern", "orders.size.valueRange"
    ]  # fmt: skip


def test_the_command_exports_what_a_contract_inherits_too(dq, save_contract):
    save_contract(ORDERS, "orders")
    save_contract("id: t\nextends: orders@v1")

    code, out, err = dq("export", "t", "--format", "jsonschema")

    assert (code, json.loads(out)["required"], "t.order_id.unique" in err) == (0, ["order_id"], True)
    assert "| order_id | The key. | Whole number |" in dq("export", "t")[1]
    assert dq("export", "t", "--format", "html")[1].startswith("<!doctype html>")


def test_the_page_shows_no_placeholder_and_no_rule_that_only_needs_a_column():
    contract = read_contract("""
id: t
quality:
  - {rule: query, property: n, params: {query: "SELECT avg({property}) FROM {object};", returns: value, mustBe: 1}}
  - {rule: expression, property: code, params: {expression: 1 = 0}}
""")
    page = as_markdown(contract)
    assert "SELECT avg(n) FROM t." in page
    assert "| code | Is a column of the table. |" in page
