import os
import subprocess
import sys

import pytest

from dq.backends.resolve import resolve_backend
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from dq.contracts.contract import read_contract
from dq.contracts.edit.editing import from_draft
from dq.contracts.importers.dbt.importer import import_dbt
from dq.contracts.parse.odcs_schema import violations
from dq.core.errors import ContractError

PROJECT = """
version: 2
models:
  - name: customers
    config: {alias: dim_customers}
  - name: orders
    description: One row an order.
    config: {meta: {owner: orders-team@example.com}}
    columns:
      - {name: id, data_type: bigint, description: The key., tests: [not_null, unique]}
      - name: state
        description: '{{ doc("state") }}'
        data_tests:
          - not_null: {config: {severity: warn}}
          - accepted_values: {arguments: {values: [new, NO, 010]}, config: {where: "id > 0"}}
          - my_package.custom
      - name: customer
        data_type: timestamp_ntz
        tests: [{relationships: {to: "ref('customers', v=2)", field: id}}]
sources:
  - name: shop
    schema: "{{ var('shop_schema', 'raw') }}"
    database: "{{ target.database }}"
    loaded_at_field: synced
    config: {freshness: {warn_after: {count: 12, period: hour}, error_after: {count: 2, period: day}}}
    tables:
      - {name: carts, identifier: cart, freshness: {warn_after: {count: 1, period: hour}, filter: live}}
      - {name: static, config: {freshness: null}}
"""
ROWS = """
CREATE TABLE t (a INTEGER, b INTEGER, s TEXT, seen TIMESTAMP); CREATE TABLE u (k INTEGER, j INTEGER);
INSERT INTO t VALUES (1, 1, 'ab', '2020-01-01'), (1, 2, 'o''x', NULL), (5, 2, ' ', NULL), (NULL, 9, NULL, NULL);
INSERT INTO u VALUES (1, 1), (2, 2)"""


def imported(test, column=None, key="tests"):
    holder = f"columns: [{{name: {column}, {key}: [{test}]}}]" if column else f"{key}: [{test}]"
    return import_dbt(f"models: [{{name: t, {holder}}}]")


def test_a_model_gives_columns_flags_and_checks():
    draft = import_dbt(PROJECT, "orders")
    assert (draft.id, draft.dataset, draft.version, draft.owner) == ("orders", "orders", 1, "orders-team@example.com")
    assert [(c.name, c.logical_type, c.required, c.unique, c.description) for c in draft.columns] == [
        ("id", "number", True, True, "The key."),
        ("state", "any", False, False, None),
        ("customer", "timestamp", False, False, None),
    ]
    assert [(check.column, check.rule, check.severity, check.params) for check in draft.checks] == [
        ("state", "notNull", "warning", {}),
        ("state", "acceptedValues", "blocking", {"allowedValues": ["new", "NO", "010"], "where": "id > 0"}),
        ("customer", "referentialIntegrity", "blocking", {"refDataset": "dim_customers", "refColumn": "id"}),
    ]
    assert [(skipped.column, skipped.test) for skipped in draft.skipped_tests] == [("state", "my_package.custom")]
    assert violations(from_draft(draft).document) == []


def test_a_column_that_is_listed_twice_keeps_the_tests_of_both():
    draft = import_dbt("models: [{name: t, columns: [{name: a, tests: [unique]}, {name: a, tests: [not_null]}]}]")
    assert [(column.name, column.required, column.unique) for column in draft.columns] == [("a", True, True)]


def test_a_flag_is_said_once_and_not_lost_beside_a_narrower_rule():
    alone, beside = imported("not_null", "a"), imported("not_null, {not_null: {where: b > 0, severity: warn}}", "a")

    assert (alone.columns[0].required, alone.checks) == (True, [])
    assert (beside.columns[0].required, [check.severity for check in beside.checks]) == (False, ["blocking", "warning"])


def test_a_source_table_inherits_its_freshness():
    draft = import_dbt(PROJECT, "shop.carts")
    assert (draft.id, draft.dataset) == ("carts", "raw.cart")
    assert [(check.column, check.severity, check.params) for check in draft.checks] == [
        ("synced", "blocking", {"mustBeLessThan": 2, "unit": "day", "where": "live"}),
        ("synced", "warning", {"mustBeLessThan": 1, "unit": "hour", "where": "live"}),
    ]
    assert import_dbt(PROJECT, "static").checks == []


