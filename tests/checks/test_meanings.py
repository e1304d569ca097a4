"""Which table, column, group or figure a rule means, where another reading would pass."""

import pytest

from dq.contracts.contract import read_contract
from dq.core.errors import ContractError
from tests.support.checking import contract_of, report_of, result_of, verdicts


def odcs(*columns, more=""):
    """Each column is one flow mapping, without its braces."""
    listed = ", ".join(f"{{{column}}}" for column in columns)
    return read_contract(f"apiVersion: v3.1.0\nid: t\nschema: [{{name: t, properties: [{listed}]}}]\n{more}")


def test_a_table_of_the_same_name_is_another_table(warehouse):
    warehouse.run(
        "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS id UNION SELECT 2; CREATE TABLE t AS SELECT 1 AS id"
    )
    contract = contract_of(
        "rule: reconciliation, params: {against: t}",
        "rule: referentialIntegrity, property: id, params: {refDataset: t, refColumn: id}",
        "rule: query, params: {query: 'SELECT * FROM {object}'}",
        "rule: query, params: {query: 'SELECT s.t.id FROM s.t'}",
        "rule: expression, params: {expression: 'NOT EXISTS (SELECT 1 FROM t other WHERE other.id = t.id)'}",
        dataset="s.t",
    )
    assert list(verdicts(report_of(contract, warehouse)).values()) == [("fail", n) for n in (1, 1, 2, 2, 1)]


def test_tables_that_differ_only_in_case_are_two(postgres):
    postgres.run('CREATE TABLE "T" AS SELECT 1 AS id; CREATE TABLE t (id int)')
    [result] = report_of(contract_of("rule: reconciliation, params: {against: t}", dataset="T"), postgres).results
    assert (result.status, result.observed_value) == ("fail", "rowCount 1 against 0")


@pytest.mark.parametrize(
    ("query", "operator", "status"),
    [
        ("SELECT * FROM (SELECT count(*) FROM t) x", "mustBeLessThan: 2", "fail"),
        ("WITH x AS (SELECT count(*) FROM t WHERE n > 9) SELECT * FROM x", "mustBe: 0", "pass"),
        ("SELECT count(*), max(n) FROM t", "mustBeLessThan: 2", "error"),
        ("SELECT n, count(*) FROM t GROUP BY n", "mustBeGreaterThan: 1", "error"),
        ("SELECT n FROM t WHERE n > 9", "mustBe: 0", "error"),
        ("SELECT * FROM t WHERE n > 9", "mustBe: 0", "pass"),
        ("SELECT * FROM t WHERE n > 2", "mustBe: 0", "fail"),
        ("SELECT count(*) FROM t GROUP BY n HAVING count(*) > 1", "name: repeats", "pass"),
        ("SELECT (SELECT max(n) FROM t) FROM t WHERE n > 9", "name: none", "pass"),
        ("SELECT count(*) > 5 FROM t", "mustBe: true", "fail"),
        ("SELECT count(*) > 5 FROM t", "mustBe: false", "pass"),
    ],
)
def test_an_odcs_querys_rows_never_pass_for_its_value(duck, query, operator, status):
    duck.run("CREATE TABLE t AS SELECT range AS n FROM range(1, 4)")
    contract = odcs(f"name: n, quality: [{{type: sql, query: '{query}', {operator}}}]")
    assert report_of(contract, duck).status == status


def test_counting_the_rows_of_an_aggregate_is_refused():
    with pytest.raises(ContractError, match="add `returns: value`"):
        contract_of("rule: query, params: {query: 'SELECT count(*) FROM t', mustBeLessThan: 5}")


def test_a_condition_is_filled_with_the_physical_column(warehouse):
    warehouse.run("""CREATE TABLE t AS SELECT 1 AS amount, -1 AS "Amount EUR", '{property}' AS note""")
    conditions = ["{property} < 0", '{object}."{property}" < 0', "note = ''{property}''"]
    rules = ", ".join(f"{{type: sql, query: '{condition}'}}" for condition in conditions)
    report = report_of(odcs(f"name: amount, physicalName: Amount EUR, quality: [{rules}]"), warehouse)
    assert [result.rows_failed for result in report.results] == [0, 1, 1, 1]


@pytest.mark.parametrize("form", ["A", "a_v2"])
def test_an_explicit_rule_replaces_the_implied_one_however_it_is_written(duck, form):
    duck.run("CREATE TABLE t AS SELECT NULL::int AS a_v2")
    rule = f"rule: notNull, property: {form}, severity: warning"
    report = report_of(contract_of(rule, columns=["name: a, physicalName: a_v2, required: true"]), duck)
    assert verdicts(report) == {"t.schema": ("pass", 0), f"t.{form}.notNull": ("warn", 1)}


def test_a_row_count_as_a_share(warehouse):
    warehouse.run("CREATE TABLE t AS SELECT i AS n FROM generate_series(1, 8) AS s(i)")
    result = result_of("rule: rowCount, params: {where: n > 6, unit: percent, mustBeLessThan: 25}", warehouse)
    assert (result.status, result.observed_value, result.expected) == ("fail", "2 (25%)", "< 25% rows")


def test_an_sla_reads_its_column_in_the_default_timezone(warehouse):
    warehouse.run("CREATE TABLE t AS SELECT TIMESTAMP '2026-03-10 20:00:00' AS ts")
    sla = "slaProperties: [{property: latency, value: 30, unit: min, element: t.ts}]"
    report = report_of(odcs("name: ts, logicalTypeOptions: {defaultTimezone: Asia/Tokyo}", more=sla), warehouse)
    assert (report.status, report.results[-1].observed_value) == ("warn", "newest is 1h old")


def test_an_offset_in_text_is_not_dropped_for_the_timezone(warehouse):
    warehouse.run("CREATE TABLE t AS SELECT '2026-03-10T20:00:00+09:00' AS ts")
    result = result_of("rule: freshness, property: ts, params: {unit: minute, timezone: Europe/Berlin}", warehouse)
    assert (result.status, "Remove `timezone`" in result.observed_value) == ("error", True)


@pytest.mark.parametrize(
    ("mine", "theirs", "params", "status"),
    [
        ("1000000000000001::float8", "1000000000000002::float8", "metric: max, column: v", "fail"),
        ("0.1::float8", "0.1", "metric: max, column: v", "pass"),
        ("DATE '2026-01-01'", "TIMESTAMP '2026-01-01 00:00:00'", "metric: min, column: v", "pass"),
        ("1", "1.00", "groupBy: v", "pass"),
        ("'NaN'::float8", "'NaN'::float8", "groupBy: v", "pass"),
    ],
)
def test_reconciliation_compares_values_not_their_types(warehouse, mine, theirs, params, status):
    warehouse.run(f"CREATE TABLE t AS SELECT {mine} AS v; CREATE TABLE s AS SELECT {theirs} AS v")
    assert result_of(f"rule: reconciliation, params: {{against: s, {params}}}", warehouse).status == status


def test_groups_that_differ_only_far_into_their_text_stay_apart(warehouse):
    warehouse.run(
        "CREATE TABLE t AS SELECT repeat('x', 50000) || i AS v, NULL::int AS n FROM generate_series(1, 2) s(i)"
    )
    result = result_of("rule: notNull, property: n, params: {groupBy: v}", warehouse)
    assert (result.rows_failed, [len(group["v"]) < 50000 for group in result.failed_groups]) == (2, [True, True])
