"""The edges of each rule, with their right answers. Random tables cover the rest."""

from datetime import datetime, timedelta, timezone

import pytest

from dq.contracts.contract import read_contract
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError
from dq.core.run import RunContext
from dq.service.check import check
from tests.support.checking import NOON, contract_of, report_of, result_of, verdicts


def column_of(warehouse, type, *values):
    rows = ", ".join(f"({value})" for value in values)
    warehouse.run(f"DROP TABLE IF EXISTS t; CREATE TABLE t (v {type}); INSERT INTO t VALUES {rows}")


UUID = "00000000-0000-4000-8000-00000000000"
EDGES = [
    ("REAL", ["0.1", "0.2"], "valueRange", "mustBeLessOrEqualTo: 0.1", 1),
    ("DECIMAL(38, 0)", ["9" * 38, "0"], "valueRange", "mustBeGreaterThan: 0.5", 1),
    ("BIGINT", [2**63 - 1, 2**63 - 2], "valueRange", f"mustBeLessThan: {2**63 - 1}", 1),
    ("SMALLINT", [5], "valueRange", "mustBeLessThan: 1e6, mustBeGreaterThan: -0.5", 0),
    ("DATE", ["'2026-01-01'", "'2026-01-02'"], "valueRange", "mustBeGreaterThan: 2026-01-01T06:00:00Z", 1),
    ("TIMESTAMP", ["'2026-01-01 10:00'"], "valueRange", "mustBeLessThan: 2026-01-01T11:00:00+02:00", 1),
    ("TIMESTAMPTZ", ["'2026-01-01 01:00:00+02'"], "valueRange", "mustBeGreaterOrEqualTo: 2026-01-01", 1),
    ("TIME", ["'08:00'", "'18:00'"], "valueRange", "mustBeLessThan: '17:00'", 1),
    ("REAL", ["0", "0.1"], "valueRange", "mustBeGreaterThan: 1e-50, mustBeLessThan: 1e39", 1),
    ("DECIMAL(38, 10)", ["1.5", "-1"], "valueRange", "mustBeGreaterThan: 0, mustBeLessThan: 1e30", 1),
    ("TIMESTAMPTZ", ["'2026-01-01 10:00:00+00'"], "valueRange", "mustBeLessThan: '2026-01-01 11:00:00+01'", 1),
    ("TIMESTAMPTZ", ["'2026-01-01 10:00:00+00'"], "valueRange", "mustBeLessThan: '2026-01-01 11:00:00.5 +01:00'", 0),
    ("TEXT", ["'2026-03-10 20:00:00'"], "freshness", "mustBeLessThan: 30, unit: min, timezone: Asia/Tokyo", 1),
    ("TEXT", ["'9'", "'10'"], "valueRange", "mustBeLessThan: 9.5", 1),
    ("TEXT", ["'010'", "'10'", "'1.1'", "'True'"], "acceptedValues", "allowedValues: [010, 1.10, True]", 2),
    ("INTEGER", [10, 8, 1], "acceptedValues", "allowedValues: [010, 1.5, none]", 2),
    ("INTEGER", [1, "NULL"], "acceptedValues", "allowedValues: [null]", 1),
    ("REAL", ["0.1", "0.3"], "acceptedValues", "allowedValues: [0.1]", 1),
    ("BOOLEAN", ["true", "false"], "acceptedValues", "allowedValues: [true]", 1),
    ("DATE", ["'2026-01-01'", "'2026-01-02'"], "acceptedValues", "allowedValues: [2026-01-01]", 1),
    ("UUID", [f"'{UUID}1'", f"'{UUID}2'"], "acceptedValues", f"allowedValues: [{UUID}1, x]", 1),
    ("CHAR(3)", ["'a'", "'b'"], "pattern", "pattern: ^a$", 1),
    ("DOUBLE PRECISION", ["12", "1.5"], "pattern", r"pattern: '^\d+$'", 1),
    ("DOUBLE PRECISION", ["0.1"] * 7, "anomaly", "sigma: 3", 0),
    ("DOUBLE PRECISION", ["1", "2", "3", "'NaN'", "'Infinity'"], "anomaly", "sigma: 3", 2),
    ("DATE", ["'2026-03-10'"], "freshness", "mustBeLessThan: 1, unit: hour", 0),
    ("DATE", ["'2026-03-09'"], "freshness", "mustBeLessThan: 1", 1),
    ("DATE", ["'2026-03-10'"], "freshness", "timezone: Pacific/Kiritimati", 1),
    ("DATE", ["'2026-03-09'", "'2026-03-08'"], "freshness", "mode: row_age, mustBeLessThan: 36, unit: h", 1),
    ("DATE", ["'2026-03-01'", "'infinity'"], "freshness", "asOfDate: 2026-03-01", 0),
    ("TEXT", ["'2026-03-10T11:30:00+02:00'"], "freshness", "mustBeLessThan: 2, unit: hr", 1),
    ("TIMESTAMPTZ", ["'2026-03-10 20:30:00+09'"], "freshness", "unit: hour, timezone: America/Lima", 0),
    ("TIMESTAMP", ["'2026-03-07 08:00'"], "freshness", "mustBeLessThan: 71.5, unit: h, timezone: America/New_York", 0),
]


