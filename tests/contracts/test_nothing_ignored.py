"""Whatever a contract says is run, or listed as not checked."""

import pyarrow as pa
import pytest

from dq.contracts.contract import read_contract
from dq.contracts.parse import keys
from dq.contracts.parse.notes import ContractRefused
from dq.contracts.parse.odcs_schema import keys_of, violations
from tests.support.checking import contract_of, report_of, result_of, verdicts
from tests.support.lossless import meaning, through_the_editor

ROWS = pa.table({"n": [-5, 3, 4], "code": ["toolong", "ab", "AB"]})
SHORTHAND = ["name: n, minimum: 0, multipleOf: 2", "name: code, maxLength: 2, pattern: '^[a-z]+$', allowedValues: [ab]"]


def test_constraints_straight_on_a_column_run():
    report = report_of(contract_of(columns=SHORTHAND), target=ROWS)
    failed = {name: rows for name, (status, rows) in verdicts(report).items() if status == "fail"}
    assert failed == {
        "t.n.valueRange": 1,
        "t.n.multipleOf": 2,
        "t.code.length": 1,
        "t.code.pattern": 1,
        "t.code.acceptedValues": 2,
    }
    assert report.skipped == []


def test_they_take_no_name_from_a_rule_and_are_saved_as_valid_odcs():
    contract = contract_of("rule: valueRange, property: n, mustBeLessThan: 9", columns=SHORTHAND)
    assert {check.name: check.origin for check in contract.checks}["t.n.valueRange"] == "rule"
    saved = through_the_editor(contract)
    assert meaning(saved) == meaning(contract) == meaning(through_the_editor(saved))
    assert violations(saved.document) == []


@pytest.mark.parametrize("head", ["", "apiVersion: v3.1.0\n"], ids=["short", "odcs"])
def test_every_other_key_is_listed(head):
    contract = read_contract(f"""{head}id: t
retention: 3y
schema:
  - name: t
    minRows: 5
    properties:
      - {{name: a, nullable: false, description: fine, relationships: [{{to: u.a, onDelete: cascade}}]}}
quality:
  - {{rule: notNull, property: a, mostly: 0.9, query: SELECT 1, description: fine}}
  - {{type: custom, engine: airflow-dq, mustBe: 1, implementation: {{rule: rowCount, daily: true}}}}
slaProperties: [{{property: latency, value: 1, unit: d, element: a, grace: 2}}]
""")
    assert sorted(item.name for item in contract.skipped) == [
        *("t.a.mostly", "t.a.nullable", "t.a.query", "t.a.relationship.onDelete"),
        *("t.daily", "t.minRows", "t.mustBe", "t.retention", "t.sla.latency.grace"),
    ]
    assert len(contract.checks) == 4


def test_no_key_of_the_standard_counts_as_unknown():
    ours = {None: keys.DOCUMENT, "SchemaObject": keys.OBJECT, "SchemaProperty": keys.PROPERTY}
    ours |= {"ServiceLevelAgreementProperty": keys.SLA, "Relationship": keys.RELATIONSHIP}
    assert {key for definition, known in ours.items() for key in keys_of(definition) - known} == set()


def test_the_short_form_names_the_standards_rules():
    contract = contract_of("rule: length, property: code, maxLength: 2", "rule: multipleOf, property: n, multipleOf: 2")
    assert verdicts(report_of(contract, target=ROWS)) == {"t.code.length": ("fail", 1), "t.n.multipleOf": ("fail", 2)}
    assert meaning(through_the_editor(contract)) == meaning(contract)
    with pytest.raises(ContractRefused, match="needs minLength or maxLength"):
        contract_of("rule: length, property: code")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("SELECT count(*) - 2 FROM ${schema}.{table}", "pass"),
        ("SELECT count(*) FROM {schema}.other WHERE '${schema}' = 'sales'", "fail"),
        ("SELECT min(${schema}.t.id) - 1 FROM ${schema}.t", "pass"),
        ("id IN (SELECT id FROM ${schema}.other)", "fail"),
        ("id > (SELECT max(id) FROM ${schema}.{table})", "pass"),
    ],
)
def test_the_schema_is_filled_in(warehouse, query, status):
    warehouse.run("CREATE SCHEMA sales; CREATE TABLE sales.t AS SELECT 1 AS id UNION SELECT 2")
    warehouse.run("CREATE TABLE sales.other AS SELECT 1 AS id; CREATE TABLE other (id INT); CREATE TABLE t (id INT)")
    result = result_of(f'type: sql, query: "{query}", mustBe: 0', warehouse, "sales.t")
    assert result.status == status, result.observed_value


def test_the_older_specification_is_told_so():
    text = "dataContractSpecification: 1.1.0\nid: t\ninfo: {title: T}\nmodels: {t: {fields: {n: {required: true}}}}\n"
    [result] = report_of(read_contract(text), target=ROWS).results
    assert (result.status, "older Data Contract Specification" in result.observed_value) == ("error", True)
    with pytest.raises(ContractRefused, match="older Data Contract Specification"):
        read_contract(text + "quality: {type: SodaCL}")
