"""Drafts that start from a file: what a save keeps of it, what it refuses, and how drafts are merged."""

import random
import re

import pytest

from dq.contracts.contract import load_ref
from dq.contracts.edit.draft import Draft, DraftCheck, DraftColumn, DraftSla
from dq.contracts.edit.yaml_edits import rewritten
from dq.contracts.lint import problems_in
from dq.contracts.parse import yaml_text
from dq.core.errors import ContractError
from dq.service.authoring.drafts import draft_from_yaml, draft_of, from_suggestion, merged_with_newest
from dq.service.authoring.preview import preview
from dq.service.authoring.saving import render, save

SHORT = """\
# Café orders: ask the shop before you change these.
id: t
version: 1
description: Orders, as the shop took them
owner: shop@example.com   # pager

schema:
  - name: t
    properties:
      - {name: id, logical_type: integer, required: yes}  # from the till
      # Never shown.
      - name: mail
        physicalName: e_mail
        classification: restricted
        maxLength: 80
      - name: total
        logicalType: decimal(10,2)
        minimum: 0.50
      - {name: at, logicalType: timestamp}

quality:
  # Agreed with finance.
  - {rule: valueRange, property: total, params: {mustBeLessThan: 1e3}}
  - rule: acceptedValues
    property: id
    allowedValues: [010, 2]  # legacy codes
  - {type: sql, name: big, query: total > 45}
  - {metric: nullValues, property: total, mustBe: 0}

sla:
  - {property: latency, value: 6, unit: h, element: at}
# The end.
"""
ODCS = """\
---
# Owned by the shop.
apiVersion: v3.1.0
kind: DataContract
id: 53581432-6c55-4ba2-a65f-72344a91553a
version: 1.4.2
status: active
description:
  purpose: |
    Two lines,
    here.

team: {members: [{username: ann, role: owner}]}
schema:
- name: Orders
  physicalName: t
  properties:
  # The key.
  - name: id
    primaryKey: true
    quality: &filled
    - {metric: nullValues, mustBe: 0}
  - name: total
    logicalType: number
    quality:
    - type: custom
      engine: airflow-dq
      implementation: {rule: valueRange, params: {mustBeGreaterThan: 0.10}}
  - {name: mail, quality: *filled}
  - {name: at, logicalType: timestamp}
# Only a statement.
slaProperties:
- {property: frequency, value: 1, unit: d}
"""
BASE = """\
id: base
abstract: true
schema: [{name: base, properties: [{name: id, logicalType: integer, required: true}]}]
quality: [{rule: valueRange, property: id, params: {mustBeGreaterThan: 0}}]
"""
EXTENDING = """\
id: t
extends: base@v1
# Set in each environment.
vars: {env: dev, least: 1}
dataset: "t_{{ vars.env }}"
quality:
  - {rule: rowCount, params: {mustBeGreaterThan: "{{ vars.least }}", where: id > 0}}
"""


@pytest.fixture
def next_draft(save_contract):
    def opened(text):
        save_contract(BASE, "base")
        save_contract(text)
        return draft_of("t").model_copy(update={"version": 2})

    return opened


def changed_lines(rendered):
    return [line for line in rendered.diff.lines.splitlines()[2:] if line[0] in "+-"]


def test_a_new_rule_is_one_new_line(next_draft):
    draft = next_draft(SHORT)
    draft.checks.append(DraftCheck(rule="pattern", column="mail", params={"pattern": "@"}))
    assert changed_lines(save(draft)) == [
        "-version: 1",
        "+version: 2",
        "+  - {rule: pattern, property: mail, severity: warning, params: {pattern: '@'}}",
    ]


def test_an_edit_changes_only_its_own_value(next_draft):
    draft = next_draft(SHORT)
    draft.owner, draft.columns[0].required, draft.sla[0].value = "new@example.com", False, 2
    next(check for check in draft.checks if check.rule == "acceptedValues").params["allowedValues"].append(3)
    draft.checks = [check for check in draft.checks if check.rule != "length"]
    assert [line for line in changed_lines(render(draft)) if line[0] == "+"] == [
        "+version: 2",
        "+owner: new@example.com   # pager",
        "+      - {name: id, logical_type: integer}  # from the till",
        "+    allowedValues: ['010', 2, 3]  # legacy codes",
        "+  - {property: latency, value: 2, unit: h, element: at}",
    ]


def test_the_owner_from_the_team_is_shown_and_not_repeated(next_draft):
    draft = next_draft(ODCS)
    assert draft.owner == "ann"
    assert changed_lines(render(draft)) == ["-version: 1.4.2", "+version: 2.0.0"]
    assert "property: owner" not in render(draft.model_copy(update={"source": None})).yaml