@pytest.mark.slow
def test_edges_of_types_and_bounds(warehouse):
    for type, values, rule, params, failed in EDGES:
        column_of(warehouse, type, *values)
        result = result_of(f"rule: {rule}, property: v, params: {{{params}}}", warehouse)
        assert (result.status, result.rows_failed) == ("fail" if failed else "pass", failed), (type, params, result)
        assert result.observed_value
        assert result.expected


@pytest.mark.parametrize(
    ("type", "value", "rule", "said"),
    [
        ("BOOLEAN", "true", "valueRange, params: {mustBeLessThan: 1}", "not a number"),
        ("INTEGER", "1", "freshness", "not a date"),
        ("TEXT", "'many'", "valueRange, params: {mustBeLessThan: 1}", "many"),
        ("INTEGER", "1", "anomaly", "needs two"),
        ("INTEGER", "1", "notNull, params: {where: \"v = '{{ ds }}'\"}", "logical date"),
        ("INTEGER", "1", "referentialIntegrity, params: {refDataset: gone, refColumn: v}", "no table gone"),
    ],
)
def test_what_cannot_be_measured_is_an_error_that_says_why(warehouse, type, value, rule, said):
    column_of(warehouse, type, value)

    result = result_of(f"property: v, severity: warning, rule: {rule}", warehouse)

    assert (result.status, result.rows_failed) == ("error", None)
    assert said in result.observed_value


def test_case_counts_whatever_the_columns_collation(warehouse):
    if warehouse.engine == "postgres":
        warehouse.run("CREATE EXTENSION citext")
    column_of(warehouse, "citext" if warehouse.engine == "postgres" else "TEXT COLLATE NOCASE", "'a'", "'A'")
    contract = contract_of(
        "rule: acceptedValues, property: v, params: {allowedValues: [a]}",
        "rule: pattern, property: v, params: {pattern: a}",
    )

    assert set(verdicts(report_of(contract, warehouse)).values()) == {("fail", 1)}


def test_a_scope_shields_its_rule_from_rows_that_would_break_it(warehouse):
    column_of(warehouse, "TEXT", "'7'", "'n/a'", "'3'")
    contract = contract_of(
        "rule: expression, params: {expression: 'CAST(v AS INTEGER) > 5', where: v <> 'n/a'}", "rule: rowCount"
    )

    result = report_of(contract, warehouse).results[0]

    assert (result.rows_failed, result.rows_scanned, result.sample) == (1, 2, [{"v": "7"}])


def test_keys_of_unlike_types_are_compared_as_text(warehouse):
    column_of(warehouse, "TEXT", "'1'", "'01'", "'x'")
    warehouse.run("CREATE TABLE other (id INTEGER); INSERT INTO other VALUES (1)")

    result = result_of("rule: referentialIntegrity, property: v, params: {refDataset: other, refColumn: ID}", warehouse)

    assert result.rows_failed == 2


