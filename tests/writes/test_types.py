"""A value that would not survive its column's type is refused, or held with its text."""

from collections import Counter
from datetime import date
from decimal import Decimal

import pytest

import dq
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.quarantine.release import Verdict, release_rows
from dq.quarantine.table import IS_OPEN, QuarantineTable
from dq.service.publish import publish
from dq.sql.columns import RAW_LINE
from dq.writes.request import Write
from dq.writes.stage import staged
from dq.writes.types import cells
from tests.support.checking import contract_of, verdicts
from tests.support.pipeline import POSITIVE, bag, hold, write
from tests.support.postgres import pgbouncer
from tests.support.warehouse import Warehouse

KEY = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"
CASES = [
    # The batch's type, the table's, values that survive, and values that do not.
    ("NUMERIC(30, 2)", "REAL", ["0.1", "1234567"], ["1234567.89"]),
    ("NUMERIC(30, 2)", "FLOAT8", ["1234567.89"], ["12345678901234567890.12"]),
    ("NUMERIC(30, 2)", "SMALLINT", ["2"], ["2.5", "40000"]),
    ("FLOAT8", "NUMERIC(5, 2)", ["0.004", "1e-9"], ["1000", "Infinity"]),
    ("FLOAT8", "REAL", ["0.1234567891", "NaN"], ["1e300"]),
    ("FLOAT8", "BIGINT", ["2", "9007199254740992"], ["NaN", "1e30", "0.5"]),
    ("BIGINT", "FLOAT8", ["9007199254740992"], ["9007199254740993", "9223372036854775807"]),
    ("INT", "BOOLEAN", ["0", "1"], ["2"]),
    ("INT", "DATE", [], ["5"]),
    ("TEXT", "INT", ["7", "-70", " 0", "2.0"], ["007", "+7", "1.5", "12..5", "", "3000000000", "1_000"]),
    ("TEXT", "FLOAT8", ["1.50", "1e3", "-Infinity", "0.0"], ["12345678901234567891", "1e-999", "1e999", "it's"]),
    ("TEXT", "NUMERIC(5, 2)", ["1.234"], ["1000", "n/a"]),
    ("TEXT", "DATE", ["2024-02-29", "2024-01-31 00:00"], ["2024-01-31 15:04", "2024-02-30", "01/02/2024", "today"]),
    ("TEXT", "TIMESTAMP", ["2024-01-31T15:04:05.5"], ["2024-01-31 15:04:05.1234567", "2024-01-31 25:00"]),
    ("TEXT", "TIMESTAMPTZ", ["2024-01-31 15:04:05+02", "2024-01-31"], ["now"]),
    ("TEXT", "TIME", ["15:04"], ["2024-01-31 15:04", "15:04:05+02", "25:00"]),
    ("TEXT", "BOOLEAN", ["true", "F"], ["maybe"]),
    ("TEXT", "UUID", [KEY], [KEY[1:]]),
    ("TEXT", "JSON", ['{"a":  1}'], ["{a"]),
    ("TEXT", "mood", ["good"], ["Good"]),
    ("TIMESTAMP", "DATE", ["2024-01-31"], ["2024-01-31 10:00"]),
    ("FLOAT8[]", "INT[]", ["{1,NULL}", "{}"], ["{1,1.5}", "{1e30}"]),
    ("FLOAT8[]", "NUMERIC(5, 2)[]", ["{0.004}"], ["{1000}"]),
    ("TEXT[]", "DATE[]", ["{2024-01-31}"], ["{2024-01-31,x}"]),
]
ON_POSTGRES = [
    ("TEXT", "CHAR(3)", ["US", "USA "], ["USAX"]),
    ("TEXT", "VARCHAR(3)", ["äöü"], ["abcd", "abc "]),
    ("TEXT[]", "VARCHAR(3)[]", ["{abc}"], ["{abcdef}"]),
    ("TEXT", "INT[]", ["{1,2}"], ["{1.5}", "x"]),
    ("TEXT", "JSONB", ['{"b":1, "a":2}'], ["{"]),
    ("JSON", "JSONB", ['{"b":1, "a":2}'], []),
    ("INT", "JSONB", ["1"], []),
    ("TIMESTAMP", "TIMESTAMP(0)", ["2024-01-31 10:00"], ["2024-01-31 10:00:00.6"]),
    ("FLOAT8", "NUMERIC", ["0.30000000000000004"], []),
]
COLUMNS = ("name: id", "name: amount, logicalType: number, required: true")
STRAYS = "SELECT * FROM (VALUES (1, '1.50'), (2, '12..5'), (2, 'n/a'), (3, '-1')) v(id, amount)"


