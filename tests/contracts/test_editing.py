import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dq.contracts.contract import read_contract
from dq.contracts.diff.changes import compare
from dq.contracts.edit.draft import Draft, DraftCheck, DraftColumn
from dq.contracts.edit.editing import from_draft, to_draft
from dq.contracts.edit.in_place import edited_source
from dq.contracts.parse.keys import UNREAD
from dq.contracts.parse.odcs_schema import violations
from dq.core.errors import ContractError
from tests.support.lossless import meaning, scalars, through_the_editor

SHORT = """
id: orders
version: v3
owner: orders-team@example.com
domain: sales
costCentre: 0470
customProperties: [{property: tier, value: gold}]
schema:
  - name: orders
    retired: false
    properties:
      - {name: id, logical_type: integer, required: yes, unique: true, description: The key, x-source: erp}
      - {name: state, quality: [{type: custom, engine: soda, implementation: "missing_count(state) = 0"}]}
      - name: total
        logicalType: decimal(10,2)
        quality: [{type: library, metric: valueRange, severity: error, arguments: {mustBeGreaterThan: 0.10}}]
quality:
  - {rule: acceptedValues, property: state, description: Known states, params: {allowedValues: [010, NO, 1.0, "", a]}}
  - {rule: valueRange, property: id, severity: warning, params: {mustBeLessThan: 9007199254740993}}
  - {rule: notNull, property: undeclared}
  - {metric: nullValues, property: total, mustBe: 0, where: "state = 'a'"}
  - {type: sql, name: big, query: total > 45, arguments: {warnIfGreaterThan: 1}}
  - {type: sql, name: strays, query: "SELECT * FROM {object} WHERE id < 0"}
  - {type: custom, engine: airflow_dq, implementation: {rule: rowCount, ticket: OPS-1}}
  - {type: text, description: Totals agree with the ledger.}
sla:
  - {property: availability, value: 99.90, unit: percent}
"""
ODCS = """
apiVersion: v3.1.0
kind: DataContract
id: 53581432-6c55-4ba2-a65f-72344a91553a
version: 1.4.2
status: draft
description: {purpose: "Two lines,\\nhere."}
team: {members: [{username: ann, role: owner}]}
servers: [{server: prod, type: duckdb, database: prod.duckdb}]
schema:
  - name: Orders
    physicalName: orders_v1
    properties:
      - {name: id, primaryKey: true, required: false, quality: &shared [{metric: nullValues, mustBe: 0}]}
      - {name: price, logicalType: number, logicalTypeOptions: {minimum: 0.50, maximum: 1e3}, quality: *shared}
      - {name: customer, physicalName: cust_id, relationships: [{to: customers.id}], classification: restricted}
    quality:
      - {metric: rowCount, mustBeBetween: [1, 100], dimension: coverage}
      - {type: sql, query: "SELECT COUNT(*) FROM {object}", mustBeGreaterThan: 0}
  - name: customers
    properties:
      - {name: id, logicalType: string, required: true, examples: [007]}
slaProperties:
  - {property: latency, value: 4, unit: d, element: customers.seen_at, driver: regulatory}
"""


@pytest.mark.parametrize("text", [SHORT, ODCS], ids=["short", "odcs"])
def test_a_contract_comes_through_the_editor_as_valid_odcs_with_the_same_meaning(text):
    contract = read_contract(text)
    saved = through_the_editor(contract)
    assert meaning(saved) == meaning(contract)
    assert violations(saved.document) == []
    assert compare(contract, saved) == []
    assert through_the_editor(saved).text == saved.text


def test_an_odcs_document_is_written_back_as_it_was():
    contract = read_contract(ODCS)
    saved = through_the_editor(contract)
    assert {key: value for key, value in saved.document.items() if key != "customProperties"} == contract.document
    assert "minimum: 0.50\n" in saved.text


def test_the_short_form_loses_only_its_shorthand():
    contract = read_contract(SHORT)
    saved = through_the_editor(contract)
    lost = set(scalars(contract.document)) - set(scalars(saved.document))
    assert lost == {"v3", "yes", "library", "error", "sql", "airflow_dq"}
    assert saved.document["domain"] == "sales"
    assert {"property": "costCentre", "value": "0470", "description": UNREAD} in saved.document["customProperties"]
    key, state, _ = saved.document["schema"][0]["properties"]
    assert key["customProperties"] == [{"property": "x-source", "value": "erp", "description": UNREAD}]
    assert "logicalType" not in state


@pytest.mark.parametrize(
    "rule",
    [
        "{metric: nullValues, property: a}",
        "{rule: duplicateCount, property: a, mustBeLessThan: 5, unit: percent, ticket: OPS-1}",
        "{metric: invalidValues, property: a, validValues: [x], mustBeLessThan: 9, mustNotBe: 3}",
        "{metric: missingValues, property: a, params: {mustBe: 1}}",
        "{rule: rowCount, mustBeGreaterThan: 5}",
        "{metric: rowCount}",
        "{query: 'SELECT MAX(a) FROM t', mustBeLessThan: 5, mustBeGreaterThan: 1}",
        "{engine: soda, implementation: x, property: a}",
    ],
)
def test_loosely_written_rules_become_valid_odcs_and_no_stricter_or_looser(rule):
    contract = read_contract(f"id: t\nschema: [{{name: t, properties: [{{name: a}}]}}]\nquality: [{rule}]")
    saved = through_the_editor(contract)
    assert violations(saved.document) == []
    assert [check.name for check in saved.checks] == [check.name for check in contract.checks]
    assert not any(change.breaking for change in compare(contract, saved) + compare(saved, contract))