def test_the_contracts_own_name_means_the_table_under_check(warehouse):
    warehouse.run("""
        CREATE TABLE t (id INTEGER, boss INTEGER); INSERT INTO t VALUES (9, NULL);
        CREATE TABLE batch (id INTEGER, boss INTEGER); INSERT INTO batch VALUES (1, NULL), (2, 1), (3, 9), (4, 9)""")
    contract = contract_of(
        "rule: referentialIntegrity, property: boss, params: {refDataset: t, refColumn: id}",
        "rule: expression, params: {expression: 't.id = (SELECT min(id) FROM t)'}",
        "rule: query, params: {query: 'SELECT a.id FROM t a JOIN t b ON a.boss = b.id'}",
    )

    assert [result.rows_failed for result in report_of(contract, warehouse, "batch").results] == [2, 1, 1]


def test_the_callers_where_joins_each_rules_own(warehouse):
    column_of(warehouse, "INTEGER", 1, 2, 3, 4, 4)
    contract = contract_of(
        "rule: valueRange, property: v, params: {mustBeLessThan: 0, where: v = 1 OR v = 2}",
        "rule: unique, property: v",
        "rule: rowCount",
    )

    report = report_of(contract, warehouse, where="v = 2 OR v = 3")

    assert [(r.rows_failed, r.rows_scanned) for r in report.results] == [(1, 1), (0, 2), (0, 2)]
    assert (report.scope, report.row_count) == ("v = 2 OR v = 3", 2)


def test_groups_get_verdicts_of_their_own_and_are_named(warehouse):
    warehouse.run("""
        CREATE TABLE t (country TEXT, id INTEGER, seen TIMESTAMP);
        INSERT INTO t VALUES ('DE', 1, '2026-03-10'), ('DE', 2, '2026-01-01');
        INSERT INTO t VALUES ('SE', NULL, '2026-01-01'), (NULL, 1, NULL);
        CREATE TABLE src (country TEXT); INSERT INTO src VALUES ('DE'), ('DE'), ('SE'), (NULL), ('FR')""")
    contract = contract_of(
        "rule: freshness, property: seen, params: {groupBy: country}",
        "rule: notNull, property: id, params: {groupBy: [country], failIfPercentGreaterThan: 50}",
        "rule: unique, property: id, params: {groupBy: country}",
        "rule: reconciliation, params: {against: src, groupBy: country}",
        "rule: rowCount, params: {groupBy: country}",
    )

    results = report_of(contract, warehouse).results

    assert [(r.status, r.rows_failed, {group["country"] for group in r.failed_groups}) for r in results] == [
        ("fail", 1, {"SE", None}),
        ("fail", 1, {"SE"}),
        ("fail", 2, {"DE", None}),
        ("fail", 1, {"FR"}),
        ("pass", 0, set()),
    ]
    assert results[0].observed_value == "2 of 3 groups out of bounds: SE, NULL"


def test_a_query_returns_bad_rows_or_one_value(warehouse):
    column_of(warehouse, "INTEGER", 1, 2, 3)
    contract = contract_of(
        "type: sql, name: rows, query: 'SELECT * FROM {object} WHERE v > 1 ORDER BY v'",
        "type: sql, name: mean, property: v, query: 'SELECT avg({property}) FROM {object}', mustBe: 2",
        "type: sql, name: none, query: 'SELECT v FROM {object} WHERE v > 5', mustBe: 0",
        "type: sql, name: many, query: 'SELECT v FROM {object}', mustBe: 1",
        "type: sql, name: unknown, query: 'SELECT max(v) FROM {object} WHERE v > 5', mustBe: 0",
    )

    results = report_of(contract, warehouse).results

    assert [result.status for result in results] == ["fail", "pass", "error", "error", "error"]
    assert (results[0].rows_failed, results[0].sample) == (2, [{"v": 2}, {"v": 3}])


