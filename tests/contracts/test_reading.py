import random
from pathlib import Path

import pytest

import dq
from dq.contracts.contract import read_contract
from dq.contracts.parse import yaml_text
from dq.core import limits
from tests.support.checking import contract_of

ODCS = "apiVersion: v3.1.0\nkind: DataContract\nid: t\nversion: 2.1.0\n"


def refusal(text):
    with pytest.raises(dq.ContractError) as caught:
        read_contract(text, "t.yaml")
    return str(caught.value)


def names(contract):
    return [check.name for check in contract.checks]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("rule: notNul, property: n", "Did you mean 'notNull'?"),
        ("rule: notNull", "needs a column"),
        ("rul: notNull, property: n", "Add `rule: <name>`"),
        ("rule: notNull, property: n, severity: blokcing", "Did you mean 'blocking'?"),
        ("rule: notNull, property: n, severty: warning", "Did you mean `severity`?"),
        ("rule: rowCount, parms: {mustBe: 1}", "Did you mean `params`?"),
        ("rule: rowCount, mustBeGraeterThan: 1", "Did you mean 'mustBeGreaterThan'?"),
        ("rule: rowCount, params: {failIfGreaterThan: 1}", "no parameter 'failIfGreaterThan'"),
        ("rule: valueRange, property: n", "needs a bound"),
        ("rule: valueRange, property: n, params: {mustBeLessThan: '1,5'}", "must be a number"),
        ("rule: valueRange, property: n, params: {mustBeLessThan: 1e999999}", "must be a number"),
        ("rule: acceptedValues, property: n", "needs the parameter 'allowedValues'"),
        ("rule: acceptedValues, property: n, params: {allowedValues: []}", "one or more values"),
        ("rule: acceptedValues, property: n, params: {allowedValues: 'a, b'}", "must be a list"),
        ("rule: pattern, property: n, params: {pattern: '(?=a)'}", "RE2"),
        ("rule: pattern, property: n, params: {pattern: [a-z]}", "Put quotes around it"),
        ("rule: notNull, property: n, params: {where: 'n = 1; DELETE FROM t'}", "read-only"),
        ("rule: notNull, property: n, params: {where: 'n = = 1'}", "cannot be read"),
        ("rule: notNull, property: n, params: {failIfPercentGreaterThan: 101}", "from 0 to 100"),
        ("rule: freshness, property: n, params: {unit: fortnight}", "'hour'"),
        ("rule: freshness, property: n, params: {timezone: Mars/Olympus}", "Europe/Berlin"),
        ("rule: freshness, property: n, params: {warnIfGreaterThan: 1}", "row_age"),
        ("rule: referentialIntegrity, params: {columns: [a, b], refDataset: o, refColumns: [a]}", "as many"),
        ("rule: reconciliation, params: {against: o, metric: sum}", "needs a column"),
        ("type: sql, query: 'UPDATE t SET n = 1'", "read-only"),
        ("type: custom, engine: airflow-dq, implementation: {rule: uniq, property: n}", "Did you mean 'unique'?"),
    ],
)
def test_a_broken_rule_is_refused_with_file_line_and_fix(rule, said):
    message = refusal(f"id: t\nquality:\n  - {{rule: rowCount}}\n  - {{{rule}}}\n")

    assert message.startswith("t.yaml:4: ")
    assert said in message


