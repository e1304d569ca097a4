import pytest

import dq
from dq.contracts.broken_versions import broken_versions
from dq.core.names import TableName
from dq.quarantine.masking import masked_again
from dq.service.authoring.onboarding import Onboarding
from dq.service.authoring.preview import preview
from dq.service.authoring.profile import profile

CASES = "CREATE TABLE cases AS SELECT range AS id, 'hidden' || range % 2 AS outcome, 'open' AS state FROM range(60)"
MARKS = "schema: [{properties: [{name: outcome, classification: confidential}]}]\n"
UNSET = 'vars: {n: }\nquality: [{rule: rowCount, params: {mustBe: "{{ vars.n }}"}}]\n'
KNOWN_MARKS = {
    "unset variable": f"dataset: cases\n{MARKS}{UNSET}",
    "unset schema": f'dataset: "{{{{ vars.s }}}}.cases"\nvars: {{s: }}\n{MARKS}',
    "unset part of the name": f'dataset: "ca{{{{ vars.s }}}}"\nvars: {{s: }}\n{MARKS}',
    "marked in a base": f"dataset: cases\nextends: base\n{UNSET}",
    "cycle": f"dataset: cases\nextends: t\n{MARKS}",
    "physical name": f"dataset: cases\n{MARKS.replace('name: outcome', 'name: x, physicalName: outcome')}{UNSET}",
    "misplaced": "schema: {name: cases, columns: [{name: outcome, tags: [pii]}]}",
}
UNKNOWN_MARKS = {
    "missing base": "dataset: cases\nextends: gone",
    "not YAML": f"dataset: cases\n{MARKS}quality: [",
    "repeated key": "schema:\n- name: cases\n  properties:\n  - {name: outcome, tags: [pii], tags: []}",
}


def shown(duck):
    found = profile("cases", duck.url)
    tried = preview("cases", "valueRange", duck.url, column="id", params={"mustBeLessThan": 0})
    marked = [column.name for column in found.columns if "classification" in column.extra]
    return found.model_dump_json() + tried.model_dump_json(), marked, found.notes


@pytest.mark.parametrize("mistake", KNOWN_MARKS)
def test_a_contract_that_does_not_load_masks_what_it_marks(duck, save_contract, mistake):
    duck.run(CASES)
    save_contract(f"id: base\nabstract: true\n{MARKS}", id="base")
    save_contract(f"id: t\n{KNOWN_MARKS[mistake]}")
    text, marked, notes = shown(duck)
    assert broken_versions("t")
    assert ("hidden" in text, marked, notes) == (False, ["outcome"], [])


@pytest.mark.parametrize("mistake", UNKNOWN_MARKS)
def test_where_its_marks_cannot_be_read_every_column_is_masked(duck, save_contract, mistake):
    duck.run(CASES)
    save_contract(f"id: t\n{UNKNOWN_MARKS[mistake]}")
    text, marked, [note] = shown(duck)
    assert ("hidden" in text, marked) == (False, ["id", "outcome", "state"])
    assert "t.v1.yaml or a base of it cannot be read" in note


def test_it_masks_no_other_table_and_nothing_once_it_is_replaced(duck, save_contract):
    duck.run(CASES)
    save_contract(f"id: other\nextends: gone\n{MARKS}", id="other")
    save_contract("id: t\ndataset: cases\nextends: gone")
    save_contract("id: t\nversion: 2\ndataset: cases", version=2)
    text, marked, _ = shown(duck)
    assert ("hidden" in text, marked) == (True, [])
    assert not broken_versions("other")[0].may_describe(TableName("cases"))


def test_a_mark_in_a_newer_version_that_does_not_load_counts(duck, save_contract):
    duck.run(CASES)
    save_contract("id: t\ndataset: cases")
    save_contract(f"id: t\nversion: 2\ndataset: cases\n{MARKS}{UNSET}", version=2)
    assert shown(duck)[1] == ["outcome"]
    assert masked_again([{"id": 1, "outcome": "hidden0"}], "t") == [{"id": 1, "outcome": "***"}]


def test_an_abstract_contract_is_not_kept_as_a_tables_own(duck, save_contract):
    duck.run(CASES)
    path = save_contract("id: cases\nabstract: true", id="cases")
    [done] = Onboarding("cases", duck.url, path.parent.parent).run()
    assert (done.outcome, dq.Contract.load(done.path).is_abstract) == ("written", False)
