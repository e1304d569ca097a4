"""JSON has no type to ask, so a wrong path or a value of the wrong kind must not pass for a NULL."""

import json
from collections import Counter

import pandas as pd
import pytest

import dq
from dq.contracts.diff.changes import compare
from dq.contracts.edit.editing import from_draft
from dq.contracts.lint import problems_in
from dq.quarantine import actions
from dq.service.authoring.profile import profile, suggested_draft
from dq.store.held import EVERYTHING
from tests.checks.test_nested_fields import as_json, bad_ids, ndjson
from tests.support.checking import contract_of, report_of
from tests.support.lossless import through_the_editor
from tests.support.pipeline import bag, hold, write

pytestmark = pytest.mark.slow


def rows_of(values):
    return [{"id": id, "v": value} for id, value in enumerate(values)]


@pytest.fixture
def reports(warehouse, tmp_path):
    """The contract's reports on these values of `v`: in a JSON column, and once also in a file and a frame."""

    def run(contract, *values):
        rows = rows_of(values)
        warehouse.run(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS {as_json(warehouse, rows)}")
        others = (ndjson(tmp_path, rows), pd.DataFrame(rows)) if warehouse.engine == "duckdb" else ()
        return [report_of(contract, warehouse), *(report_of(contract, target=data) for data in others)]

    return run


def test_jsons_null_is_null_in_a_whole_column(warehouse, reports):
    column = "name: v, logicalType: object, required: true, properties: [{name: q, required: true}]"
    contract = contract_of("metric: nullValues, property: v", columns=[column])
    bad = {"t.v.notNull": [0], "t.v.nullValues": [0]}
    for report in reports(contract, None, {"q": 1}):
        assert bad_ids(report) == bad
    warehouse.run("CREATE TABLE u (id INT, v JSON NOT NULL); INSERT INTO u VALUES (0, ' null'), (1, '{\"q\": 1}')")
    assert bad_ids(report_of(contract, warehouse, "u")) == bad
    hold(warehouse, "SELECT * FROM t", contract=contract)
    assert bag(warehouse, columns="id") == Counter([(1,)])


@pytest.mark.parametrize(
    ("column", "rule", "words"),
    [
        ("logicalType: array", "notNull, property: v.q", "v[*].q"),
        ("items: {properties: [{name: q}]}", "notNull, property: v.q", "v[*].q"),
        ("logicalType: object", "notNull, property: 'v[*].q'", "has no elements"),
        ("properties: [{name: q, logicalType: integer}]", "notNull, property: v.q.r", "has no fields"),
        ("properties: [{name: qty}]", "notNull, property: v.Qty", "Did you mean v.qty?"),
        ("properties: [{name: qty}]", "notNull, property: id, params: {groupBy: V.Qty}", "Did you mean V.qty?"),
        ("logicalType: array", """expression, params: {expression: '"v.q" > 1'}""", "v[*].q"),
    ],
)
def test_a_path_against_the_declared_shape_is_an_error_and_a_lint_finding(tmp_path, column, rule, words):
    contract = contract_of(f"rule: {rule}", columns=[f"name: v, {column}"])
    (tmp_path / "draft.yaml").write_text(contract.text)
    [problem] = problems_in(tmp_path / "draft.yaml")
    result = report_of(contract, target=pd.DataFrame(rows_of([None]))).results[-1]
    assert (result.status, words in result.observed_value, words in problem.message) == ("error", True, True)


def test_a_path_that_meets_another_kind_of_value_is_an_error(reports):
    positive = "rule: valueRange, params: {mustBeGreaterThan: 0}, property: "
    contract = contract_of(
        positive + "v.one.q",
        positive + "'v.many[*].q'",
        "rule: reconciliation, params: {against: t, metric: sum, column: v.one.q}",
        """rule: expression, params: {expression: '"v.one.q" IS NULL'}""",
        "rule: notNull, property: v.one.q",
        "rule: valueRange, property: v.one.q, params: {mustBeGreaterThan: 0, where: id = 0}",
    )
    for report in reports(contract, {"one": {"q": 1}, "many": [{"q": 1}]}, {"one": [{"q": -1}], "many": {"q": -1}}):
        assert [result.status for result in report.results] == [*["error"] * 4, "fail", "pass"]
        assert "In 1 row, v.many is not an array" in report.results[1].observed_value


def test_a_key_that_no_row_has_verifies_nothing(warehouse, reports):
    rules = (
        "rule: reconciliation, params: {against: t, metric: sum, column: v.amont}",
        "rule: pattern, property: 'v.lines[*].sk', params: {pattern: a}",
        "rule: notNull, property: id, params: {groupBy: v.knd}",
    )
    value = {"amount": 5, "lines": [{"sku": "a"}]}
    in_json = reports(contract_of(*rules), value)[0].results
    assert [result.status for result in in_json] == ["error", "warn", "warn"]
    assert in_json[1].observed_value.startswith("No row has v.lines[*].sk,")
    declared = contract_of(rules[0], columns=["name: v, properties: [{name: amont}]"])
    assert reports(declared, value)[0].status == "pass"
    warehouse.run("DELETE FROM t")
    assert report_of(contract_of(*rules), warehouse).status == "pass"


def test_a_held_row_without_an_optional_key_is_released(warehouse, save_contract):
    rules = ("rule: notNull, property: v.q", "rule: pattern, property: v.note, params: {pattern: a}")
    save_contract(contract_of(*rules).text)
    batch = as_json(warehouse, rows_of([{"q": 1, "note": "a"}, {}]))
    hold(warehouse, batch, contract=dq.Contract.load("t"), record=True, run="1")
    warehouse.run("""UPDATE s.t__quarantine SET v = '{"q": 2}'""")
    actions.release(EVERYTHING, by="ann", backend=warehouse.url)
    assert bag(warehouse, columns="id") == Counter([(0,), (1,)])


def test_rules_tell_the_kinds_of_json_apart_without_a_declared_type(reports):
    fields = "[{name: a, minItems: 1, uniqueItems: true}, {name: b, allowedValues: [1]}]"
    values = [{"a": [1], "b": 1}, {"a": "x", "b": True}, {"a": {}, "b": 1.0}, {"a": 5}, {"a": None}]
    for report in reports(contract_of(columns=[f"name: v, properties: {fields}"]), *values):
        assert bad_ids(report) == {
            "t.v.a.itemCount": [1, 2, 3],
            "t.v.a.uniqueItems": [1, 2, 3],
            "t.v.b.acceptedValues": [1],
        }


def test_an_expression_never_compares_numbers_as_text(reports):
    rule = """rule: expression, params: {name: e, expression: '%s > %s'}"""
    plain, cast = rule % ('"v.a"', '"v.b"'), rule % ('CAST("v.a" AS INT)', 'CAST("v.b" AS INT)')
    typed = ["name: v, properties: [{name: a, logicalType: integer}, {name: b, logicalType: number}]"]
    [result] = reports(contract_of(plain), {"a": 100, "b": 20})[0].results
    assert (result.status, "Declare the logicalType" in result.observed_value) == ("error", True)
    for contract in (contract_of(cast), contract_of(plain, columns=typed)):
        assert bad_ids(reports(contract, {"a": 100, "b": 20})[0]) == {"t.e.expression": [0]}
    assert bad_ids(reports(contract_of(plain), {"a": "b", "b": "a"})[0]) == {"t.e.expression": [0]}


def test_a_dates_bounds_read_it_in_its_format(warehouse, reports):
    date = "name: d, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy, minimum: '2024-01-15'}"
    texts = ("31/12/2019", "01/02/2024", "31/02/2024")
    for report in reports(contract_of(columns=[f"name: v, properties: [{{{date}}}]"]), *({"d": d} for d in texts)):
        assert bad_ids(report) == {"t.v.d.valueRange": [0], "t.v.d.type": [2]}
    warehouse.run(f"CREATE TABLE u AS SELECT * FROM (VALUES {str(list(enumerate(texts)))[1:-1]}) v(id, d)")
    assert bad_ids(report_of(contract_of(columns=[date]), warehouse, "u", select="*Range")) == {"t.d.valueRange": [0]}


@pytest.mark.parametrize(
    "column",
    [
        "name: p_home_mail, tags: [pii]",
        "name: p_home, tags: [pii]",
        "name: p, tags: [pii]",
        "name: p.home, tags: [pii]",
        "name: p, properties: [{name: home, clasification: restricted}]",
        "name: p, Tag: [pii]",
    ],
)
def test_a_sensitive_value_is_masked_whether_its_object_is_spread_or_whole(tmp_path, column):
    rows = [{"id": 0, "p": {"home": {"mail": "planted"}, "k": 1}, "plain": "shown"}]
    contract = contract_of("rule: notNull, property: p.k", columns=["name: id, minimum: 1", column])
    spread = [pd.json_normalize(rows, sep=separator) for separator in ("_", "__")]
    for data in (ndjson(tmp_path, rows), pd.DataFrame(rows), *spread):
        shown = repr(report_of(contract, target=data).results)
        assert ("planted" in shown, "shown" in shown) == (False, True)
    assert through_the_editor(contract).datasets[0].sensitive_columns == contract.datasets[0].sensitive_columns


def test_a_column_that_only_starts_like_a_sensitive_one_is_shown():
    frame = pd.DataFrame([{"id": 0, "user": "ann", "user_mail": "planted", "user_mail_kind": "work"}])
    report = report_of(contract_of(columns=["name: id, minimum: 1", "name: user_mail, tags: [pii]"]), target=frame)
    assert report.results[-1].sample == [{"id": 0, "user": "ann", "user_mail": "***", "user_mail_kind": "work"}]


@pytest.mark.parametrize(("column", "name"), [("name: p%s", "p"), ("name: p, properties: [{name: mail%s}]", "p.mail")])
def test_removing_a_sensitive_tag_is_a_breaking_change(column, name):
    tagged, plain = (contract_of(columns=[column % tag]) for tag in (", tags: [pii]", ""))
    assert f"no longer sensitive: {name}" in [change.message for change in compare(tagged, plain) if change.breaking]
    assert not any(change.breaking for change in compare(plain, tagged))


def test_a_profile_looks_into_lists_and_suggests_only_what_passes(warehouse):
    rows = [{"id": 0, "none": None, "mixed": {"a": "x"}}, {"id": 1, "none": {"a": "x"}, "mixed": ["x"]}]
    lists = "ARRAY[id, 7, NULL] AS sizes, ARRAY['a', 'b', NULL] AS tags"
    warehouse.run(f"CREATE TABLE t AS SELECT *, {lists} FROM ({as_json(warehouse, rows * 10)}) r")
    draft = suggested_draft(profile("t", warehouse.url))
    suggested = {check.column: check.params for check in draft.checks}
    assert (suggested["tags[*]"], "sizes[*]" in suggested) == ({"allowedValues": ["a", "b"]}, True)
    assert bad_ids(report_of(from_draft(draft), warehouse)) == {}


def stored(warehouse):
    listed = "SELECT data_type FROM information_schema.columns WHERE table_name = 't' AND column_name = 'v'"
    values = warehouse.run("SELECT CAST(to_json(v) AS TEXT) FROM s.t ORDER BY id")
    return warehouse.run(listed), [value and json.loads(value) for (value,) in values]


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize(
    ("type", "items", "good", "stray"),
    [("TEXT[]", "string", ["a", 'b"', None, "5"], [5]), ("BIGINT[]", "integer", [2, 1], ["7"])],
)
def test_an_item_of_another_kind_holds_its_row_and_changes_no_type(
    warehouse, tmp_path, save_contract, mode, type, items, good, stray
):
    write(warehouse, f"SELECT 1 AS id, CAST(NULL AS {type}) AS v WHERE false")
    before, _ = stored(warehouse)
    save_contract(contract_of(columns=[f"name: v, logicalType: array, items: {{logicalType: {items}}}"]).text)
    target = dq.Table("t", warehouse.url, metadata=dq.Metadata("s"))
    data = ndjson(tmp_path, rows_of([good, stray, [], None]))
    dq.publish(data, target, "t", if_exists=mode, on_fail="quarantine", max_held="100%")
    assert stored(warehouse) == (before, [good, [], None])
    assert bag(warehouse, "t__quarantine", "id") == Counter([(1,)])
    actions.release(EVERYTHING, by="ann", backend=warehouse.url)
    assert stored(warehouse) == (before, [good, [], None])
    if mode == "append":
        warehouse.run(f"UPDATE s.t__quarantine SET v = '{json.dumps(good)}'")
        actions.release(EVERYTHING, by="ann", backend=warehouse.url)
        assert stored(warehouse) == (before, [good, good, [], None])


def test_a_replace_keeps_a_json_column_or_a_list_that_the_values_fit(warehouse):
    as_list, as_document = "SELECT 0 AS id, ARRAY['a', NULL] AS v", as_json(warehouse, rows_of([["a", None]]))
    for first, second in ((as_document, as_list), (as_list, as_document)):
        write(warehouse, first)
        before = stored(warehouse)
        write(warehouse, second)
        assert stored(warehouse) == before
        warehouse.run("DROP TABLE s.t")


def test_a_release_leaves_a_row_with_a_bad_element_and_takes_a_list_of_digits(warehouse, tmp_path, save_contract):
    write(warehouse, "SELECT 1 AS id, CAST(NULL AS TEXT[]) AS v WHERE false")
    save_contract(contract_of(columns=["name: id, minimum: 1", "name: v, items: {maxLength: 1}"]).text)
    target = dq.Table("t", warehouse.url, metadata=dq.Metadata("s"))
    data = ndjson(tmp_path, rows_of([["1", "2"], [5], ["long"], ["a"]]))
    dq.publish(data, target, "t", if_exists="append", on_fail="quarantine", max_held="100%")
    warehouse.run("UPDATE s.t__quarantine SET id = 9 WHERE id = 0")
    actions.release(EVERYTHING, by="ann", backend=warehouse.url)
    assert stored(warehouse)[1] == [["a"], ["1", "2"]]
