import random

import pytest

from dq.backends.resolve import resolve_backend
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from dq.core import limits
from dq.sql import guard
from dq.sql.errors import UnreadableSql, UnsafeSql
from tests.support.checking import contract_of, result_of


@pytest.mark.parametrize(
    "sql",
    [
        "1 = 1; DROP TABLE t",
        "DELETE FROM t",
        "n IN (WITH gone AS (DELETE FROM t RETURNING n) SELECT n FROM gone)",
        "SELECT n INTO copy FROM t",
        "SELECT n FROM t FOR UPDATE",
        "COPY t TO 'out.csv'",
        "VACUUM",
        "SET search_path = other",
        "nextval('numbers') > 0",
        "pg_catalog.set_config('transaction_read_only', 'off', true) = ''",
        "date_trunc('day''); DROP TABLE t; SELECT (''1', d) > 0",
    ],
)
def test_all_that_could_change_something_is_refused(sql):
    with pytest.raises(UnsafeSql, match="read-only"):
        guard.parse_any(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "action = 'drop; delete -- x'",
        "updated_at > created_at -- a remark",
        '"delete" IS NULL;',
        "payload->>'a' ~ '^x'",
        "`order` > 0",
        "n NOT IN (SELECT n FROM other UNION SELECT 1)",
        "n BETWEEN 1 AND 2",
        "is_open",
        "NOT is_open",
        "CASE WHEN n > 1 THEN TRUE END",
        "(SELECT count(*) > 0 FROM other)",
    ],
)
def test_conditions_in_any_engines_words_are_taken(sql):
    assert guard.as_condition(guard.parse_any(sql)).sql()


@pytest.mark.parametrize(
    "sql", ["(" * 5000 + "1" + ")" * 5000, "1+" * limits.SQL_CHARACTERS + "1"], ids=["deep", "long"]
)
def test_oversized_sql_is_refused(sql):
    with pytest.raises((UnsafeSql, UnreadableSql), match=r"too deeply|cannot be read|limit of"):
        guard.parse_any(sql)


@pytest.mark.slow
def test_random_text_is_refused_or_leaves_the_data_alone(duck):
    words = "n t s 1 'a' ( ) ( ) , ; = > AND OR NOT IN SELECT FROM WHERE DELETE DROP TABLE "
    words += "UPDATE SET WITH AS -- /* */ ' \" . :: ?"
    chance, taken = random.Random(3), []
    for _ in range(1500):
        text = " ".join(chance.choices(words.split(), k=chance.randint(1, 7)))
        try:
            guard.as_condition(guard.parse(text, "duckdb"))
        except (UnsafeSql, UnreadableSql):
            continue
        taken.append(text)
    duck.run("CREATE TABLE t (n INTEGER, s TEXT); INSERT INTO t VALUES (1, 'a')")
    quoted = (text.replace("'", "''") for text in taken)
    contract = contract_of(*(f"rule: expression, params: {{expression: '{text}'}}" for text in quoted))

    report = run_contract(resolve_backend(duck.url), CheckRequest(contract)).report

    assert len(report.results) == len(taken) > 50
    assert duck.run("SELECT * FROM t") == [(1, "a")]


def test_a_function_that_writes_is_stopped_by_the_transaction(postgres):
    postgres.run("""
        CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1);
        CREATE FUNCTION wipe() RETURNS boolean AS 'DELETE FROM t; SELECT false' LANGUAGE sql""")

    result = result_of("rule: expression, params: {expression: wipe()}", postgres)

    assert result.status == "error"
    assert "read-only" in result.observed_value
    assert postgres.run("SELECT n FROM t") == [(1,)]


@pytest.mark.parametrize(
    "sql",
    [
        "n IN (SELECT 1 FROM read_csv('{file}'))",
        "n IN (SELECT 1 FROM '{file}')",
        'n IN (SELECT 1 FROM "{file}")',
        'n IN (WITH "{file}" AS (SELECT * FROM "{file}") SELECT 1 FROM "{file}")',
        "n IN (SELECT 1 FROM t JOIN read_text('{file}') ON true)",
        "pg_read_file('{file}') <> ''",
        "('{file}'::text).pg_read_file <> ''",
        "n IN (SELECT 1 FROM pg_catalog.pg_authid)",
        "current_setting('data_directory') <> ''",
    ],
)
def test_untrusted_sql_reads_no_file_and_no_setting(warehouse, tmp_path, sql):
    file = tmp_path / "private.csv"
    file.write_text("a\n1\n")
    warehouse.run("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1)")
    text = sql.format(file=file).replace("'", "''")
    contract = contract_of(
        f"rule: expression, params: {{expression: '{text}'}}",
        "rule: expression, params: {expression: 'abs(n) IN (SELECT max(n) FROM t) AND now() IS NOT NULL'}",
    )

    refused, harmless = run_contract(
        resolve_backend(warehouse.url), CheckRequest(contract, untrusted=True)
    ).report.results

    assert refused.status == "error"
    assert "not allowed" in refused.observed_value or "no table" in refused.observed_value
    assert harmless.rows_failed == 1
