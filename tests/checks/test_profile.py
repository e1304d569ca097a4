import json
import logging
from datetime import timedelta

import pytest

from dq.checks import profile as engine
from dq.contracts.contract import read_contract
from dq.contracts.edit.editing import from_draft
from dq.core.check_options import CheckOptions
from dq.core.errors import UnknownBackend
from dq.core.file import File
from dq.core.run import RunContext, now
from dq.service.authoring.preview import preview
from dq.service.authoring.profile import columns, profile, suggested_draft
from dq.service.check import check

CUSTOMERS = """
CREATE TABLE t (id INTEGER, email TEXT, "Home ""Land" VARCHAR(2), spent DECIMAL(8, 2), active BOOLEAN, since DATE);
INSERT INTO t VALUES (1, 'a@example.com', 'DE', -5.5, true, '2026-01-01'), (2, NULL, 'NO', 94.5, true, '2026-01-01'),
    (3, 'o''neil', 'DE', NULL, false, NULL), (4, 'b@example.com', 'de', 0, true, NULL)"""
SENSITIVE = "id: t\nschema: [{name: t, properties: [{name: EMAIL, tags: [pii]}, {name: spent, tags: [pii]}]}]"


def status_of(contract, backend=None, target=None):
    return check(target, contract, CheckOptions(backend=backend, record=False), RunContext()).report.status


def suggestions(found):
    return {(check.column, check.rule): check.params for check in found.checks}


def scans(caplog):
    return [
        record.message for record in caplog.records if '."t"' in record.message and "DESCRIBE" not in record.message
    ]


def test_columns_are_listed_with_their_logical_types(warehouse):
    warehouse.run(CUSTOMERS)
    listed = columns("T", warehouse.url)
    assert [column.logical_type for column in listed] == ["number", "string", "string", "number", "boolean", "date"]
    assert (listed[0].name, listed[0].type.lower()) == ("id", "integer")
    assert columns("nope", warehouse.url) == profile("nope", warehouse.url).columns == []
    with pytest.raises(UnknownBackend):
        columns("t", "unheard_of")


def test_a_profile_takes_few_passes_and_its_contract_passes(warehouse, caplog):
    warehouse.run(
        """CREATE TABLE t AS SELECT i AS id, (ARRAY['DE', 'o''k', 'de'])[i % 3 + 1] AS "Home ""Land",
        NULLIF(i, 7) * 1.5 AS spent, i - 5 AS moved FROM generate_series(1, 60) AS s(i)"""
    )
    caplog.set_level(logging.DEBUG, "dq.backends.base.session")
    found = profile("t", warehouse.url)
    assert (found.row_count, found.sampled, len([sql for sql in scans(caplog) if "SUBSTRING" not in sql])) == (
        60,
        False,
        2,
    )
    assert [(column.name, column.unique) for column in found.columns if column.required] == [("id", True)]
    assert suggestions(found) == {
        ('Home "Land', "notNull"): {"warnIfPercentGreaterThan": 10},
        ('Home "Land', "acceptedValues"): {"allowedValues": ["DE", "de", "o'k"]},
        ("spent", "valueRange"): {"mustBeGreaterOrEqualTo": 0},
        ("moved", "notNull"): {"warnIfPercentGreaterThan": 10},
        (None, "rowCount"): {"mustBeGreaterThan": 0},
    }
    assert status_of(from_draft(suggested_draft(found)), warehouse.url) == "pass"


AWKWARD = {
    "REAL": ["0.1", "0.1000001", "1e20"],
    "DOUBLE PRECISION": ["1e-300", "1e300", "'NaN'", "'-Infinity'"],
    "BIGINT": ["9223372036854775807", "-9007199254740993"],
    "DECIMAL(38, 20)": ["0.00000000000000000001", "0.00000000000000000002"],
    "CHAR(4)": ["'a'", "'010'", "''"],
    "TEXT": ["'null'", "'a\nb '", "'é😀\\'"],
    "UUID": ["'53581432-6c55-4ba2-a65f-72344a91553a'"],
    "JSON": ["'[1]'"],
    "INTEGER[]": ["ARRAY[1]"],
    "INTERVAL": ["'1 day'"],
    "TIME": ["'12:00'"],
    "BYTEA": ["'a'"],
    "TIMESTAMPTZ": ["'2026-01-01'"],
}


@pytest.mark.slow
@pytest.mark.parametrize("rows", [0, 1, 3, 36])
def test_the_contract_passes_on_awkward_values(warehouse, rows):
    warehouse.run(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(AWKWARD))})")
    if listed := [", ".join(values[row % len(values)] for values in AWKWARD.values()) for row in range(rows)]:
        warehouse.run(";".join(f"INSERT INTO t VALUES ({row})" for row in listed))
    assert status_of(from_draft(suggested_draft(profile("t", warehouse.url))), warehouse.url) == "pass"


def test_what_a_huge_tables_sample_suggests_is_verified_in_one_pass(warehouse, monkeypatch, caplog):
    monkeypatch.setattr(engine, "SAMPLE_ROWS", 100)
    warehouse.run(
        "CREATE TABLE t AS SELECT i AS id, i % 500 AS repeats, NULLIF(i, 999) AS gap, CAST(i % 2 AS TEXT) AS flag, "
        "CASE WHEN i = 999 THEN 'rare' WHEN i % 2 = 0 THEN 'even' ELSE 'odd' END AS state "
        "FROM generate_series(1, 1000) AS s(i)"
    )
    caplog.set_level(logging.DEBUG, "dq.backends.base.session")
    found = profile("t", warehouse.url)
    assert (found.row_count, found.sampled) == (1000, True)
    assert len([sql for sql in scans(caplog) if "LIMIT" not in sql]) == 1
    assert [column.name for column in found.columns if column.unique] == ["id"]
    assert [column.name for column in found.columns if column.nulls] == ["gap"]
    assert [column for column, rule in suggestions(found) if rule == "acceptedValues"] == ["flag"]
    assert status_of(from_draft(suggested_draft(found)), warehouse.url) == "pass"