def test_bases_and_variables_are_shown_filled_in_and_saved_as_written(next_draft, monkeypatch):
    monkeypatch.setenv("DQ_VAR_ENV", "prod")
    draft = next_draft(EXTENDING)
    assert draft.variables == {"env": "prod", "least": "1"}
    assert [(each.name, each.base) for each in draft.inherited_columns] == [("id", "base@v1")]
    assert [each.rule for each in draft.inherited_checks] == ["notNull", "valueRange"]
    draft.checks[0].params["where"] = "id > 1"
    assert render(draft).yaml == EXTENDING.replace("id > 0", "id > 1") + "version: 2\n"
    alone = draft_from_yaml(EXTENDING.replace("extends: base@v1", "version: 2"))
    summary = render(alone).diff.summary
    assert "column removed: id (from base@v1)" in summary
    assert "check removed: valueRange on id (from base@v1)" in summary


def test_a_rule_is_tried_with_its_drafts_names_and_variables(next_draft, duck):
    duck.run("CREATE TABLE t AS SELECT 'x' AS e_mail; CREATE TABLE t_dev AS SELECT 1 AS id")
    by_name = preview("t", "pattern", duck.url, column="mail", params={"pattern": "@"}, draft=next_draft(SHORT))
    assert (by_name.status, by_name.rows_failed) == ("warn", 1)
    assert '"x"' not in by_name.sample_json
    draft = next_draft(EXTENDING)
    assert (
        preview(draft.dataset, "rowCount", duck.url, params={"mustBe": "{{ vars.least }}"}, draft=draft).status
        == "pass"
    )


@pytest.mark.parametrize(
    ("sla", "field"),
    [
        ({"value": "1,5", "element": "t.at"}, "sla.0.value"),
        ({"value": 1}, "sla.0.element"),
        ({"value": 1, "element": "old.at"}, "sla.0.element"),
    ],
)
def test_an_sla_that_would_not_be_measured_is_refused_at_its_field(sla, field):
    draft = Draft(id="t", dataset="t", columns=[{"name": "at"}], sla=[{"property": "latency", "unit": "h", **sla}])
    assert [problem.field for problem in render(draft).problems] == [field]
    with pytest.raises(ContractError, match="Nothing was saved"):
        save(draft)


def test_a_fault_of_the_version_before_is_reported_but_stops_no_program(next_draft):
    [problem] = save(next_draft(SHORT + "costCentre: 12\n")).problems
    assert "`costCentre` is not read" in problem.message


TEXTS = ["a", "010", "NO", "a: b", "# no", "é, [x]", "two\nlines", "it's", " "]
RULES = [
    ("notNull", {}),
    ("unique", {"where": "id > 1"}),
    ("valueRange", {"mustBeLessThan": "0.50"}),
    ("acceptedValues", {"allowedValues": TEXTS}),
    ("type", {}),
]


def edit_at_random(chance, draft):
    column, check = (chance.choice(entries or [None]) for entries in (draft.columns, draft.checks))
    match chance.randrange(11):
        case 0:
            draft.columns.append(DraftColumn(name=f"c{chance.randrange(10**6)}", description=chance.choice(TEXTS)))
        case 1 if column:
            draft.columns.remove(column)
            draft.checks = [each for each in draft.checks if each.column != column.name]
        case 2 if column:
            column.required, column.unique = chance.random() < 0.5, chance.random() < 0.5
            column.logical_type = chance.choice(["any", "string", "integer", column.logical_type])
        case 3 if column:
            for each in draft.checks:
                each.column = f"{column.name}_2" if each.column == column.name else each.column
            column.name += "_2"
        case 4 | 5:
            rule, params = chance.choice(RULES)
            draft.checks.append(DraftCheck(rule=rule, column=column.name if column else "other", params=dict(params)))
        case 6 if check:
            draft.checks.remove(check)
        case 7 if check:
            check.severity = chance.choice(["blocking", "warning"])
            check.params = check.params | {"where": chance.choice(["id > 1", "mail = 'a, b'", None])}
        case 8:
            value, element = chance.choice([1, "1.5", "1,5"]), chance.choice(["at", "t.at", None])
            severity = chance.choice([None, "blocking"])
            sla = DraftSla(property="latency", value=value, unit="h", element=element, severity=severity)
            draft.sla = [*draft.sla[: chance.randrange(2)], sla][: chance.randrange(3)]
        case 9:
            draft.owner = chance.choice([None, *TEXTS])
        case 10:
            draft.dataset = chance.choice(["t", "public.u"])