EXPECT = "dbt_expectations.expect_"
# Each test with what dbt would make of ROWS: the status, and the number of bad rows.
VERDICTS = [
    ("a", "{not_null: {error_if: '>1'}}", "warn", 1),
    ("a", "{not_null: {error_if: '>= 1'}}", "fail", 1),
    ("a", "{not_null: {warn_if: '>5', error_if: '>9'}}", "pass", 1),
    ("a", "{not_null: {severity: WARN, warn_if: '>1', error_if: '>0'}}", "pass", 1),
    ("a", "{test_name: not_null, name: named, where: b < 9}", "pass", 0),
    (None, "{unique: {column_name: b}}", "fail", 2),
    ("a", "{dbt_utils.accepted_range: {min_value: 1, max_value: 5, inclusive: false}}", "fail", 3),
    ("a", "{dbt_utils.expression_is_true: {expression: '< 5'}}", "fail", 1),
    (None, "{dbt_utils.expression_is_true: {expression: a = 1 or b = 9}}", "fail", 1),
    ("s", '{dbt_utils.not_accepted_values: {values: ["o\'x", y]}}', "fail", 1),
    ("s", "dbt_utils.not_empty_string", "fail", 1),
    ("a", "{dbt_utils.not_null_proportion: {at_least: 0.75}}", "pass", 1),
    ("a", "{dbt_utils.not_null_proportion: {at_least: 0.8, severity: warn}}", "warn", 1),
    ("a", "{dbt_utils.relationships_where: {to: ref('u'), field: k, from_condition: a < 5}}", "pass", 0),
    ("a", "{dbt_utils.not_constant: {where: b = 1}}", "fail", 1),
    ("seen", "dbt_utils.at_least_one", "pass", 0),
    (None, "{dbt_utils.unique_combination_of_columns: {combination_of_columns: [a, b]}}", "pass", 0),
    (None, "{dbt_utils.unique_combination_of_columns: {combination_of_columns: [b, seen]}}", "fail", 1),
    (None, "{dbt_utils.unique_combination_of_columns: {combination_of_columns: [seen], where: b > 1}}", "fail", 1),
    (None, f"{{{EXPECT}compound_columns_to_be_unique: {{column_list: [b, seen]}}}}", "fail", 1),
    (None, f"{{{EXPECT}compound_columns_to_be_unique: {{column_list: [seen]}}}}", "pass", 0),
    (None, f"{{{EXPECT}compound_columns_to_be_unique: {{columns: [b, seen], ignore_row_if: any_value_is_missing}}}}",
     "pass", 0),
    (None, "{dbt_utils.recency: {field: seen, datepart: day, interval: 1}}", "fail", 1),
    (None, "{dbt_utils.equal_rowcount: {compare_model: ref('u'), where: b = 2}}", "pass", 0),
    ("a", f"{{{EXPECT}column_values_to_be_null: {{row_condition: b = 1 or b = 2, where: a > 1}}}}", "fail", 1),
    ("seen", f"{{{EXPECT}column_values_to_be_between: {{min_value: \"'2021-01-01'\"}}}}", "fail", 1),
    ("a", f"{{{EXPECT}column_values_to_be_in_set: {{value_set: [1, 2], quote_values: false}}}}", "fail", 1),
    ("a", f"{EXPECT}column_values_to_be_null", "fail", 3),
    ("s", f"{{{EXPECT}column_values_to_match_regex: {{regex: ^A, flags: i}}}}", "fail", 2),
    ("s", f"{{{EXPECT}column_values_to_match_regex_list: {{regex_list: [^a, x$]}}}}", "fail", 1),
    ("s", f"{{{EXPECT}column_values_to_match_like_pattern: {{like_pattern: a%}}}}", "fail", 2),
    ("s", f"{{{EXPECT}column_value_lengths_to_equal: {{value: 2}}}}", "fail", 2),
    ("a", f"{{{EXPECT}column_sum_to_be_between: {{min_value: 7, max_value: 7}}}}", "pass", 0),
    ("b", f"{{{EXPECT}column_distinct_count_to_be_less_than: {{value: 3}}}}", "fail", 1),
    ("b", f"{{{EXPECT}column_values_to_be_within_n_stdevs: {{sigma_threshold: 1}}}}", "fail", 1),
    (None, f"{{{EXPECT}column_pair_values_A_to_be_greater_than_B: {{column_A: a + 1, column_B: b}}}}", "fail", 1),
    (None, f"{{{EXPECT}column_pair_values_to_be_equal: {{column_A: a, column_B: b}}}}", "fail", 2),
    (None, f"{{{EXPECT}table_row_count_to_be_between: {{max_value: 2, group_by: [b]}}}}", "pass", 0),
    (None, f"{{{EXPECT}table_row_count_to_equal: {{value: 4}}}}", "pass", 0),
    (None, "{dbt_constraints.foreign_key: {fk_column_names: [a, b], pk_table_name: ref('u'), pk_column_names: [k, j]}}",
     "fail", 2),
]  # fmt: skip