def test_slas_keep_their_severity_and_scope():
    sla = "{property: latency, value: 6, unit: h, element: at, severity: blocking, timezone: Asia/Tokyo, where: a > 1}"
    contract = read_contract(f"id: t\nslaProperties: [{sla}]")
    saved = through_the_editor(contract)
    assert violations(saved.document) == []
    assert meaning(saved) == meaning(contract)
    assert to_draft(saved).sla[0].severity == "blocking"


def test_a_draft_has_the_fields_that_clients_of_airflow_dq_read():
    draft = to_draft(read_contract(SHORT)).model_dump()
    assert (draft["id"], draft["version"], draft["dataset"]) == ("orders", 3, "orders")
    assert [(column["name"], column["logical_type"], column["required"]) for column in draft["columns"]] == [
        ("id", "integer", True),
        ("state", "any", False),
        ("total", "number", False),
    ]
    assert {"rule": "notNull", "column": "undeclared", "severity": "blocking"} in draft["checks"]
    assert draft["checks"][1]["params"] == {"allowedValues": ["010", "NO", "1.0", "", "a"]}
    assert draft["sla"] == [{"property": "availability", "value": "99.90", "unit": "percent"}]
    assert draft["extra"]["customProperties"] == [{"property": "tier", "value": "gold"}]


def test_a_new_draft_is_written_as_airflow_dq_wrote_it_with_the_severity_stated():
    columns = [{"name": "total", "logicalType": "number", "unique": True}]
    checks = [{"rule": "valueRange", "column": "total", "params": {"mustBeGreaterThan": 0}}]
    checks += [{"rule": "notNull", "column": "other", "severity": "blocking"}]
    draft = Draft(id="order-totals", dataset="public.orders", version=2, owner="a@b.c", columns=columns, checks=checks)
    custom = {"type": "custom", "engine": "airflow-dq"}
    in_range = {"implementation": {"rule": "valueRange", "params": {"mustBeGreaterThan": 0}}, "severity": "warning"}
    not_null = {"implementation": {"rule": "notNull", "property": "other"}, "severity": "blocking"}
    assert yaml.safe_load(from_draft(draft).text) == {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": "order-totals",
        "version": "2.0.0",
        "status": "active",
        "customProperties": [
            {"property": "dqVersion", "value": 2},
            {"property": "dataset", "value": "public.orders"},
            {"property": "owner", "value": "a@b.c"},
        ],
        "schema": [
            {
                "name": "public.orders",
                "properties": [
                    {"name": "total", "logicalType": "number", "unique": True, "quality": [custom | in_range]}
                ],
                "quality": [custom | not_null],
            }
        ],
    }


def test_edits_win_over_what_rides_along():
    draft = to_draft(read_contract(ODCS))
    draft.version, draft.dataset, draft.columns[0].required = 2, "orders_v2", True
    del draft.columns[1]
    saved = from_draft(draft)
    assert (saved.version, saved.document["version"], saved.dataset) == (2, "2.0.0", "orders_v2")
    assert saved.document["schema"][0]["properties"][0]["required"] == "true"
    assert not [check for check in saved.checks if check.column == "price"]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"checks": [{"rule": "notNul", "column": "a"}]}, "check on a cannot be saved.*Did you mean 'notNull'"),
        ({"checks": [{"rule": "valueRange", "column": "a"}]}, "needs a bound"),
        ({"checks": [{"rule": "expression", "params": {"expression": "DROP TABLE t"}}]}, "read-only"),
        ({"columns": [{"name": ""}]}, "has no `name`"),
        ({"columns": [{"name": "a", "logical_type": "strng"}]}, "Did you mean 'string'"),
        ({"columns": [{"name": "a"}, {"name": "a"}]}, "twice"),
        ({"extra": {"schema": 5}}, "extra.schema must be a list"),
        ({"extra": nested(100)}, "nested deeper"),
    ],
)
def test_a_draft_that_would_not_load_is_refused_with_the_cause(fields, cause):
    with pytest.raises(ContractError, match=cause):
        from_draft(Draft(id="t", dataset="t", **fields))


TEXT = st.text(min_size=1, max_size=8) | st.sampled_from(["null", "NO", "010", "1e3", "~", "a: b", "<<", " a\n", "="])


@given(name=TEXT, values=st.lists(TEXT, min_size=1, max_size=3), description=TEXT)
def test_any_text_stays_that_text(name, values, description):
    check = DraftCheck(rule="acceptedValues", column=name, severity="warning", params={"allowedValues": values})
    draft = Draft(id="t", dataset="t", columns=[DraftColumn(name=name, description=description)], checks=[check])
    assert to_draft(from_draft(draft)) == draft


KEYS = "schema quality properties name customProperties property value sla version engine type rule metric id $plain"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "a", "airflow-dq", "custom", "rowCount"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3),
    max_leaves=8,
)
EXTRA = st.dictionaries(st.sampled_from(KEYS.split()), JSON, max_size=3)


@given(top=EXTRA, column=EXTRA, check=EXTRA)
def test_any_extra_is_either_saved_or_refused(top, column, check):
    columns, checks = [{"name": "a", "extra": column}], [{"rule": "rowCount", "extra": check}]
    draft = Draft(id="t", dataset="t", version=2, columns=columns, checks=checks, extra=top)
    try:
        saved = from_draft(draft)
    except ContractError:
        return
    assert saved.version == 2
    assert "version: 2" in edited_source(draft, "id: t\nversion: 1\nschema: [{properties: [{name: a}]}]\n")
    assert meaning(through_the_editor(saved)) == meaning(saved)
