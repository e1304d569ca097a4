import pytest

import dq
from dq.contracts.diff.changes import compare
from dq.contracts.edit.editing import from_draft, to_draft
from dq.contracts.lint import problems_in
from dq.service.overview import contract_overviews
from tests.support.checking import report_of, verdicts

BASE = """
id: base
abstract: true
schemaChanges: {added: warn}
schema:
  - name: base
    properties:
      - {name: id, logicalType: integer, required: true, unique: true}
      - {name: mail, logicalType: string, tags: [pii], logicalTypeOptions: {maxLength: 5}}
      - {name: at, logicalType: timestamp}
quality:
  - {rule: valueRange, property: id, params: {mustBeGreaterThan: 0}}
  - {rule: rowCount, params: {name: enough, mustBeGreaterThan: 100}}
slaProperties:
  - {property: latency, value: 6, unit: h, element: base.at}
"""
SHORT = """
id: t
extends: base@v1
schema:
  - name: t
    properties:
      - {name: mail, required: true, tags: [contact]}
      - {name: id, unique: false}
quality:
  - {rule: valueRange, property: id, params: {mustBeLessThan: 10}}
  - {rule: rowCount, params: {name: enough, mustBeGreaterThan: 1}}
"""
ODCS = """
apiVersion: v3.1.0
kind: DataContract
id: t
version: 1.0.0
status: active
schema:
  - name: t
    properties:
      - {name: mail, required: true, tags: [contact]}
      - {name: id, unique: false}
    quality:
      - type: custom
        engine: airflow-dq
        severity: blocking
        implementation: {rule: valueRange, property: id, params: {mustBeLessThan: 10}}
      - type: custom
        engine: airflow-dq
        severity: blocking
        implementation: {rule: rowCount, params: {name: enough, mustBeGreaterThan: 1}}
customProperties:
  - {property: extends, value: base@v1}
"""


@pytest.fixture
def base(save_contract):
    return save_contract(BASE, "base")


@pytest.fixture
def table(duck):
    duck.run("""CREATE TABLE t AS SELECT id, mail, TIMESTAMP '2026-03-10 11:00:00' AS "at"
                FROM (VALUES (-1, 'a'), (20, 'too long'), (20, NULL)) v(id, mail)""")
    return duck


@pytest.mark.parametrize("text", [SHORT, ODCS], ids=["short", "odcs"])
def test_a_contract_has_its_bases_checks_and_keeps_extending_it_when_saved(save_contract, base, table, text):
    path = save_contract(text)
    contract = dq.Contract.load("t")
    saved = from_draft(to_draft(contract))

    for each in (contract, saved):
        assert verdicts(report_of(each, table)) == {
            "t.schema": ("pass", 0),
            "t.id.notNull": ("pass", 0),
            "t.id.valueRange": ("fail", 1),
            "t.id.valueRange.2": ("fail", 2),
            "t.mail.length": ("fail", 1),
            "t.mail.notNull": ("fail", 1),
            "t.enough.rowCount": ("pass", 0),
            "t.sla.latency": ("pass", 0),
        }
    assert contract.datasets[0].sensitive_columns == {"mail"}
    assert contract.datasets[0].schema_changes.added == "warn"
    assert problems_in(path) == problems_in(base) == []
    assert "base@v1" in saved.text
    assert not any(inherited in saved.text for inherited in ("latency", "pii", "maxLength", "integer"))


def test_what_is_inherited_says_where_from(save_contract, base):
    [dataset] = dq.Contract.load(save_contract(SHORT)).datasets

    assert {check.name for check in dataset.checks if check.inherited_from == "base@v1"} == {
        "t.id.notNull", "t.id.valueRange", "t.mail.length", "t.sla.latency"
    }  # fmt: skip
    assert [(each.name, each.inherited_from, each.restated) for each in dataset.properties] == [
        ("id", "base@v1", True), ("mail", "base@v1", True), ("at", "base@v1", False)
    ]  # fmt: skip


