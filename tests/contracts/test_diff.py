import json

import pytest

from dq.contracts.contract import read_contract
from dq.contracts.diff.changes import compare, summary


def changes(old, new):
    return compare(*(read_contract(f"id: t\n{text}") for text in (old, new)))


def codes(old, new):
    return [("!" if change.breaking else "") + change.code for change in changes(old, new)]


def columns(*described):
    return f"schema: [{{name: t, properties: [{', '.join(f'{{{column}}}' for column in described)}]}}]\n"


def rule(name, params, severity="blocking"):
    return f"quality: [{{rule: {name}, property: a, severity: {severity}, params: {{{params}}}}}]"


def sla(value, more="severity: blocking", kind="latency"):
    return f"slaProperties: [{{property: {kind}, {value}, element: at, {more}}}]"


A = "name: a"


@pytest.mark.parametrize(
    ("old", "new", "forward", "backward"),
    [
        (columns(A), columns(A, "name: b"), "column_added", "!column_removed"),
        (columns(A), columns(A, "name: b, required: true"), "!required_column_added", "!column_removed"),
        (columns(A), columns(f"{A}, required: true"), "!column_now_required", "column_now_optional"),
        (columns(A), columns(f"{A}, unique: true"), "!uniqueness_added", "uniqueness_dropped"),
        (columns(A), columns(f"{A}, logicalType: date"), "!type_changed", "type_restated"),
        (columns(f"{A}, logicalType: string"), columns(f"{A}, logicalType: date"), "!type_changed", "!type_changed"),
        (columns(f"{A}, logicalType: int"), columns(f"{A}, logicalType: number"), "type_restated", "!type_changed"),
        (columns(f"{A}, logicalType: time"), columns(f"{A}, logicalType: date"), "!type_changed", "!type_changed"),
        (columns(A), columns(f"{A}, physicalName: b"), "!column_renamed", "!column_renamed"),
        (columns(A), columns(f"{A}, description: New"), "metadata_changed", "metadata_changed"),
        (
            columns(f"{A}, enum: [{{value: x}}, {{value: y}}]"),
            columns(f"{A}, enum: [{{value: x}}]"),
            "!values_narrowed",
            "param_changed",
        ),
        (
            columns(f"{A}, logicalTypeOptions: {{maxLength: 9}}"),
            columns(f"{A}, logicalTypeOptions: {{maxLength: 5}}"),
            "!threshold_tightened",
            "param_changed",
        ),
        (
            columns(f"{A}, required: true") + rule("notNull", "where: b > 1"),
            columns(f"{A}, required: true"),
            "!rule_changed",
            "param_changed",
        ),
        ("", rule("notNull", ""), "!rule_added_blocking", "rule_removed"),
        ("", rule("notNull", "", "warning"), "rule_added", "rule_removed"),
        ("", rule("notNull", "failIfGreaterThan: 5", "warning"), "!rule_added_blocking", "rule_removed"),
        (rule("notNull", "", "warning"), rule("notNull", ""), "!severity_raised", "severity_lowered"),
        ("", sla("value: 6"), "!sla_added", "sla_removed"),
        ("", sla("value: 6", ""), "sla_added", "sla_removed"),
        (sla("value: 1, unit: d"), sla("value: 6, unit: h"), "!sla_tightened", "sla_changed"),
        (sla("value: 2", ""), sla("value: 1", ""), "sla_tightened", "sla_changed"),
        (sla("value: 2", kind="frequency"), sla("value: 1", kind="frequency"), "!sla_tightened", "sla_changed"),
        (sla("value: 1", kind="retention"), sla("value: 2", kind="retention"), "!sla_tightened", "sla_changed"),
        (sla("value: 99", kind="availability"), sla("value: 98", kind="availability"), "sla_changed", "sla_changed"),
        ("", "dataset: u", "!dataset_changed", "!dataset_changed"),
        ("schema: [{name: t}]", "schema: [{name: t}, {name: u}]", "dataset_added", "!dataset_removed"),
        ("", "owner: ann", "owner_changed", "owner_changed"),
        ("", "quality: [{type: custom, engine: soda, implementation: x}]", "metadata_changed", "metadata_changed"),
    ],
)
def test_each_change_is_classified_both_ways(old, new, forward, backward):
    assert (codes(old, new), codes(new, old)) == ([forward], [backward])


