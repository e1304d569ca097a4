"""Nested fields from the contract to the published rows. tests/rules has each rule's verdict on a path."""

import json
import math
import random
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import dq
from dq.contracts.contract import read_contract
from dq.contracts.diff.changes import compare
from dq.contracts.edit.editing import from_draft
from dq.contracts.parse.odcs_schema import violations
from dq.quarantine import actions
from dq.service.authoring.profile import columns, profile, suggested_draft
from dq.store.held import EVERYTHING
from tests.support import random_documents as documents
from tests.support.checking import contract_of, report_of, verdicts
from tests.support.lossless import meaning, through_the_editor
from tests.support.pipeline import bag, hold, write
from tests.support.warehouse import Warehouse

pytestmark = pytest.mark.slow

ORDERS = """
id: t
dataset: t
schema:
  - name: t
    properties:
      - {name: id, logicalType: integer}
      - name: buyer
        logicalType: object
        properties:
          - {name: mail, logicalType: string, logicalTypeOptions: {format: email}, required: true}
          - {name: born, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}}
          - {name: never_sent, logicalType: integer}
      - name: lines
        logicalType: array
        logicalTypeOptions: {minItems: 1, uniqueItems: true}
        items: {logicalType: object, properties: [{name: qty, logicalType: integer, minimum: 1}]}
"""
PRIVATE = ORDERS.replace("required: true", "required: true, tags: [pii]")
ROWS = [
    {"id": 0, "buyer": {"mail": "a@b.io", "born": "29/02/2024"}, "lines": [{"qty": 1.0}, {"qty": 2.0}]},
    {"id": 1, "buyer": None, "lines": None},
    {"id": 2, "buyer": {"mail": "planted", "born": "29/02/2023"}, "lines": []},
    {"id": 3, "buyer": {"mail": None, "born": None}, "lines": [{"qty": 7.5}, {"qty": 0.0}, {"qty": 0.0}]},
]
BAD = {
    "t.buyer.mail.type": [2],
    "t.buyer.born.type": [2],
    "t.buyer.mail.notNull": [3],
    "t.lines.itemCount": [2],
    "t.lines.uniqueItems": [3],
    "t.lines[*].qty.type": [3],
    "t.lines[*].qty.valueRange": [3],
}


def bad_ids(report):
    assert [(r.check_name, r.observed_value) for r in report.results if r.status == "error"] == []
    return {r.check_name: sorted(row["id"] for row in r.sample) for r in report.results if r.status != "pass"}


def as_json(warehouse, rows):
    """A query for rows whose columns are JSON, but for `id`."""
    type = "jsonb" if warehouse.engine == "postgres" else "JSON"

    def cell(name, value):
        return f"{value} AS id" if name == "id" else f"CAST('{json.dumps(value)}' AS {type}) AS {name}"

    return " UNION ALL ".join(f"SELECT {', '.join(cell(*item) for item in row.items())}" for row in rows)


def ndjson(folder, rows):
    (folder / "t.ndjson").write_text("\n".join(map(json.dumps, rows)))
    return dq.File(str(folder / "t.ndjson"))


def test_declared_fields_get_one_verdict_in_files_and_frames(tmp_path):
    contract = read_contract(ORDERS)
    pyarrow.parquet.write_table(pa.Table.from_pylist(ROWS), tmp_path / "t.parquet")
    for data in (ndjson(tmp_path, ROWS), dq.File(str(tmp_path / "t.parquet")), pd.DataFrame(ROWS)):
        report = report_of(contract, target=data)
        assert (bad_ids(report), report.skipped) == (BAD, [])
    assert list(verdicts(report_of(contract, target=data, select="t.lines[*].qty.type"))) == ["t.lines[*].qty.type"]
    assert [item.name for item in report_of(contract, target=data, exclude="*.mail.type").skipped] == [
        "t.buyer.mail.type"
    ]