def test_odcs_metrics_count_as_the_manual_says(warehouse):
    warehouse.run("""
        CREATE TABLE t (s TEXT, x DOUBLE PRECISION);
        INSERT INTO t VALUES ('a', 0.15), ('a', 0.3), ('a', 0.31), ('', 0), (NULL, NULL)""")
    contract = read_contract("""
apiVersion: v3.0.2
id: t
schema:
- name: t
  properties:
  - name: s
    enum: [{value: a}]
    logicalTypeOptions: {minLength: 1}
    quality:
    - {metric: nullValues, unit: percent, mustBeBetween: [10, 20]}
    - {metric: missingValues, arguments: {missingValues: [""]}, mustBe: 2}
    - {rule: validValues, validValues: [a]}
    - {rule: duplicateCount, mustBeLessThan: 3, mustNotBe: 1}
  - {name: x, logicalTypeOptions: {multipleOf: 0.05, minimum: 0, exclusiveMinimum: true}}
""")

    assert verdicts(report_of(contract, warehouse)) == {
        "t.schema": ("pass", 0),
        "t.s.length": ("fail", 1),
        "t.s.acceptedValues": ("fail", 1),
        "t.s.nullValues": ("pass", 1),
        "t.s.missingValues": ("pass", 2),
        "t.s.invalidValues": ("fail", 1),
        "t.s.duplicateValues": ("pass", 3),
        "t.x.valueRange": ("fail", 1),
        "t.x.multipleOf": ("fail", 1),
    }


SLAS = """slaProperties:
  - {property: latency, value: 6, unit: h, element: t.v}
  - {property: frequency, value: 1, unit: d, element: v}
  - {property: retention, value: 1, unit: w, element: v}
"""
MARCH_1 = datetime(2026, 3, 1, tzinfo=timezone.utc)
MARCH_2 = MARCH_1 + timedelta(days=1)


@pytest.mark.parametrize(
    ("run", "as_of", "expected"),
    [
        (RunContext(), NOON, ["warn", "pass", "pass"]),
        (RunContext(data_interval_start=NOON, data_interval_end=NOON), NOON, ["warn", "pass", "pass"]),
        (
            RunContext(data_interval_start=MARCH_2, data_interval_end=MARCH_2 + timedelta(1)),
            NOON,
            ["warn", "warn", "pass"],
        ),
        (
            RunContext(data_interval_start=MARCH_1, data_interval_end=MARCH_2, backfill=True),
            None,
            ["pass", "pass", "warn"],
        ),
    ],
    ids=["no interval", "empty interval", "interval without rows", "backfill"],
)
def test_slas_follow_the_run(warehouse, run, as_of, expected):
    column_of(warehouse, "TIMESTAMP", "'2026-03-01 23:00'", "'2026-03-10 01:00'")

    report = check(None, contract_of(more=SLAS), CheckOptions(warehouse.url, as_of=as_of, record=False), run).report

    assert [result.status for result in report.results] == expected


def test_tokens_are_filled_from_the_run_and_a_leftover_is_an_error(warehouse):
    column_of(warehouse, "DATE", "'2026-03-01'", "'2026-03-02'")
    contract = contract_of(
        "rule: rowCount, params: {where: \"v = '{{ds}}'\"}", "rule: rowCount, params: {where: \"v = '{{ day }}'\"}"
    )

    with pytest.raises(CheckError) as caught:
        check(None, contract, CheckOptions(warehouse.url, record=False), RunContext(logical_date=MARCH_1))

    assert [(result.status, result.rows_scanned) for result in caught.value.report.results] == [
        ("pass", 1),
        ("error", None),
    ]


@pytest.mark.parametrize("name", ["dq_key_0", "dq_copies"])
@pytest.mark.parametrize("rule", ["referentialIntegrity, params: {refDataset: u, refColumn: id}", "unique"])
def test_a_key_may_have_the_name_of_a_column_of_the_look_up(warehouse, name, rule):
    warehouse.run(f"CREATE TABLE t AS SELECT * FROM (VALUES (1.0), (2.0), (2.0)) v ({name})")
    warehouse.run(f"ALTER TABLE t ALTER {name} TYPE FLOAT8; CREATE TABLE u AS SELECT 1 AS id")

    [result] = report_of(contract_of(f"rule: {rule}, property: {name}"), warehouse).results

    assert (result.status, result.rows_failed, len(result.sample)) == ("fail", 2, 2)