@pytest.mark.parametrize(
    ("name", "loose", "tight"),
    [
        ("valueRange", "mustBeGreaterThan: 0", "mustBeGreaterThan: 1"),
        ("valueRange", "mustBeLessThan: 10", "mustBeLessThan: 9.5"),
        ("valueRange", "mustBeGreaterOrEqualTo: 0", "mustBeGreaterThan: 0"),
        ("valueRange", "mustBeGreaterThan: 0", "mustBeGreaterThan: 0, mustBeLessThan: 5"),
        ("valueRange", "mustBeLessThan: 2026-01-02", "mustBeLessThan: 2026-01-01T12:00:00Z"),
        ("acceptedValues", "allowedValues: [a, b]", "allowedValues: [b]"),
        ("rowCount", "mustBeBetween: [1, 9]", "mustBe: 5"),
        ("rowCount", "", "mustBeGreaterThan: 5"),
        ("freshness", "mustBeLessThan: 2", "mustBeLessThan: 2, unit: hour"),
        ("freshness", "mustBeLessThan: 2", ""),
        ("anomaly", "", "sigma: 2"),
        ("reconciliation", "against: u, tolerancePercent: 1", "against: u"),
        ("notNull", "failIfGreaterThan: 9", "failIfGreaterThan: 1"),
        ("notNull", "failIfPercentGreaterThan: 1", ""),
        ("notNull", "warnIfGreaterThan: 0", ""),
        ("unique", "where: b > 1", ""),
        ("expression", "expression: a > 1", "expression: a > 1, nulls: fail"),
    ],
)
def test_only_the_tighter_direction_breaks(name, loose, tight):
    assert any(change.breaking for change in changes(rule(name, loose), rule(name, tight)))
    loosened = changes(rule(name, tight), rule(name, loose))
    assert loosened
    assert not any(change.breaking for change in loosened)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rule("valueRange", "mustBeLessThan: 10"), rule("valueRange", "mustBeLessThan: '10.0'")),
        (rule("acceptedValues", "allowedValues: [a, b]"), rule("acceptedValues", "allowedValues: [b, a]")),
        (rule("freshness", ""), rule("freshness", "mustBeLessThan: 24, unit: h")),
        (columns(f"{A}, required: true"), columns(f"{A}, required: true") + rule("notNull", "")),
        (columns(A, "name: b"), columns("name: b", A)),
        (
            "quality: [{type: sql, query: a > 1}, {type: sql, query: b > 1}]",
            "quality: [{type: sql, query: b > 1}, {type: sql, query: a > 1}]",
        ),
    ],
)
def test_another_notation_or_order_is_no_change(old, new):
    assert summary(changes(old, new)) == "no changes"


def test_a_change_whose_effect_is_unknown_breaks_only_a_blocking_rule():
    assert codes(rule("pattern", "pattern: a"), rule("pattern", "pattern: b")) == ["!rule_changed"]
    assert codes(rule("pattern", "pattern: a", "warning"), rule("pattern", "pattern: b", "warning")) == ["rule_changed"]


def nested(field):
    return columns(f"{A}, logicalType: object, properties: [{field}]")


def metric(arguments):
    return f"quality: [{{metric: invalidValues, property: a, arguments: {{{arguments}}}}}]"