def test_a_value_of_another_type_is_held_from_a_file_or_a_frame(warehouse, tmp_path):
    rows = [ROWS[0], {"id": 1, "buyer": {"mail": 5}, "lines": [{"qty": 1}, "x", {"qty": "7"}]}]
    bad = {"t.buyer.mail.type": [1], "t.lines[*].type": [1], "t.lines[*].qty.type": [1]}
    for number, data in enumerate((ndjson(tmp_path, rows), pd.DataFrame(rows))):
        assert bad_ids(report_of(read_contract(ORDERS), target=data)) == bad
        target = dq.Table(f"t{number}", warehouse.url, metadata=dq.Metadata("s"))
        dq.publish(data, target, contract=read_contract(ORDERS), on_fail="quarantine", max_held="100%", record=False)
        assert bag(warehouse, target.name, "id") == Counter([(0,)])
        assert bag(warehouse, f"{target.name}__quarantine", "id") == Counter([(1,)])
    assert [list(part["id"]) for part in dq.split(data, read_contract(ORDERS))] == [[0], [1]]


def test_a_fields_own_type_proves_the_declared_one_or_breaks_it(warehouse):
    members = "(born DATE, mail DATE, never_sent TEXT)"
    warehouse.run(f"CREATE TYPE person AS {'STRUCT' if warehouse.engine == 'duckdb' else ''}{members}")
    warehouse.run("CREATE TABLE t AS SELECT 1 AS id, CAST(ROW('2024-01-31', '2024-01-31', '7') AS person) AS buyer")
    found = verdicts(report_of(read_contract(ORDERS), warehouse, select="*.type"))
    assert found == {"t.buyer.mail.type": ("fail", 1), "t.buyer.never_sent.type": ("fail", 1)}


def test_nan_is_missing_from_a_field_wherever_it_is_stored(warehouse, tmp_path):
    rows = [{"id": id, "box": {"sizes": [1.5, size]}} for id, size in enumerate([2.0, math.nan])]
    contract = contract_of("rule: notNull, property: 'box.sizes[*]'", "metric: missingValues, property: 'box.sizes[*]'")
    warehouse.run(f"CREATE TYPE sized AS {'STRUCT' if warehouse.engine == 'duckdb' else ''}(sizes FLOAT8[])")
    warehouse.run("CREATE TABLE t AS SELECT 1 AS id, CAST(ROW(ARRAY[CAST('NaN' AS FLOAT8)]) AS sized) AS box")
    sources = (ndjson(tmp_path, rows), pd.DataFrame(rows), pa.Table.from_pylist(rows))
    for report in (report_of(contract, warehouse), *(report_of(contract, target=data) for data in sources)):
        assert list(bad_ids(report).values()) == [[1], [1]]


def test_a_value_with_no_fields_does_not_pass_for_one_with_good_fields(tmp_path):
    inside = "properties: [{name: home, properties: [{name: zip, logicalType: string}]}]"
    assert report_of(contract_of(columns=[f"name: id, {inside}"]), target=pd.DataFrame(ROWS)).status == "fail"
    rows = [{"id": id, "buyer": buyer} for id, buyer in enumerate([{"home": {"zip": "a"}}, {"home": 5}, "x"])]
    report = report_of(
        contract_of(columns=[f"name: buyer, logicalType: object, {inside}"]), target=ndjson(tmp_path, rows)
    )
    assert bad_ids(report) == {"t.buyer.home.type": [1], "t.buyer.type": [2]}


def test_a_stated_type_rule_takes_the_fields_declared_type():
    rule = "quality: [{rule: type, property: 'lines[*].qty', params: {failIfGreaterThan: 1}}]"
    report = report_of(read_contract(ORDERS + rule), target=pd.DataFrame(ROWS), select="*.qty.type*")
    assert verdicts(report) == {"t.lines[*].qty.type": ("pass", 1)}


def test_a_path_that_cannot_be_followed_is_an_error_with_the_fix():
    expected = {
        "notNull, property: buyer.mial": "Did you mean 'mail'",
        "notNull, property: lines.qty": "write lines[*].qty",
        "notNull, property: 'buyer[*]'": "not a list",
        "notNull, property: id, params: {groupBy: 'lines[*].qty'}": "must have just one",
    }
    report = report_of(contract_of(*(f"rule: {rule}" for rule in expected)), target=pd.DataFrame(ROWS))
    for result, words in zip(report.results, expected.values(), strict=True):
        assert result.status == "error"
        assert words in result.observed_value


