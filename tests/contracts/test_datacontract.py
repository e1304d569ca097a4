import pytest

from dq.contracts.importers.datacontract.importer import import_datacontract
from dq.core.errors import ContractError
from tests.support.checking import report_of, verdicts

SHOP = """
dataContractSpecification: 1.1.0
id: urn:datacontract:shop:sales
info: {title: Sales, version: 2.1.0, owner: shop-team, description: What was sold., contact: {name: Shop}}
servers: {prod: {type: postgres, host: db.example.com}}
models:
  sales:
    primaryKey: [id, line]
    fields:
      id: {$ref: '#/definitions/key', references: carts.id}
      line: {type: integer, minimum: 1, exclusiveMaximum: 3}
      mail: {type: text, format: email, pii: true, required: true}
      state: {type: varchar, enum: [new, NO], maxLength: 3}
      day: {type: date, minimum: 2026-01-01}
      buyer: {type: record, fields: {zip: {type: string, pattern: '^\\d{5}$', required: true}}}
      tags: {type: array, items: {type: string, enum: [a]}}
      total:
        type: decimal
        precision: 5
        quality:
          - {type: sql, query: 'SELECT MAX({field}) FROM {model}', mustBeLessThanOrEqualTo: 10}
          - {type: text, description: Includes tax.}
          - {metric: nullValues, unit: percent, mustBeLessThan: 50}
    quality:
      - {type: custom, engine: soda, implementation: {type: row_count, must_be_greater_than: 1}}
      - {type: custom, engine: great-expectations, implementation: {expectation_type: other}}
  carts:
    fields:
      id: {$ref: '#/definitions/key', unique: true}
      seen: {type: timestamp}
definitions:
  key: {type: long, description: A key.}
servicelevels:
  freshness: {threshold: PT2H, timestampField: carts.seen}
  latency: {threshold: 1h, sourceTimestampField: carts.seen, processedTimestampField: carts.seen}
quality:
  type: SodaCL
  specification: |
    checks for sales:
      - missing_count(mail) < 5
"""
ROWS = """
CREATE TABLE carts AS SELECT 1::BIGINT AS id, TIMESTAMP '2026-03-10 09:00' AS seen;
CREATE TABLE sales AS FROM (VALUES
  (1::BIGINT, 1, 'a@example.com', 'NO', DATE '2026-01-01', {'zip': '01234'}, ['a'], 10.0),
  (1, 1, NULL, 'lost', DATE '2025-12-31', {'zip': NULL}, ['a', 'b'], 10.5),
  (2, 3, 'none', NULL, NULL, {'zip': 'x'}, [], NULL)) v(id, line, mail, state, day, buyer, tags, total)"""


def imported(text):
    return import_datacontract(text, "datacontract.yaml")


def test_imported_constraints_give_the_specifications_verdicts(duck):
    duck.run(ROWS)
    [contract] = imported(SHOP).contracts

    found = verdicts(report_of(contract, duck))

    assert {name: rows for name, (status, rows) in found.items() if status != "pass"} == dict.fromkeys(
        [
            *(f"sales.{name}" for name in ("id.referentialIntegrity", "line.valueRange", "mail.type")),
            *(f"sales.{name}" for name in ("mail.notNull.2", "state.acceptedValues", "state.length", "day.valueRange")),
            *(f"sales.{name}" for name in ("buyer.zip.notNull", "buyer.zip.pattern", "tags[*].acceptedValues")),
            *("sales.total.query", "carts.sla.freshness"),
        ],
        1,
    ) | {"sales.id+line.unique": 2}
    assert {status for status, _ in found.values()} == {"pass", "fail"}
    assert {"sales.total.nullValues", "sales.rowCount", "sales.mail.notNull", "carts.id.unique"} < found.keys()


def test_what_describes_is_kept_and_what_is_not_checked_is_listed():
    result = imported(SHOP)
    [contract] = result.contracts

    assert (contract.ref, contract.owner, contract.datasets[0].sensitive_columns) == ("sales@v2", "shop-team", {"mail"})
    assert all(kept in contract.text for kept in ("db.example.com", "What was sold.", "A key.", "name: Shop"))
    listed = ("Includes tax.", "precision", "great-expectations", "latency")
    assert [next(word for word in listed if word in remark.what) for remark in result.remarks] == list(listed)
    assert len(contract.skipped) == 4


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ("$ref: 'https://example.com/key.yaml'", "another file"),
        ("$ref: '#/definitions/nope'", "no such definition"),
        ("$ref: '#/definitions/tree'", "refers to itself"),
        ("type: text, pattern: '(?=a)'", "RE2"),
        ("type: text, format: iban", "this format"),
        ("type: bytes", "this type"),
        ("type: long, minimum: low", "must be a number"),
        ("type: text, requried: true", "no check for it"),
        ("quality: [{type: sql, query: DELETE FROM t, mustBe: 0}]", "read-only"),
    ],
)
def test_a_constraint_that_cannot_be_mapped_costs_only_itself(field, reason):
    definitions = "definitions: {tree: {type: object, fields: {child: {$ref: '#/definitions/tree'}}}}"

    result = imported(f"dataContractSpecification: 1.1.0\n{definitions}\nmodels: {{t: {{fields: {{a: {{{field}}}}}}}}}")

    assert [reason in remark.reason for remark in result.remarks] == [True]
    assert len(result.contracts) == 1


def test_definitions_that_double_at_each_level_are_refused(monkeypatch):
    monkeypatch.setattr("dq.core.limits.CONTRACT_CHECKS", 100)
    level = "  d{0}: {{type: object, fields: {{a: {{$ref: '#/definitions/d{1}'}}, b: {{$ref: '#/definitions/d{1}'}}}}}}"
    levels = "\n".join(level.format(n, n + 1) for n in range(15))

    with pytest.raises(ContractError, match="past the limits"):
        imported(f"info: {{}}\nmodels: {{t: {{fields: {{a: {{$ref: '#/definitions/d0'}}}}}}}}\ndefinitions:\n{levels}")


def test_the_command_writes_a_contract_that_lints_clean(dq, tmp_path):
    (tmp_path / "datacontract.yaml").write_text(SHOP)

    assert dq("import", "datacontract", tmp_path / "datacontract.yaml", "--output", tmp_path / "out")[0] == 0

    assert dq("lint", tmp_path / "out/sales/sales.v2.yaml")[0] == 0
    assert "ODCS already" in dq("import", "datacontract", tmp_path / "out/sales/sales.v2.yaml")[2]