PERCENT = "failIfPercentGreaterThan: 5"
DATE = f"{A}, logicalType: date"
KEYS = "quality: [{rule: referentialIntegrity, params: {refDataset: u, refColumns: [x, y], columns: [%s]}}]"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (rule("notNull", PERCENT), rule("notNull", f"{PERCENT}, where: b > 1")),
        (nested("{name: b, required: true}"), nested("")),
        (nested("{name: b, required: true}"), nested("{name: b, required: true, quality: [{rule: notNull}]}")),
        (columns(f"{A}, classification: restricted"), columns(A)),
        (nested("{name: b, tags: [pii]}, {name: c, tags: [pii]}"), nested("{name: b}, {name: c, tags: [pii]}")),
        (columns(f"{DATE}, logicalTypeOptions: {{format: dd/MM/yyyy}}"), columns(DATE)),
        (columns(DATE) + rule("type", "", "warning"), columns(DATE)),
        (metric("validValues: [x], mustBe: 2"), metric("validValues: [x, y], mustBe: 2")),
        (metric("validValues: [x], mustNotBe: 2"), metric("validValues: [x]")),
        (metric("pattern: x, mustBeLessThan: 9"), metric("pattern: x, mustBeLessThan: 9, failIfGreaterThan: 1")),
        (KEYS % "a, b", KEYS % "b, a"),
        (rule("notNull", ""), columns(f"{A}, physicalName: b") + rule("notNull", "")),
    ],
)
def test_a_change_that_looks_looser_may_break(old, new):
    assert any(change.breaking for change in changes(old, new))


def test_a_flag_that_goes_while_its_rule_stays_is_not_called_dropped():
    old, new = (columns(column) + rule("unique", "") for column in (f"{A}, unique: true", A))
    assert summary(changes(old, new)) == "no longer marked unique, but its unique check stays: a"


def test_the_summary_starts_with_what_breaks():
    old = columns(A, "name: fax") + "quality: [{rule: rowCount, params: {mustBeGreaterThan: 1}}]"
    new = columns(A, "name: b") + "quality: [{rule: rowCount, params: {mustBeGreaterThan: 3}}]"
    assert summary(changes(old, new)) == (
        "⚠ column removed: fax; ⚠ threshold tightened: rowCount mustBeGreaterThan 1 -> 3; column added: b"
    )


@pytest.fixture
def two_versions(save_contract):
    save_contract("id: t\nversion: 1\n" + rule("acceptedValues", "allowedValues: [x, y, z]"))
    return save_contract("id: t\nversion: 2\n" + rule("acceptedValues", "allowedValues: [x]"), version=2)


def test_the_command_exits_1_on_a_breaking_change(dq, two_versions):
    assert dq("diff", "t@v1", two_versions)[:2] == (
        1,
        "BREAKING  values narrowed: acceptedValues on a allowedValues removed [y, z]\n",
    )
    assert dq("diff", "t@v2", "t@v1")[0] == 0
    assert dq("diff", "t@v1", "t@v1")[:2] == (0, "no changes\n")
    assert dq("diff", "t@v1", "t@v9")[0] == 2


def test_with_a_backend_it_says_how_many_rows_would_now_fail(dq, two_versions, warehouse, home):
    warehouse.run("CREATE TABLE t (a TEXT); INSERT INTO t VALUES ('x'), ('y'), ('y'), ('z'), ('other')")
    code, out, _ = dq("diff", "t@v1", "t@v2", "--backend", warehouse.url, "--format", "json")
    (impact,) = json.loads(out)["impact"]
    assert (code, impact["status"], impact["rows_failed"], impact["rows_failed_before"]) == (1, "fail", 4, 1)
    assert "t.a.acceptedValues: rows that would fail: 4" in dq("diff", "t@v1", "t@v2", "--backend", warehouse.url)[1]
    assert not (home / "dq").exists()


def test_a_version_that_could_not_be_tried_is_not_called_safe(dq, two_versions, duck):
    duck.run("CREATE TABLE other (a TEXT)")
    code, out, _ = dq("diff", "t@v2", "t@v1", "--backend", duck.url)
    assert code == 2
    assert "There is no table t" in out