@pytest.mark.parametrize(
    ("text", "start", "said"),
    [
        ("", "t.yaml:1", "not a contract"),
        ("version: 1", "t.yaml:1", "no `id`"),
        ("id: t\nversion: one", "t.yaml:2", "must be a number"),
        ("id: t\nqualty: []", "t.yaml:2", "`quality`"),
        ("id: t\nchecks: []", "t.yaml:2", "under `quality`"),
        ("id: t\nquality: []\nquality: []", "t.yaml:3", "line 2"),
        ("id: t\nquality:\n  rule: notNull", "t.yaml:2", "dash"),
        ("id: t\nquality:\n\t- rule: x", "t.yaml:3", "not tabs"),
        ("id: t\n---\nid: u", "t.yaml:3", "second document"),
        ("id: !!python/object:os.getcwd t", "t.yaml:1", "tag"),
        ("id: t\nschema:\n- properties:\n  - name: a\n    requried: true", "t.yaml:5", "`required`"),
        ("id: t\nschema:\n- properties:\n  - name: a\n    required: maybe", "t.yaml:5", "true or false"),
        (
            "id: t\nquality:\n- rule: valueRange\n  property: n\n  params:\n    mustBeLess: 1",
            "t.yaml:6",
            "mustBeLessThan",
        ),
    ],
)
def test_a_broken_document_is_refused_at_its_line(text, start, said):
    message = refusal(text)

    assert message.startswith(start)
    assert said in message


def test_every_fault_is_told_at_once():
    assert len(refusal("id: t\nquality:\n- {rule: a}\n- {rule: b}\n").splitlines()) == 2


def test_checks_are_named_as_the_manual_says():
    contract = contract_of(
        "rule: notNull, property: id, severity: warning",
        "rule: unique, params: {columns: [a, b]}",
        "rule: rowCount",
        "rule: rowCount",
        "rule: expression, params: {name: odd, expression: n % 2 = 1}",
        columns=["name: id, required: yes, unique: true"],
        more="slaProperties: [{property: latency, value: 6, unit: h, element: t.at}]",
        dataset="sales.t",
    )

    assert {check.name: check.severity() for check in contract.checks} == {
        "sales.t.id.unique": "blocking",
        "sales.t.id.notNull": "warning",
        "sales.t.a+b.unique": "blocking",
        "sales.t.rowCount": "blocking",
        "sales.t.rowCount.2": "blocking",
        "sales.t.odd.expression": "blocking",
        "sales.t.sla.latency": "warning",
    }


def test_airflow_dqs_forms_load():
    contract = read_contract("""
apiVersion: v3.1.0
id: orders
version: 2.0.0
customProperties: [{property: dqVersion, value: 7}, {property: owner, value: a@example.com}]
schema:
- name: sales
  properties:
  - name: total
    logical_type: decimal
    quality:
    - {type: custom, engine: airflow-dq, implementation: {rule: notNull}}
    - {type: custom, engine: airflow_dq, severity: warning, implementation: {rule: unique, severity: blocking}}
    - {type: library, metric: valueRange, severity: critical, arguments: {mustBeGreaterThan: "0"}}
  quality:
  - {type: sql, name: big, query: total > 45, severity: info, arguments: {warnIfGreaterThan: 1}}
  - {type: custom, engine: soda, implementation: row_count > 0}
sla:
- {property: retention, value: 5, unit: days, element: day, customProperties: [{property: severity, value: error}]}
- {property: availability, value: 99.9}
""")

    assert (contract.ref, contract.dataset, contract.owner) == ("orders@v7", "sales", "a@example.com")
    assert {check.name: check.severity() for check in contract.checks} == {
        "sales.total.notNull": "warning",
        "sales.total.unique": "blocking",
        "sales.total.valueRange": "blocking",
        "sales.big.expression": "warning",
        "sales.sla.retention": "blocking",
    }
    assert [item.name for item in contract.skipped] == ["sales.soda", "sales.sla.availability"]


def test_what_odcs_says_and_dq_cannot_run_is_an_error_or_listed():
    contract = read_contract(f"""{ODCS}
schema:
- name: t
  properties:
  - name: v
    logicalTypeOptions: {{format: iban, pattern: "(?=x)"}}
    quality: [{{metric: sparkle, mustBe: 0}}, {{type: text, description: Looks right.}}]
    properties: [{{name: inner, primaryKey: true}}]
    relationships: [{{to: "other.yaml#/schema/a/properties/b"}}]
""")

    assert [check.name for check in contract.checks if check.rule is None] == ["t.v.pattern", "t.v.sparkle"]
    assert {item.name for item in contract.skipped} == {
        "t.v.format",
        "t.v.text",
        "t.v.inner.primaryKey",
        "t.v.relationship",
    }