def release(warehouse):
    with resolve_backend(warehouse.url).writing() as session:
        table = QuarantineTable.beside(session, session.find_named("s.t").name)
        release_rows(session, table, IS_OPEN, "me", verdict := Verdict())
    return verdict.passed, verdict.failed


def saved(save_contract, *rules, columns):
    return save_contract(contract_of(*rules, columns=columns).text)


@pytest.mark.slow
def test_one_rule_says_which_values_survive(warehouse):
    on_postgres = warehouse.engine == "postgres"
    warehouse.run("CREATE TYPE mood AS ENUM ('good')")
    with resolve_backend(warehouse.url).writing() as session:
        for source, stored, kept, lost in CASES + ON_POSTGRES * on_postgres:
            texts = [text.replace("'", "''") for text in kept + lost]
            if "[]" in source and not on_postgres:
                texts = [f"[{text[1:-1]}]" for text in texts]
            rows = ", ".join(f"({number}, CAST('{text}' AS {source}))" for number, text in enumerate(texts))
            session.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (v {stored})")
            with staged(session, session.find_named("t").name) as stage:
                stage.create_as(f"SELECT * FROM (VALUES {rows}, (99, NULL)) v(n, v)")
                table = stage.filled
                conversion, count = cells.convert(stage, table, table.find("v"), stage.target.find("v"), rounds=True)
                name = cells.converted(stage, table, {"v": conversion}).name
                found = session.query(f"SELECT n FROM {name} WHERE v IS NOT NULL ORDER BY n").rows
            assert ([n for (n,) in found], count) == (list(range(len(kept))), len(lost)), (source, stored)


@pytest.mark.parametrize("on_fail", [None, "warn", "fail"])
def test_no_policy_publishes_a_changed_value_and_no_error_quotes_it(warehouse, on_fail):
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (id INT, amount INT)")
    rules, options = ([POSITIVE], {"on_fail": on_fail}) if on_fail else ([], {})
    with pytest.raises(dq.ContractViolation if on_fail == "fail" else UsageError, match="amount") as refusal:
        write(warehouse, "SELECT 1 AS id, CAST('secret' AS TEXT) AS amount", *rules, mode="append", **options)
    assert on_fail == "fail" or "secret" not in str(refusal.value)
    assert not bag(warehouse)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_bad_cell_is_held_as_text_known_on_a_retry_and_released_once_fixed(warehouse, save_contract, mode):
    contract = saved(save_contract, POSITIVE, columns=COLUMNS)

    def run():
        return hold(warehouse, STRAYS, contract=contract, mode=mode, run="monday").report

    report = run()
    assert verdicts(report) == {
        "t.schema": ("pass", 0),
        "t.amount.type": ("fail", 2),
        "t.amount.notNull": ("pass", 0),
        "t.amount.valueRange": ("fail", 1),
    }
    assert sorted(row["amount"] for row in report.results[1].sample) == ["12..5", "n/a"]
    assert bag(warehouse, columns="*") == {(1, 1.5): 1}
    assert bag(warehouse, "t__quarantine") == Counter([(2, "12..5"), (2, "n/a"), (3, "-1")])

    warehouse.run("UPDATE s.t__quarantine SET amount = '12.5' WHERE amount = '12..5'")
    assert release(warehouse) == (1, 2)
    run()
    assert bag(warehouse, columns="*") == Counter([(1, 1.5), (2, 12.5)])
    assert bag(warehouse, "t__quarantine", "amount, dq_state") == Counter(
        [("12.5", "released"), ("n/a", "open"), ("-1", "open")]
    )


