"""A whole run: its statements, its drift, its samples and its faults."""

import json
import pickle
from collections import Counter
from pathlib import Path

import pytest

import dq
from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.core import limits
from tests.support.checking import contract_of, report_of, result_of, verdicts

BENCHMARK_CONTRACT = Path(__file__).parents[2] / "benchmarks/payments.v1.yaml"


@pytest.fixture
def answers(monkeypatch):
    """Each statement that is sent, with the number of rows that came back."""
    seen, query = [], Session.query

    def spy(self, statement, *arguments, **keywords):
        sql = statement if isinstance(statement, str) else self.dialect.render(statement)
        rows = query(self, statement, *arguments, **keywords)
        seen.append((sql, len(rows.rows)))
        return rows

    monkeypatch.setattr(Session, "query", spy)
    return seen


def payments(warehouse, rows, currency="'EUR'"):
    warehouse.run(f"""
        CREATE TABLE customers AS SELECT i AS customer_id FROM generate_series(1, 5) AS s(i);
        CREATE TABLE payments AS SELECT 'p' || i AS payment_id, 1 + i % 5 AS customer_id, 9.5 AS amount, 0.5 AS fee,
            CAST({currency} AS TEXT) AS currency, CAST('settled' AS TEXT) AS status, CAST('card' AS TEXT) AS method,
            CAST('DE' AS TEXT) AS country, 'u' || i || '@example.com' AS email, 'REF-' || (1000000000 + i) AS reference,
            1 AS attempts, TIMESTAMPTZ '2026-03-10 11:00:00+00' AS created_at
        FROM generate_series(1, {rows}) AS s(i)""")


def test_25_checks_read_clean_data_in_three_passes(warehouse, answers):
    payments(warehouse, 500)

    report = report_of(BENCHMARK_CONTRACT, warehouse)

    assert report.counts == {"pass": 25, "warn": 0, "fail": 0, "error": 0}
    passes = [(sql, rows) for sql, rows in answers if '."payments"' in sql and sql.startswith("SELECT")]
    assert sum(sql.count('."payments"') for sql, _ in passes) == 3
    assert all(rows == 1 and "NOT IN (SELECT" not in sql for sql, rows in passes)


@pytest.mark.parametrize(("name", "screens"), [("'x'", 1), ("NULL", 0)])
def test_keys_are_hashed_first_only_while_the_data_looks_clean(duck, answers, name, screens):
    duck.run(f"CREATE TABLE t AS SELECT * FROM (VALUES ('a', 'x'), ('a', 'x'), ('b', {name})) v (id, name)")
    contract = contract_of("rule: unique, property: id", "rule: notNull, property: name")

    assert report_of(contract, duck).results[0].rows_failed == 2
    assert sum("HASH(" in sql for sql, _ in answers) == screens


