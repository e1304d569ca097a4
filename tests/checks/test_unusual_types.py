"""Columns whose type compares, adds or reaches Python in a way of its own."""

import sqlite3

import pytest

import dq
from dq.backends import executors
from dq.backends.resolve import resolve_backend
from dq.checks.profile import profile_table
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from tests.support.checking import contract_of, report_of


@pytest.fixture(params=[True, False], ids=["tuned", "plain"])
def judged(request):
    def judge(backend, *rules, **more):
        job = CheckRequest(contract_of(*rules, **more), tuned=request.param)
        return [(r.status, r.rows_failed) for r in run_contract(resolve_backend(backend), job).report.results]

    return judge


def test_money_is_a_number(postgres, judged):
    postgres.run("""
        CREATE TABLE t (m money); INSERT INTO t VALUES (1000.25), (1000.25), (-3), (NULL);
        CREATE TABLE halves AS SELECT m / 2 AS m FROM (VALUES (1997.5::money), (1997.5::money)) v (m);
        CREATE TABLE plain AS SELECT 1000.25 AS m""")
    assert judged(
        postgres.url,
        "rule: valueRange, property: m, params: {mustBeLessThan: 1000.251, mustBeGreaterThan: 0}",
        "rule: acceptedValues, property: m, params: {allowedValues: [-3]}",
        "rule: unique, property: m",
        "rule: referentialIntegrity, property: m, params: {refDataset: plain, refColumn: m}",
        "rule: reconciliation, params: {against: halves, metric: sum, column: m}",
        "rule: reconciliation, params: {against: halves, metric: avg, column: m}",
        "rule: reconciliation, params: {against: plain, metric: max, column: m}",
    ) == [("fail", 1), ("fail", 2), ("fail", 2), ("fail", 1), ("pass", 0), ("fail", 1), ("pass", 0)]


def test_money_has_steps_a_range_and_a_high_water_mark(postgres):
    postgres.run("CREATE TABLE t (m money); INSERT INTO t VALUES (1000.25), (-3)")
    steps = contract_of(columns=["name: m, logicalType: number, logicalTypeOptions: {multipleOf: 0.5}"])
    assert report_of(steps, postgres).results[-1].rows_failed == 1

    with resolve_backend(postgres.url).reading() as session:
        [column] = profile_table(session, session.find_named("t")).columns
    assert (column.minimum, column.maximum) == (-3, 1000.25)

    filled = contract_of("rule: notNull, property: m")
    assert [report_of(filled, postgres, incremental="m", record=True).row_count for _ in range(2)] == [2, 0]