@pytest.mark.slow
def test_imported_tests_give_dbts_verdicts(warehouse):
    warehouse.run(ROWS)
    for column, test, status, rows in VERDICTS:
        draft = imported(test, column)
        assert draft.skipped_tests == []
        result = run_contract(resolve_backend(warehouse.url), CheckRequest(from_draft(draft))).report.results[-1]
        assert (result.status, result.rows_failed) == (status, rows), (test, result)


@pytest.mark.parametrize(
    ("column", "constraint", "checks"),
    [
        (None, "{type: not_null, columns: [a]}", [("a", "notNull", {})]),
        (
            None,
            "{type: primary_key, columns: [a, b], warn_unenforced: false}",
            [("a", "notNull", {}), ("b", "notNull", {}), (None, "unique", {"columns": ["a", "b"]})],
        ),
        (None, "{type: check, name: n, expression: a > 0}", [(None, "expression", {"expression": "NOT (a > 0)"})]),
        (
            "a",
            "{type: foreign_key, to: \"source('raw', 'u')\", to_columns: [k]}",
            [("a", "referentialIntegrity", {"refDataset": "u", "refColumn": "k"})],
        ),
        (
            "a",
            "{type: foreign_key, expression: raw.u (k)}",
            [("a", "referentialIntegrity", {"refDataset": "raw.u", "refColumn": "k"})],
        ),
    ],
)
def test_constraints_become_checks(column, constraint, checks):
    draft = imported(constraint, column, "constraints")
    assert [(check.column, check.rule, check.params) for check in draft.checks] == checks


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ("dbt_utils.sequential_values", "No rule matches"),
        ("{not_null: {config: {enabled: false}}}", "disabled"),
        ("{not_null: {where: 'a > {{ var(\"x\") }}'}}", "where is Jinja"),
        ("{not_null: {error_if: '=0'}}", "not an upper limit"),
        ("{not_null: {fail_calc: sum(a)}}", "fail_calc has no equivalent"),
        ("{unique: {column_name: a || b}}", "SQL expression"),
        ("{accepted_values: {values: new}}", "must be a list"),
        ("{accepted_values: {values: []}}", "lacks the argument values"),
        ("{accepted_values: null, values: [a]}", "indentation"),
        ("{dbt_utils.accepted_range: {max_value: now()}}", "must be a number"),
        ("{dbt_utils.expression_is_true: {expression: '> 0) OR (1 = 1'}}", "cannot be read"),
        ("{dbt_expectations.expect_column_values_to_match_regex: {regex: '(?=a)'}}", "RE2"),
        ("{dbt_expectations.expect_column_values_to_match_regex_list: {regex_list: [a], match_on: [x]}}", "single"),
    ],
)
def test_what_cannot_be_said_faithfully_is_listed_with_the_reason(test, reason):
    draft = imported(test, "a")
    (skipped,) = draft.skipped_tests
    assert (draft.checks, skipped.column, reason in skipped.reason) == ([], "a", True), skipped


@pytest.mark.parametrize(
    ("text", "dataset", "cause"),
    [
        ("version: 2", None, "has no `models`"),
        ("a: [", None, "schema_yml:1: This is not valid YAML"),
        ("models:\n  - name: a\n    columns:\n      - tests: [unique]", None, "schema_yml:4: .*columns.0.name"),
        ("models:\n  my_project:\n    +materialized: view", None, "schema_yml:1: .*valid list"),
        (PROJECT, "order", "Did you mean 'orders'"),
        ("sources: [{name: a, tables: [{name: t}]}, {name: b, tables: [{name: t}]}]", "t", "could be a.t or b.t"),
    ],
)
def test_a_file_that_cannot_be_imported_says_why(text, dataset, cause):
    with pytest.raises(ContractError, match=cause):
        import_dbt(text, dataset)


def test_the_command_prints_a_contract_and_tells_what_it_left_out(dq, tmp_path):
    path = tmp_path / "schema.yml"
    path.write_bytes(PROJECT.replace("\n", "\r\n").encode("utf-8-sig"))
    code, out, err = dq("import", "dbt", path, "--dataset", "orders")
    assert (code, len(read_contract(out).checks)) == (0, 5)
    assert 'Skipped "my_package.custom" on state' in err
    assert "orders, shop.carts, shop.static" in dq("import", "dbt", path)[2]
    assert dq("import", "dbt", tmp_path / "nope.yml")[0] == 2


@pytest.mark.slow
def test_the_contract_is_utf8_in_any_locale(tmp_path):
    (tmp_path / "schema.yml").write_text("models: [{name: t, columns: [{name: größe}]}]", encoding="utf-8")
    command = [sys.executable, "-c", "from dq.cli.main import main; main()", "import", "dbt", tmp_path / "schema.yml"]
    assert "name: größe" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}).decode()