def test_paths_share_the_one_scan(warehouse, caplog):
    warehouse.run(f"CREATE TABLE t AS {as_json(warehouse, ROWS[:2])}")
    with caplog.at_level("DEBUG", "dq"):
        assert report_of(read_contract(ORDERS), warehouse).status == "pass"
    assert sum('."t"' in line and "DESCRIBE" not in line for line in caplog.messages) == 1


def test_numbers_in_json_are_ordered_as_numbers(warehouse):
    for name, largest in (("t", 10), ("other", 11)):
        rows = [{"id": n, "doc": {"key": "a", "n": n, "at": "2026-03-10T11:00:00"}} for n in (9, largest)]
        warehouse.run(f"CREATE TABLE {name} AS {as_json(warehouse, rows)}")
    contract = contract_of(
        "rule: unique, property: doc.key, params: {keep: last, orderBy: doc.n}",
        "rule: reconciliation, params: {against: other, metric: max, column: doc.n}",
        "rule: freshness, property: doc.at, params: {mustBeLessThan: 2, unit: hour, groupBy: doc.key}",
    )
    kept, reconciled, fresh = report_of(contract, warehouse).results
    assert [row["id"] for row in kept.sample] == [9]
    assert (reconciled.status, reconciled.observed_value[:6], fresh.status) == ("fail", "max 10", "pass")


def test_keys_in_lists_are_looked_up_on_another_connection(warehouse, tmp_path):
    warehouse.run(f"CREATE TABLE t AS {as_json(warehouse, ROWS)}")
    other = Warehouse("duckdb", f"duckdb:///{tmp_path / 'other.duckdb'}")
    other.run("CREATE TABLE sizes AS SELECT CAST([0, 1, 7.5] AS DECIMAL(9, 2)[]) AS known")
    rule = "rule: referentialIntegrity, property: 'lines[*].qty', params: {refDataset: sizes, refColumn: 'known[*]'}"
    report = report_of(contract_of(rule), warehouse, tables={"sizes": dq.Table("sizes", other.url)})
    assert list(bad_ids(report).values()) == [[0]]


def test_a_column_that_only_a_path_names_is_kept_whole(duck, tmp_path):
    rule = """rule: expression, params: {expression: '"buyer.mail" = ''planted'''}"""
    assert list(bad_ids(report_of(contract_of(rule), target=ndjson(tmp_path, ROWS))).values()) == [[2]]
    write(duck, "SELECT 1 AS id")
    contract = contract_of(rule, columns=["name: id"], more="schemaChanges: {added: drop}")
    write(duck, as_json(duck, ROWS[:1]), contract=contract)
    assert [column.name for column in columns("s.t", duck.url)] == ["id", "buyer"]


@pytest.mark.parametrize("storage", ["struct", "json"])
def test_the_rows_with_a_bad_element_are_held_and_the_published_ones_pass(warehouse, storage):
    chance = random.Random(warehouse.engine + storage)
    rows = documents.random_rows(chance, 24)
    warehouse.run("; ".join(documents.statements(rows, warehouse.engine, storage)))
    warehouse.run("ALTER TABLE t RENAME TO source")
    cases = [case for case in documents.cases(chance, rows) if 0 < len(case[1]) < 20]
    # Which rows an anomaly holds depends on those that are left.
    by_rule = {entry["rule"]: (entry, bad) for entry, bad in chance.sample(cases, len(cases))}
    anomaly, _ = by_rule.pop("anomaly")
    chosen = chance.sample(list(by_rule.values()), len(by_rule))
    for turn in range(0, len(chosen), 3):
        contract = documents.contract_with([entry for entry, _ in chosen[turn : turn + 3]])
        bad = set().union(*(bad for _, bad in chosen[turn : turn + 3]))
        hold(warehouse, "SELECT * FROM source", contract=contract, name=f"t{turn}")
        assert bag(warehouse, f"t{turn}__quarantine", "id") == Counter((id,) for id in bad)
        assert bag(warehouse, f"t{turn}", "id") == Counter((id,) for id in set(range(24)) - bad)
        # Every row that has some key may have been held.
        after = report_of(contract, warehouse, f"s.t{turn}").results
        assert all(r.status == "pass" or (r.status, r.observed_value[:10]) == ("warn", "No row has") for r in after)
    contract = documents.contract_with([anomaly | {"params": {"sigma": 1.5}}])
    hold(warehouse, "SELECT * FROM source", contract=contract)
    assert report_of(contract, warehouse, "s.t").status == "pass"