def test_anchors_and_merges_are_read():
    contract = read_contract("""
id: t
quality:
  - &soft {rule: notNull, property: a, severity: warning}
  - {<<: *soft, property: b}
""")

    assert [(check.name, check.severity()) for check in contract.checks] == [
        ("t.a.notNull", "warning"),
        ("t.b.notNull", "warning"),
    ]


def test_scalars_survive_load_and_dump_as_typed():
    document = yaml_text.load("a: [010, 1.10, NO, '5', 5, True, ~, '1e3', 'null', 12:30]")

    assert yaml_text.resolved(document) == {"a": ["010", "1.10", "NO", "5", 5, "True", None, "1e3", "null", "12:30"]}
    assert yaml_text.load(yaml_text.dump(document)) == document
    assert yaml_text.resolved(yaml_text.load(yaml_text.dump(document))) == yaml_text.resolved(document)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "#" * (limits.CONTRACT_BYTES + 1),
        "id: t\na: " + "[" * 100 + "]" * 100,
        "id: t\na0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "id: t\na0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        "id: t\nr: &r {rule: rowCount}\nquality: [" + "*r, " * (limits.CONTRACT_CHECKS + 1) + "]",
    ],
    ids=["size", "nesting", "aliases", "nesting by aliases", "checks"],
)
def test_a_contract_past_a_limit_is_refused_by_name(text):
    assert "limit of" in refusal(text)


@pytest.mark.slow
def test_mangled_contracts_load_or_are_refused():
    seeds = [path.read_text() for path in sorted(Path(__file__).parents[2].glob("contracts/*/*.yaml"))]
    seeds.append(f"""{ODCS}
team: {{members: [{{username: a, role: owner}}]}}
schema:
- name: t
  relationships: [{{from: [t.a], to: [u.b]}}]
  quality: [{{type: sql, query: "SELECT 1", mustBeBetween: [1, 2]}}, {{metric: rowCount, mustBe: 1}}]
  properties:
  - {{name: a, primaryKey: true, enum: [{{value: 1}}], tags: [pii], logicalTypeOptions: {{minimum: 1, maxLength: 2}}}}
slaProperties: [{{property: latency, value: PT1H, element: t.a}}]
""")
    chance, outcomes = random.Random(5), set()

    def mangled(value):
        if chance.random() < 0.03:
            return chance.choice(
                [None, "", "x", "-1", "1e400", [], [None], ["x"], {}, {"x": "y"}, [[{}]], "a.b.c", "\0"]
            )
        if isinstance(value, dict):
            return {key: mangled(item) for key, item in value.items() if chance.random() > 0.01}
        return [mangled(item) for item in value] if isinstance(value, list) else value

    for _ in range(600):
        text = yaml_text.dump(mangled(yaml_text.load(chance.choice(seeds))))
        if chance.random() < 0.3:
            cut = chance.randrange(len(text))
            text = text[:cut] + chance.choice("{}[]:&*!|>'\"%\t\n-?") + text[cut + 1 :]
        try:
            outcomes.add(type(read_contract(text)))
        except dq.ContractError:
            outcomes.add(dq.ContractError)

    assert outcomes == {dq.Contract, dq.ContractError}


@pytest.mark.parametrize(("tags", "sensitive"), [("[PII]", True), ("pii", True), ("'crm, pii'", True), ("crm", False)])
def test_a_tag_marks_a_column_as_sensitive_even_without_its_brackets(tags, sensitive):
    contract = read_contract(f"id: t\nschema: [{{name: t, properties: [{{name: email, tags: {tags}}}]}}]")
    assert contract.datasets[0].properties[0].sensitive is sensitive


def test_prose_is_listed_in_its_own_words():
    contract = read_contract("id: t\nquality: [{type: text, description: Reviewed monthly}, {type: text}]")
    assert [item.reason.partition("run.")[2] for item in contract.skipped] == [" It says: Reviewed monthly", ""]