def test_a_table_wider_than_a_statement_is_profiled_whole(postgres):
    described = ", ".join(f"1 AS n{n}" for n in range(420)), ", ".join(f"chr(120 + i % 2) AS s{n}" for n in range(70))
    postgres.run(f"CREATE TABLE t AS SELECT {', '.join(described)} FROM generate_series(1, 20) AS s(i)")
    found = suggestions(profile("t", postgres.url))
    assert found["n419", "valueRange"] == {"mustBeGreaterOrEqualTo": 0}
    assert found["s69", "acceptedValues"] == {"allowedValues": ["x", "y"]}


@pytest.mark.slow
def test_the_command_prints_a_contract_for_a_table_or_a_file(dq, duck, tmp_path):
    duck.run(CUSTOMERS)
    code, out, _ = dq("profile", "t", "--backend", duck.url)
    assert (code, status_of(read_contract(out), duck.url)) == (0, "pass")
    path = tmp_path / "May orders.csv"
    path.write_text("id;zip;total;day\n1;01067;2,5;2026-05-01\n2;10115;;2026-05-02\n")
    contract = read_contract(dq("profile", path)[1])
    assert (contract.id, status_of(contract, target=File(str(path)))) == ("May_orders", "pass")
    assert dq("profile", "nope", "--backend", duck.url)[0] == dq("profile", "nope.csv")[0] == 2


@pytest.mark.parametrize("newest_is_broken", [False, True])
def test_sensitive_values_show_in_neither_profile_nor_preview(duck, save_contract, newest_is_broken):
    duck.run(f"{CUSTOMERS}; UPDATE t SET spent = abs(spent); INSERT INTO t SELECT t.* FROM t, range(20)")
    assert ("spent", "valueRange") in suggestions(profile("t", duck.url))
    save_contract(SENSITIVE)
    if newest_is_broken:
        save_contract("id: [", version=2)
    shown = profile("t", duck.url).model_dump_json() + preview("t", "notNull", duck.url, column="since").sample_json
    assert "example.com" not in shown
    assert not {("email", "acceptedValues"), ("spent", "valueRange")} & suggestions(profile("t", duck.url)).keys()


def test_a_preview_runs_one_rule_and_stores_nothing(warehouse, home):
    warehouse.run(CUSTOMERS)
    tried = preview("t", "valueRange", warehouse.url, column="spent", params={"mustBeGreaterThan": 0})
    assert (tried.status, tried.rows_failed, tried.rows_scanned, tried.columns) == ("warn", 2, 4, ["spent"])
    assert sorted(row["id"] for row in json.loads(tried.sample_json)) == [1, 4]
    params = {"expression": "id > 3", "severity": "blocking", "dimension": "validity"}
    assert preview("t", "expression", warehouse.url, name="big [id]", params=params).status == "fail"
    assert preview("t", "notNull", warehouse.url, column="id").sample_json is None
    assert not (home / "dq").exists()


def test_in_a_preview_the_runs_date_is_yesterday(duck):
    duck.run(
        f"CREATE TABLE t AS SELECT DATE '{now().date() - timedelta(days=1)}' AS day UNION SELECT DATE '2020-01-01'"
    )
    assert preview("t", "notNull", duck.url, column="day", params={"where": "day = '{{ ds }}'"}).rows_scanned == 1


@pytest.mark.parametrize(
    ("dataset", "rule", "params", "cause"),
    [
        ("t", "bogus", {}, "no rule 'bogus'"),
        ("t", "unique", {"columns": ["id", "nope"]}, "nope"),
        ("nope", "rowCount", {}, "no table nope"),
        ("t", "rowCount", {"severity": "fatal"}, "no severity 'fatal'"),
        ("t", "query", {"query": "DELETE FROM t"}, "read-only"),
        ("t", "query", {"query": "SELECT * FROM read_text('{own}')"}, "not allowed"),
        ("t", "rowCount", {"where": "pg_read_file('{own}') <> ''"}, "not allowed"),
    ],
)
def test_a_preview_that_cannot_run_says_why(warehouse, tmp_path, dataset, rule, params, cause):
    warehouse.run(CUSTOMERS)
    (tmp_path / "own.txt").write_text("x")
    params = json.loads(json.dumps(params).replace("{own}", str(tmp_path / "own.txt")))
    tried = preview(dataset, rule, warehouse.url, params=params)
    assert (tried.status, cause in tried.error) == ("error", True), tried
    assert warehouse.run("SELECT COUNT(*) FROM t") == [(4,)]


def test_a_timestamp_is_not_declared_as_a_date(duck):
    duck.run("CREATE TABLE t (day DATE, local TIMESTAMP, zoned TIMESTAMPTZ)")
    assert [column.logical_type for column in profile("t", duck.url).columns] == ["date", "timestamp", "timestamp"]
    first_routes = (*columns("t", duck.url), *profile("t", duck.url, lasting=False).columns)
    assert {column.logical_type for column in first_routes} == {"date"}