def test_bad_cells_count_against_max_held_and_stay_masked(duck):
    contract = contract_of(columns=["name: amount, logicalType: number, classification: secret"])
    with pytest.raises(dq.ContractViolation, match="max_held") as refusal:
        hold(duck, STRAYS, contract=contract, max_held=1)
    assert refusal.value.report.results[1].sample == [{"id": 2, "amount": "***"}] * 2


def test_a_declared_format_reads_text_and_held_dates_come_back(warehouse, save_contract):
    day = "name: day, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}"
    contract = saved(save_contract, POSITIVE, columns=[day, "name: amount, logicalType: integer"])
    rows = "VALUES ('01/02/2024', 1.0), ('30/02/2024', 2), ('03/02/2024', 7.5)"
    hold(warehouse, f"SELECT * FROM ({rows}) v(day, amount)", contract=contract)
    warehouse.run("UPDATE s.t__quarantine SET day = replace(day, '30/', '04/'), amount = replace(amount, '.5', '')")

    assert release(warehouse) == (2, 0)
    published = warehouse.run("SELECT day, amount FROM s.t ORDER BY day")
    assert published == [(date(2024, 2, 1), 1), (date(2024, 2, 3), 7), (date(2024, 2, 4), 2)]
    assert type(published[0][1]) is int


def test_a_tolerance_lets_through_only_what_can_be_stored(duck):
    tolerant = "rule: type, property: amount, params: {failIfGreaterThan: 1}"
    contract = contract_of(tolerant, columns=["name: amount, logicalType: integer"])
    rows = "SELECT * FROM (VALUES (1, 1), (2, 7.5)) v(id, amount)"
    hold(duck, rows, contract=contract)
    assert bag(duck) == Counter([(1, 1), (2, Decimal("7.5"))])
    duck.run("CREATE TABLE s.u (id INT, amount INT)")
    assert hold(duck, rows, contract=contract, name="u", mode="append").report.rows_held == 1


@pytest.mark.slow
def test_carried_columns_go_with_held_rows_and_are_never_published(warehouse):
    def fill(stage):
        stage.create_as(f"SELECT *, CAST(NULL AS TEXT) AS {RAW_LINE} FROM (VALUES (1, 2), (-1, 3)) v(amount, dq_line)")
        stage.carried = ["dq_line", RAW_LINE]

    options = CheckOptions(on_fail="quarantine", max_held=1, record=False)
    for mode in ("replace", "append", "replace"):
        target = Write(dq.Table("t", metadata=dq.Metadata("s")), mode)
        publish(resolve_backend(warehouse.url), target, fill, contract=contract_of(POSITIVE), options=options)
        assert set(bag(warehouse, columns="*")) == {(1,)}
    assert bag(warehouse, "t__quarantine", "amount, dq_line") == {(-1, 3): 3}


@pytest.mark.slow
@pytest.mark.parametrize("if_conflicts", ["update", "ignore", "exception"])
def test_a_null_in_part_of_a_merge_key_matches_a_null(warehouse, if_conflicts):
    def merge(rows, run):
        query = f"SELECT shop, CAST(aisle AS INT) AS aisle, n FROM (VALUES {rows}) v(shop, aisle, n)"
        write(warehouse, query, mode="merge", how=(["shop", "aisle"], if_conflicts), run=run)
        return bag(warehouse, columns="shop, aisle, n, kept")

    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (shop TEXT, aisle INT, n INT, kept INT)")
    warehouse.run("INSERT INTO s.t VALUES (NULL, 1, 1, 7), ('b', 0, 1, 7), (NULL, NULL, 1, 7)")
    before = bag(warehouse, columns="*")
    for _ in range(2):
        now = merge("('b', NULL, 2), (NULL, 2, 2), (NULL, NULL, 2)", "monday")
        assert now == before + Counter([("b", None, 2, None), (None, 2, 2, None), (None, None, 2, None)])
    if if_conflicts == "exception":
        with pytest.raises(UsageError, match="has already"):
            merge("('b', NULL, 3)", "tuesday")
        return
    after = merge("(NULL, 1, 3), ('b', NULL, 3)", "tuesday")
    assert after - now == Counter([(None, 1, 3, 7), ("b", None, 3, None)] * (if_conflicts == "update"))
    assert after.total() == now.total()