def test_an_appended_element_is_compared_with_the_targets(warehouse):
    unique = "rule: unique, property: 'tags[*]'"
    write(warehouse, as_json(warehouse, [{"id": 0, "tags": ["a"]}]), unique)
    batch = [{"id": 1, "tags": ["b", "a"]}, {"id": 2, "tags": ["c"]}]
    hold(warehouse, as_json(warehouse, batch), unique, mode="append")
    assert bag(warehouse, columns="id") == Counter([(0,), (2,)])


def test_a_sensitive_field_is_masked_and_a_release_checks_fields_again(warehouse, save_contract, caplog):
    save_contract(PRIVATE)
    with caplog.at_level("DEBUG", "dq"):
        warehouse.run(f"CREATE TABLE source AS {as_json(warehouse, ROWS)}")
        report = hold(warehouse, "SELECT * FROM source", contract=dq.Contract.load("t"), record=True, run="1").report
    assert bad_ids(report) == BAD
    assert bag(warehouse, columns="id") == Counter([(0,), (1,)])
    shown = repr([report, caplog.text, *(profile(name, warehouse.url) for name in ("s.t", "s.t__quarantine"))])
    assert [value for value in ("planted", "a@b.io") if value in shown] == []
    assert [column.fields for column in columns("s.t", warehouse.url)] == [[], [], ["lines[*].qty"]]

    warehouse.run("""UPDATE s.t__quarantine SET buyer = '{"mail": "c@d.io"}', lines = '[{"qty": 1.5}]'""")
    warehouse.run("""UPDATE s.t__quarantine SET lines = '[{"qty": 1}]' WHERE id = 2""")
    actions.release(EVERYTHING, by="ann", backend=warehouse.url)
    assert bag(warehouse, columns="id") == Counter([(0,), (1,), (2,)])


def test_a_property_that_is_named_by_a_path_masks_its_column():
    contract = contract_of(columns=["name: buyer.mail, tags: [pii], logicalTypeOptions: {format: email}"])
    report = report_of(contract, target=pd.DataFrame(ROWS))
    assert bad_ids(report) == {"t.buyer.mail.type": [2]}
    assert "planted" not in repr(report)


@pytest.mark.parametrize("storage", ["struct", "json"])
def test_a_profile_suggests_checks_on_fields_that_pass(warehouse, storage):
    rows = documents.random_rows(random.Random(1), 24) * 4
    warehouse.run("; ".join(documents.statements(rows, warehouse.engine, storage)))
    leaves = {path for path, shape in documents.paths() if isinstance(shape, str)}
    assert {path for column in columns("t", warehouse.url) for path in column.fields} == leaves
    draft = suggested_draft(profile("t", warehouse.url))
    assert {check.column for check in draft.checks} & leaves
    assert bad_ids(report_of(from_draft(draft), warehouse)) == {}


def test_fields_come_through_the_editor():
    contract = read_contract(ORDERS + "quality: [{rule: notNull, property: 'lines[*].sku'}]")
    saved = through_the_editor(contract)
    assert (meaning(saved), violations(saved.document), compare(contract, saved)) == (meaning(contract), [], [])
    assert saved.datasets[0].fields == contract.datasets[0].fields


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("qty, logicalType: integer", "qty, logicalType: string", "type changed: lines[*].qty integer -> string"),
        ("minimum: 1", "minimum: 2", "threshold tightened: valueRange on lines[*].qty"),
        ("minItems: 1", "minItems: 2", "threshold tightened: itemCount on lines"),
        ("name: born,", "name: born, required: true,", "column now required: buyer.born"),
        ("format: email", "format: uuid", "format changed: buyer.mail email -> uuid"),
        ("- {name: never_sent, logicalType: integer}", "", "column removed: buyer.never_sent"),
    ],
)
def test_the_diff_names_a_changed_field(old, new, message):
    [change] = compare(read_contract(ORDERS), read_contract(ORDERS.replace(old, new)))
    assert (change.breaking, change.message[: len(message)]) == (True, message)