def comments(text):
    return re.findall(r"^ *(# [A-Z].*)", text, re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize("text", [SHORT, ODCS, EXTENDING], ids=["short", "odcs", "extending"])
@pytest.mark.parametrize("from_file", [True, False], ids=["in place", "anew"])
def test_whatever_is_saved_passes_the_lint_and_keeps_its_comments(next_draft, contracts, text, from_file):
    chance, path, saves = random.Random(1), contracts / "t/t.v2.yaml", 0
    for _ in range(20):
        draft = next_draft(text).model_copy(update={} if from_file else {"source": None})
        for _ in range(chance.randint(1, 5)):
            edit_at_random(chance, draft)
        try:
            saved = save(draft)
        except ContractError:
            assert render(draft).problems
            assert not path.exists()
            continue
        assert problems_in(path) == saved.problems == saved.warnings == []
        assert comments(saved.yaml) == (comments(text) if from_file else [])
        path.unlink()
        saves += 1
    assert saves > 10


def change_at_random(chance, value):
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        items = list(value.items() if isinstance(value, dict) else enumerate(value))
        place = chance.randrange(len(items))
        match chance.randrange(6):
            case 0:
                del items[place]
            case 1:
                items.insert(place, (f"k{chance.randrange(10**6)}", change_at_random(chance, None)))
            case _:
                items[place] = items[place][0], change_at_random(chance, items[place][1])
        return dict(items) if isinstance(value, dict) else [item for _, item in items]
    return chance.choice([*TEXTS, 1, None, [], {"a": [1, {"b": "two\nlines"}]}, ["x", "y"]])


@pytest.mark.slow
@pytest.mark.parametrize("text", [SHORT, ODCS], ids=["short", "odcs"])
def test_edited_text_loads_as_the_edited_document(text):
    chance = random.Random(1)
    assert rewritten(text, yaml_text.load(text)) == text
    for _ in range(150):
        document = yaml_text.load(text)
        for _ in range(chance.randint(1, 6)):
            document = change_at_random(chance, document)
        assert yaml_text.resolved(yaml_text.load(rewritten(text, document))) == yaml_text.resolved(document)


def test_edits_made_side_by_side_are_merged_and_a_clash_is_named(next_draft):
    mine, theirs = next_draft(SHORT), next_draft(SHORT)
    theirs.owner, theirs.sla[0].value, theirs.columns[0].unique = "them@example.com", 3, True
    theirs.checks.append(DraftCheck(rule="rowCount"))
    save(theirs)
    mine.sla[0].value, mine.columns[0].description = 9, "The key"
    mine.columns.append(DraftColumn(name="note"))
    merged = merged_with_newest(mine)
    assert merged.conflicts == ["value of the latency SLA on at: your 9 replaces their 3"]
    assert "owner changed" in merged.their_changes.summary
    assert [change.message for change in save(merged.draft).diff.changes] == [
        "column added: note",
        "SLA changed: latency on at mustBeLessThan 3 hours -> 9 hours",
        "metadata changed: id description",
    ]
    assert comments(load_ref("t@v3").text) == comments(SHORT)


def test_each_clash_says_what_became_of_it(next_draft):
    text = """\
id: t
schema: [{name: t, properties: [{name: a}, {name: b}, {name: c}]}]
quality: [{rule: valueRange, property: c, params: {mustBeLessThan: 4}}]
"""
    mine, theirs = next_draft(text), next_draft(text)
    theirs.columns[0].description, theirs.checks[0].params["mustBeLessThan"] = "Theirs", 8
    theirs.checks.append(DraftCheck(rule="pattern", column="a", params={"pattern": "@"}))
    del theirs.columns[1]
    save(theirs)
    mine.columns[1].description, mine.checks[0].params["mustBeLessThan"] = "Mine", 6
    del mine.columns[0]
    assert merged_with_newest(mine).conflicts == [
        "the column a: they changed it and you removed it, so it is removed",
        "the column b: they removed it and you changed it, so it stays",
        "mustBeLessThan of valueRange on c: your 6 replaces their 8",
        "pattern on a: its column is removed, but the rule stays",
    ]


def test_a_suggestion_adds_to_its_tables_contract_and_takes_nothing_away(next_draft):
    next_draft(SHORT)
    columns = [{"name": "e_mail", "required": True}, {"name": "note"}]
    checks = [
        {"rule": "notNull", "column": "e_mail", "severity": "blocking"},
        {"rule": "valueRange", "column": "total", "params": {"mustBeLessThan": 9}},
        {"rule": "pattern", "column": "e_mail", "params": {"pattern": "@"}},
    ]
    merged = from_suggestion(Draft(id="main_t", dataset="main.t", columns=columns, checks=checks))
    assert merged.conflicts == ["valueRange on total: the contract's is kept"]
    assert save(merged.draft).diff.summary == (
        "⚠ column now required: mail; column added: note; check added: pattern on mail"
    )


def test_another_table_of_the_same_name_gets_a_contract_of_its_own(save_contract):
    save_contract("id: t\ndataset: sales.t\nquality: [{rule: rowCount}]")
    draft = from_suggestion(Draft(id="t", dataset="archive.t", columns=[{"name": "a"}])).draft
    assert (draft.id, draft.version, draft.checks) == ("archive_t", 1, [])