def test_a_change_to_a_base_shows_in_the_contract_its_diff_and_the_overview(save_contract, base, table):
    save_contract("id: middle\nabstract: true\nextends: base", "middle")
    save_contract("id: t\nextends: middle@v1")
    before = dq.Contract.load("t")
    report_of(before, table, record=True)
    assert [(each.contract_id, each.reason) for each in contract_overviews()] == [("t", None)]

    save_contract(BASE.replace("maxLength: 5", "maxLength: 4") + "version: 2", "base", 2)

    after = dq.Contract.load("t")
    assert after.bases == ("base@v2", "middle@v1")
    assert [change.breaking for change in compare(before, after)] == [True]
    assert "one that it extends" in contract_overviews()[0].reason
    save_contract("id: base\nversion: 2\nqualty: []", "base", 2)
    assert "base.v2.yaml:3: `qualty` is not read" in contract_overviews()[-1].reason


def test_a_base_that_is_reached_twice_counts_once_and_the_later_base_wins(save_contract, base):
    for name, limit in (("a", 7), ("b", 8)):
        column = f"{{name: mail, logicalTypeOptions: {{maxLength: {limit}}}}}"
        save_contract(f"id: {name}\nextends: base@v1\nschema: [{{properties: [{column}]}}]", name)

    checks = {check.name: check for check in dq.Contract.load(save_contract("id: t\nextends: [a@v1, b@v1]")).checks}

    assert "t.id.valueRange.2" not in checks
    assert checks["t.mail.length"].params == {"maxLength": "8"}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"t": "extends: t@v1"}, "circle: t@v1 -> t@v1"),
        ({"t": "extends: a@v1", "a": "extends: b", "b": "extends: t"}, "circle: t@v1 -> a@v1 -> b@v1 -> t"),
        ({"t": "extends: a@v1", "a": "extends: b@v1", "b": "extends: a@v1"}, "circle"),
        ({"t": "extends: bsae@v1"}, "Did you mean 'base'"),
        ({"t": "extends: ../base/base.v1.yaml"}, "cannot be a contract's id"),
        ({"t": "extends: {id: base}"}, "takes a contract's ref"),
        ({"t": "extend: base@v1"}, "Did you mean `extends`"),
        ({"t": "extends: a@v1", "a": "schema: [{name: x}, {name: y}]"}, "several tables"),
        ({"t": "extends: a@v1", "a": "version: 2"}, "version 2"),
        ({"t": "extends: a0", **{f"a{n}": f"extends: a{n + 1}" for n in range(40)}}, "limit of 32"),
    ],
)
def test_a_wrong_extends_is_refused_at_its_line(save_contract, base, files, said):
    for id, text in files.items():
        save_contract(f"id: {id}\n{text}", id)

    with pytest.raises(dq.ContractError, match=rf"t\.v1\.yaml:2: .*{said}"):
        dq.Contract.load("t")


def test_a_draft_that_would_close_a_cycle_once_saved_is_refused(save_contract):
    save_contract("id: t\nquality: [{rule: rowCount}]")
    save_contract("id: a\nextends: t", "a")
    draft = to_draft(dq.Contract.load("t")).model_copy(update={"version": 2, "extra": {"extends": "a@v1"}})

    with pytest.raises(dq.ContractError, match="circle"):
        from_draft(draft)


def test_a_checkout_elsewhere_is_read_with_its_own_bases(base, tmp_path):
    for id, text in (("base", "quality: [{rule: rowCount}]"), ("t", "extends: base@v1")):
        (tmp_path / "branch" / id).mkdir(parents=True)
        (tmp_path / "branch" / id / f"{id}.v1.yaml").write_text(f"id: {id}\n{text}")

    assert [check.name for check in dq.Contract.load(tmp_path / "branch/t/t.v1.yaml").checks] == ["t.rowCount"]