def test_constraints_and_statistics_shorten_the_plan_but_change_no_verdict(postgres, answers):
    postgres.run("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, code TEXT, other INTEGER UNIQUE DEFERRABLE);
        INSERT INTO t SELECT i, CASE WHEN i % 4 = 0 THEN 'x1' WHEN i % 4 = 1 THEN 'x' END
        FROM generate_series(1, 20000) i;
        ANALYZE t""")
    contract = contract_of(
        "rule: unique, property: id",
        "rule: notNull, property: id",
        "rule: pattern, property: code, params: {pattern: '[0-9]'}",
    )

    assert [result.rows_failed for result in report_of(contract, postgres).results] == [0, 0, 5000]
    counting = [sql for sql, _ in answers if '."t"' in sql and "LIMIT" not in sql]
    assert ['"id"' in sql for sql in counting] == [False, False]
    assert any('GROUP BY "code"' in sql for sql in counting)

    postgres.run("CREATE TABLE child () INHERITS (t); INSERT INTO child (id) VALUES (1)")
    assert report_of(contract, postgres).results[0].rows_failed == 2


def test_only_the_samples_leave_the_warehouse(warehouse, answers):
    payments(warehouse, 5000, currency="'XXX'")

    report = report_of(BENCHMARK_CONTRACT, warehouse)

    assert [(result.rows_failed, len(result.sample)) for result in report.problems] == [(5000, 10)]
    assert max(rows for sql, rows in answers if sql.startswith("SELECT") and '."payments"' in sql) == 10
    assert len(warehouse.run(report.problems[0].sql)) == 5000


@pytest.mark.slow
def test_2500_checks_on_500_columns(warehouse):
    warehouse.run(
        f"CREATE TABLE t AS SELECT {', '.join(f'i + {n} AS c{n}' for n in range(500))} FROM generate_series(1, 3) s(i)"
    )
    rules = [
        f"rule: valueRange, property: c{n}, params: {{mustBeGreaterThan: {n + (k == 4)}}}"
        for n in range(500)
        for k in range(5)
    ]

    report = report_of(contract_of(*rules), warehouse)

    assert [result.rows_failed for result in report.results] == [0, 0, 0, 0, 1] * 500
    assert all(result.sample[0]["c0"] == 1 for result in report.problems)


def test_one_broken_check_costs_no_other_its_result(warehouse):
    warehouse.run("CREATE TABLE t (n INTEGER, s TEXT); INSERT INTO t VALUES (1, 'a'), (NULL, 'b'), (1, 'c')")
    contract = contract_of(
        "rule: notNull, property: n",
        "rule: expression, params: {name: cast, expression: 'CAST(s AS INTEGER) > 0'}",
        "rule: expression, params: {name: unknown, expression: 'no_such(n)'}",
        "rule: notNull, property: s, params: {where: gone = 1}",
        "rule: notNull, property: nn",
        "rule: unique, property: n",
    )

    with pytest.raises(dq.CheckError) as caught:
        dq.check(None, contract, backend=warehouse.url, on_fail="warn", record=False)

    results = pickle.loads(pickle.dumps(caught.value)).report.results
    assert [(result.status, result.rows_failed) for result in results] == [
        ("fail", 1),
        *[("error", None)] * 4,
        ("fail", 2),
    ]
    assert "Did you mean 'n'?" in results[4].observed_value


@pytest.mark.slow
def test_a_slow_check_is_cancelled_and_the_others_keep_their_results(warehouse, monkeypatch):
    monkeypatch.setenv("DQ_STATEMENT_TIMEOUT_S", "1.5")
    warehouse.run("CREATE TABLE t (n BIGINT); INSERT INTO t VALUES (1000000000000)")
    slow = (
        "pg_sleep(600) IS NULL"
        if warehouse.engine == "postgres"
        else "(SELECT max(hash(i)) FROM range(1000000000000) r(i)) = n"
    )

    report = report_of(
        contract_of("rule: notNull, property: n", f"rule: expression, params: {{expression: '{slow}'}}"), warehouse
    )

    assert [result.status for result in report.results] == ["pass", "error"]
    assert "statement_timeout_s" in report.results[1].observed_value
    if warehouse.engine == "postgres":
        assert not warehouse.run(
            "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
        )


@pytest.mark.parametrize(
    ("column", "rules", "schema", "skipped"),
    [
        ("name: gone, required: true", [], ("fail", 1), 1),
        ("name: gone", [], ("pass", 0), 0),
        ("name: gone", ["rule: unique, property: gone"], ("fail", 1), 1),
        ("name: gone", ["rule: expression, params: {expression: gone > n}"], ("fail", 1), 1),
        ("name: gone", ["rule: notNull, property: n, params: {where: GONE = 1}"], ("fail", 1), 1),
        ("name: N, logicalType: number", [], ("pass", 0), 0),
        ("name: n, logicalType: string", [], ("fail", 1), 0),
    ],
)
def test_a_declared_column_that_is_missing_is_drift(duck, column, rules, schema, skipped):
    duck.run("CREATE TABLE t (n INTEGER)")

    report = report_of(contract_of(*rules, columns=[column]), duck)

    of_values = {"t.n.type": ("pass", 0)} if "string" in column else {}
    assert (verdicts(report), len(report.skipped)) == ({"t.schema": schema} | of_values, skipped)


def test_select_chooses_checks_but_cannot_hide_the_drift_that_skips_one(duck):
    duck.run("CREATE TABLE t (n INTEGER)")
    contract = contract_of("rule: rowCount", columns=["name: n, required: true", "name: gone, required: true"])

    assert verdicts(report_of(contract, duck, select=["t.n.*"])) == {"t.n.notNull": ("pass", 0)}
    assert report_of(contract, duck, select=["*.notNull"]).status == "fail"
    with pytest.raises(dq.DqError, match=r"'\*\.sla\.\*' matches no check"):
        report_of(contract, duck, select=["t.n.*", "*.sla.*"])


def test_every_type_has_its_family_and_a_json_safe_sample(warehouse):
    binary, mapping = ("BYTEA", "JSONB") if warehouse.engine == "postgres" else ("BLOB", "JSON")
    cells = {
        "string": [("UUID", "00000000-0000-4000-8000-000000000007"), (binary, "ab"), ("TEXT", "x" * 5000)],
        "number": [("DECIMAL(9, 2)", "1.20"), ("DOUBLE PRECISION", "NaN"), ("BIGINT", 2**62)],
        "timestamp": [
            ("DATE", "infinity"),
            ("TIMESTAMPTZ", "2026-01-02 03:00:00+02"),
            ("TIME", "03:00"),
            ("INTERVAL", "3 days"),
        ],
        "array": [("INTEGER[]", "{1}" if warehouse.engine == "postgres" else "[1]")],
        "object": [(mapping, '{"a": 1}')],
    }
    typed = [(family, *cell) for family, pairs in cells.items() for cell in pairs]
    values = ", ".join(f"CAST('{value}' AS {type}) AS c{n}" for n, (_, type, value) in enumerate(typed))
    warehouse.run(f"CREATE TABLE t AS SELECT {values}")
    columns = [f"name: c{n}, logicalType: {family}" for n, (family, *_) in enumerate(typed)]

    report = report_of(contract_of("rule: expression, params: {expression: 1 = 1}", columns=columns), warehouse)

    [row] = json.loads(json.dumps(report.to_dict(), allow_nan=False))["results"][1]["sample"]
    assert report.results[0].status == "pass"
    assert [row[f"c{n}"] for n in range(3, 8)] == ["1.20", "NaN", str(2**62), "infinity", "2026-01-02 01:00:00+00"]
    assert len(row["c2"]) == limits.SAMPLE_CELL_CHARACTERS + 1
    assert dq.Report.from_dict(report.to_dict()) == report


def test_sensitive_values_reach_no_part_of_the_report(warehouse):
    warehouse.run("CREATE TABLE t (id INTEGER, card TEXT); INSERT INTO t VALUES (1, 'x4111'), (2, 'x4111'), (3, NULL)")
    warehouse.run("CREATE TABLE other (card TEXT)")
    contract = contract_of(
        "rule: unique, property: card",
        "rule: notNull, property: card",
        "rule: rowCount, params: {groupBy: card, mustBe: 1}",
        "rule: valueRange, property: card, params: {mustBeLessThan: 1}",
        "rule: reconciliation, params: {against: other, metric: max, column: card}",
        "rule: query, params: {query: 'SELECT upper(card) AS id, lower(card) FROM t'}",
        columns=["name: CARD, classification: restricted", "name: id, classification: public"],
    )

    report = report_of(contract, warehouse)

    assert "4111" not in json.dumps(
        report.to_dict() | {"id": "", "executed_at": "", "backend": "", "contract_checksum": ""}
    )
    assert sorted(report.results[1].sample, key=str) == [{"id": 1, "card": "***"}, {"id": 2, "card": "***"}]
    assert report.results[2].sample == [{"id": 3, "card": None}]


def test_any_legal_name_works(warehouse):
    warehouse.run('''
        CREATE SCHEMA "Sales Dept"; CREATE TABLE "Sales Dept"."a.b" ("user" TEXT, "w ""5""" INTEGER, "%s :x" INTEGER);
        INSERT INTO "Sales Dept"."a.b" VALUES (NULL, 1, 1), ('u', 1, NULL)''')
    rules = [
        "rule: expression, params: {expression: USER IS NULL}",
        "rule: unique, property: 'w \"5\"'",
        "rule: notNull, property: '%s :x'",
    ]

    for dataset in ("sales dept.a.b", '\'"Sales Dept"."a.b"\''):
        report = report_of(contract_of(*rules, dataset=dataset), warehouse)
        assert [result.rows_failed for result in report.results] == [1, 2, 1]


def test_a_name_that_two_tables_differ_from_in_case_is_not_guessed(postgres):
    postgres.run('CREATE TABLE "Ab" (n INTEGER); CREATE TABLE "aB" (n INTEGER); INSERT INTO "aB" VALUES (1)')

    assert result_of("rule: rowCount", postgres, "aB").status == "pass"
    assert "could be" in result_of("rule: rowCount", postgres, "ab").observed_value


def test_the_text_report_puts_failures_first_and_keeps_values_as_text(duck):
    duck.run("CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('<b>x' || chr(10) || 'PASS'), ('ok')")
    contract = contract_of("rule: rowCount", "rule: acceptedValues, property: s, params: {allowedValues: [ok]}")

    report = report_of(contract, duck)

    lines = [" ".join(line.split()) for line in str(report).splitlines()]
    assert lines[0] == "t@v1 on t: FAIL (1 fail, 1 pass)"
    assert lines[5:7] == ["FAIL t.s.acceptedValues 1 of 2 rows one of ok", "PASS t.rowCount 2 > 0 rows"]
    assert lines[-1] == r"<b>x\nPASS"
    assert "<b>" not in report._repr_html_()


@pytest.mark.parametrize("type", ["TEXT", "CHAR(9)", "INTEGER"])
@pytest.mark.parametrize(("keys", "key"), [(3, "i % 3"), (300, "i % 300"), (300, "(i - i % 2) / 2")])
def test_the_sample_of_a_repeated_key_is_full_and_shows_duplicates_together(warehouse, type, keys, key):
    warehouse.run(f"""
        CREATE TABLE t AS SELECT CAST(CASE WHEN i < {2 * keys} THEN CAST({key} AS INTEGER) ELSE i END AS {type}) AS id
        FROM generate_series(0, 999) AS s(i)""")

    result = result_of("rule: unique, property: id", warehouse)

    copies = Counter(int(row["id"]) for row in result.sample)
    assert (result.rows_failed, len(result.sample)) == (2 * keys, min(10, 2 * keys))
    assert max(copies) < keys
    assert type == "CHAR(9)" or set(copies.values()) == {2}


def test_a_sensitive_key_is_not_written_in_sql(warehouse, answers):
    warehouse.run("CREATE TABLE t AS SELECT CAST('s3cret' AS TEXT) AS id FROM generate_series(1, 2)")

    report = report_of(contract_of(columns=["name: id, unique: true, tags: [pii]"]), warehouse)

    assert report.results[-1].sample == [{"id": "***"}] * 2
    assert not [sql for sql, _ in answers if "s3cret" in sql]


def test_duckdb_overlaps_statements_only_on_a_file_that_nobody_can_change(duck):
    duck.run("CREATE TABLE t AS SELECT 1 AS id")
    backend = resolve_backend(duck.url)
    with backend.reading() as session, session.sibling() as sibling:
        assert sibling.query("SELECT id, current_setting('TimeZone') FROM t").rows == [(1, "UTC")]
    with backend.writing(), backend.reading() as session:
        assert session.sibling() is None


@pytest.mark.parametrize("most", [1, 2, 3])
def test_a_run_keeps_within_max_connections(postgres, monkeypatch, most):
    monkeypatch.setenv("DQ_MAX_CONNECTIONS", str(most))
    query = "query: 'SELECT pg_backend_pid() FROM pg_sleep(0.2)', returns: value, mustBeGreaterThan: 0"
    postgres.run("CREATE TABLE t AS SELECT 1 AS id")

    report = report_of(contract_of(*(f"rule: query, params: {{name: q{n}, {query}}}" for n in range(6))), postgres)

    assert report.counts["pass"] == 6
    assert len({result.observed_value for result in report.results}) <= most