def test_a_key_that_cannot_be_read_is_held_and_not_taken_for_a_null(warehouse):
    write(warehouse, "SELECT 1 AS id, CAST(NULL AS INT) AS part, 1 AS amount")
    rows = "SELECT 1 AS id, CAST(part AS TEXT) AS part, 2 AS amount FROM (VALUES ('x'), (NULL)) v(part)"
    hold(warehouse, rows, POSITIVE, mode="merge", how=(["id", "part"], "ignore"))
    assert (bag(warehouse), bag(warehouse, "t__quarantine", "part")) == ({(1, 1): 1}, {("x",): 1})


@pytest.mark.slow
def test_a_later_merge_supersedes_held_rows_by_keys_that_can_be_read(warehouse):
    def merge(rows, run):
        query = f"SELECT id, CAST(part AS TEXT) AS part, amount FROM (VALUES {rows}) v(id, part, amount)"
        hold(warehouse, query, POSITIVE, mode="merge", how=(["id", "part"], "update"), run=run)

    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (id INT, part INT, amount INT)")
    merge("(1, 'x', 1), (1, NULL, -1), (1, '2', -1)", "monday")
    merge("(1, 'y', 1), (1, NULL, 1)", "tuesday")

    assert bag(warehouse, "t__quarantine", "part, dq_state") == Counter(
        [("x", "open"), (None, "superseded"), ("2", "open"), ("y", "open")]
    )


def test_a_value_that_cannot_be_cast_is_held_through_a_pooler(postgres):
    postgres.run("CREATE SCHEMA s; CREATE TABLE s.t (id UUID, amount INT)")
    with pgbouncer(postgres.url, 1) as dsn:
        rows = f"SELECT *, 1 AS amount FROM (VALUES ('{KEY}'), ('$$''')) v(id)"
        hold(Warehouse("postgres", dsn), rows, POSITIVE, mode="append")
    assert bag(postgres, columns="id::text") == {(KEY.lower(),): 1}
    assert bag(postgres, "t__quarantine", "id") == {("$$'",): 1}


@pytest.mark.slow
def test_a_files_stray_is_held_and_its_text_columns_stay_as_typed(warehouse, tmp_path):
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.t (code TEXT, day DATE, tags INT[])")
    (tmp_path / "a.ndjson").write_text('{"code": "a", "tags": [1.5]}\n{"code": "b", "tags": [2]}')
    (tmp_path / "a.csv").write_text("code,day\n1.50,2024-02-29\n2.0,2024-02-30\n")
    target, contract = (
        dq.Table("t", conn_id=warehouse.url, metadata=dq.Metadata("s")),
        contract_of(columns=["name: code"]),
    )

    def load(name, if_exists):
        file = dq.File(str(tmp_path / name))
        options = {"on_fail": "quarantine", "max_held": 1, "record": False}
        return dq.publish(file, target, contract, if_exists=if_exists, **options).report.problems[0].check_name

    assert load("a.ndjson", "append") == "t.tags.type"
    assert warehouse.run("SELECT code, tags FROM s.t") == [("b", [2])]
    assert load("a.csv", "replace") == "t.day.type"
    assert bag(warehouse, columns="*") == {("1.50", date(2024, 2, 29)): 1}