def test_keys_tell_case_apart_in_any_collation(warehouse, judged):
    if warehouse.engine == "postgres":
        warehouse.run("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    warehouse.run("""
        CREATE TABLE t (s text COLLATE nocase); INSERT INTO t VALUES ('a'), ('A'), ('b'), ('b');
        CREATE TABLE other (s text); INSERT INTO other VALUES ('a'), ('b')""")
    assert judged(
        warehouse.url,
        "rule: unique, property: s",
        "rule: referentialIntegrity, property: s, params: {refDataset: other, refColumn: s}",
        "rule: rowCount, params: {groupBy: s, mustBe: 2}",
    ) == [("fail", 2), ("fail", 1), ("fail", 1)]


def test_json_is_a_key_by_its_text(warehouse, judged):
    warehouse.run("""CREATE TABLE t (j json); INSERT INTO t VALUES ('{"a":1}'), ('{"a":1}'), ('{"a":2}'), (NULL)""")
    assert judged(warehouse.url, "rule: unique, property: j") == [("fail", 2)]


def test_repeated_keys_that_python_cannot_represent_are_counted(postgres, judged):
    postgres.run(
        "CREATE TABLE t AS SELECT d, d::timestamp AS at FROM CAST('0044-03-15 BC' AS date) d, generate_series(1, 2)"
    )
    assert judged(postgres.url, "rule: unique, property: d", "rule: unique, property: at") == [("fail", 2)] * 2


def test_repeated_dates_are_sampled(warehouse):
    warehouse.run("CREATE TABLE t (d date); INSERT INTO t VALUES ('2026-01-02'), ('2026-01-01'), ('2026-01-02')")
    [result] = report_of(contract_of("rule: unique, property: d"), warehouse).results
    assert result.sample == [{"d": "2026-01-02"}] * 2


def test_a_not_null_composite_can_still_be_null(postgres, judged):
    postgres.run("""
        CREATE TYPE pair AS (a int, b int); CREATE TABLE t (p pair NOT NULL);
        INSERT INTO t VALUES (ROW(NULL, NULL)), (ROW(1, 2))""")
    assert judged(postgres.url, "rule: notNull, property: p") == [("fail", 1)]


def test_padding_is_no_part_of_a_char_of_no_stated_length(postgres, judged):
    postgres.run("CREATE TABLE t AS SELECT 'AB'::char(3) AS c UNION ALL SELECT 'ABCD'::char(4)")
    assert judged(
        postgres.url,
        "rule: pattern, property: c, params: {pattern: '^[A-Z]{3,4}$'}",
        "rule: pattern, property: c, params: {pattern: '^[A-Z]+$'}",
    ) == [("fail", 1), ("pass", 0)]


class Untyped:
    def __init__(self, name):
        self.connection = sqlite3.connect(":memory:")
        self.connection.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1), (1.5), (3)")
        self.close = self.connection.close

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()


def test_a_list_is_no_range_where_the_type_is_a_guess(monkeypatch, judged):
    monkeypatch.setattr(executors, "_registered", {})
    dq.register_executor("untyped", Untyped)
    assert judged("untyped", "rule: acceptedValues, property: n, params: {allowedValues: [1, 2, 3]}") == [("fail", 1)]


def test_groups_that_reach_python_as_one_are_never_a_pass(warehouse, judged):
    warehouse.run("""
        CREATE TABLE t (a date, b date, n int);
        INSERT INTO t VALUES ('infinity', '9999-12-31', NULL), ('9999-12-31', 'infinity', 1)""")
    rules = (f"rule: notNull, property: n, params: {{groupBy: {column}}}" for column in "ab")
    assert judged(warehouse.url, *rules) == [("error", None)] * 2


def test_keys_that_have_no_literal_are_sampled(warehouse):
    warehouse.run("CREATE TABLE t (d date); INSERT INTO t VALUES ('infinity'), ('infinity'), ('2026-01-01')")
    [result] = report_of(contract_of("rule: unique, property: d"), warehouse).results
    assert result.sample == [{"d": "infinity"}] * 2


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("rule: valueRange, property: street, params: {mustBeLessThan: 5}", "error"),
        ("rule: expression, params: {expression: 'CAST(card AS INT) % 2 = 1'}", "error"),
        ("rule: expression, params: {expression: card * card > 0}", "error"),
        ("rule: query, params: {query: 'WITH x (id) AS (SELECT card FROM t) SELECT * FROM x'}", "fail"),
        ("rule: query, params: {query: SELECT id FROM t UNION SELECT card FROM t}", "fail"),
    ],
)
def test_a_sensitive_value_of_any_shape_is_masked(warehouse, rule, status):
    warehouse.run("""
        CREATE TABLE t (id bigint, street text, card bigint);
        INSERT INTO t VALUES (1, 'Secret "Secret" O''Secret St\nTown', 4111111111111111)""")
    columns = ["name: street, classification: pii", "name: card, classification: pii"]
    result = report_of(contract_of(rule, columns=columns), warehouse).results[-1]
    shown = f"{result.observed_value} {result.sample}"
    assert (result.status, "Secret" in shown, "4111" in shown) == (status, False, False)


def test_a_value_without_an_age_is_an_error_that_does_not_quote_it(warehouse):
    warehouse.run("CREATE TABLE t (born timestamp); INSERT INTO t VALUES ('0001-01-01 00:07:00')")
    rule = "rule: freshness, property: born, params: {timezone: Asia/Tokyo}"
    result = report_of(contract_of(rule, columns=["name: born, classification: pii"]), warehouse).results[-1]
    assert (result.status, "has no age" in result.observed_value, "00:07" in result.observed_value) == (
        "error",
        True,
        False,
    )
