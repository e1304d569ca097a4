"""The table's shape belongs to its readers."""

from collections import Counter

import pytest

import dq
from dq.contracts.diff.changes import compare
from dq.contracts.lint import problems_in
from dq.core.errors import ContractError, UsageError
from tests.support.checking import contract_of, verdicts
from tests.support.lossless import through_the_editor
from tests.support.pipeline import POSITIVE, bag, hold, write

MODES = {
    "replace": {},
    "append": {"mode": "append"},
    "merge": {"mode": "merge", "how": (["id"], "update")},
    "slice": {"replace_where": "id = 2"},
}
RENAMED = "SELECT 2 AS id, 2 AS amount, CAST('b' AS TEXT) AS comment"


def under(changes, *columns):
    return contract_of(POSITIVE, columns=columns, more=f"schemaChanges: {{{changes}}}")


def types(warehouse):
    listed = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 't'"
    return dict(warehouse.run(listed))


@pytest.fixture
def table(warehouse):
    warehouse.run(
        "CREATE SCHEMA s; CREATE TABLE s.t (id INT, amount INT, note TEXT); INSERT INTO s.t VALUES (1, 1, 'a')"
    )
    return warehouse


def test_a_replace_keeps_each_type_that_the_published_values_convert_to(warehouse):
    warehouse.run(
        "CREATE SCHEMA s; CREATE TYPE mood AS ENUM ('good');"
        "CREATE TABLE s.t (amount SMALLINT, m mood, j JSON, u UUID, seen TIMESTAMPTZ, zip TEXT)"
    )
    before = types(warehouse)
    same = """'{"b":2}', 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', TIMESTAMP '2024-01-02 10:00', 54321"""
    rows = f"SELECT * FROM (VALUES (1, 'good', {same}), (-99999, 'odd', {same})) v(amount, m, j, u, seen, zip)"

    report = hold(warehouse, rows, POSITIVE).report

    assert types(warehouse) == before
    assert bag(warehouse, columns="amount, m, zip") == {(1, "good", "54321"): 1}
    assert bag(warehouse, "t__quarantine", "amount, m") == {(-99999, "odd"): 1}
    assert not [note for note in report.notes if "column" in note]


@pytest.mark.slow
def test_a_type_gives_way_within_its_family_or_to_a_column_that_has_changed(table):
    def replaced(*values, **options):
        rows = ", ".join(f"({value}, 1, 'a')" for value in values)
        return hold(table, f"SELECT * FROM (VALUES {rows}) v(id, amount, note)", **options).report

    assert verdicts(replaced("1", "5000000000", contract=under("types: exact")))["t.id.type"] == ("fail", 1)
    assert verdicts(replaced("'1'", "'n/a'", contract=under("")))["t.id.type"] == ("fail", 1)
    assert bag(table) == {(1, 1): 1}
    assert "changes its type from integer to bigint" in replaced("5000000000", contract=under("")).notes[0].lower()
    assert "id changes its type" in replaced("'a'", "'b'", contract=under("")).notes[0]
    replaced("7", contract=under("", "name: id, logicalType: integer"))
    assert bag(table) == {(7, 1): 1}


def test_a_declared_column_is_never_dropped_and_a_rename_is_named(table):
    report = write(table, RENAMED, contract=under("", "name: note")).report

    assert bag(table, columns="id, note, comment") == {(2, None, "b"): 1}
    assert report.status == "pass"
    assert report.notes[1:] == [
        "The batch has no column note. The table keeps it.",
        "note may have been renamed to comment.",
    ]
    assert "It goes from the table" in write(table, RENAMED, POSITIVE).report.notes[0]
    assert "note" not in types(table)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_schema_changes_apply_in_every_write_mode(table, mode):
    def run(changes):
        return hold(table, RENAMED, contract=under(changes, "name: note"), **MODES[mode]).report

    before = types(table)
    for changes, found in (("added: fail", "comment is added"), ("added: drop, removed: fail", "note is removed")):
        with pytest.raises(dq.ContractViolation, match=found):
            run(changes)
    assert bag(table) == {(1, 1): 1}

    assert run("added: drop").notes[0].endswith("is new, and is not published.")
    assert types(table) == before
    assert verdicts(run("added: warn, removed: warn"))["t.schemaChanges"] == ("warn", 2)
    assert bag(table, columns="id, comment", where="comment IS NOT NULL") == Counter([(2, "b")])


def test_unless_it_is_allowed_only_a_replace_adds_a_column(table):
    with pytest.raises(UsageError, match="has no column 'comment'"):
        write(table, RENAMED, contract=under(""), mode="append")
    assert write(table, RENAMED, contract=under("added: fail", "name: comment"), mode="append").report.status == "pass"
    write(table, RENAMED, contract=under("added: drop", "name: id"), name="new")
    assert bag(table, "new", "*") == {(2, 2): 1}


def test_schema_changes_survive_the_editor_and_show_in_lint_and_the_diff(save_contract):
    strict = under("added: drop, types: exact")
    saved = through_the_editor(strict)

    assert "property: schemaChanges" in saved.text
    assert saved.datasets[0].schema_changes == strict.datasets[0].schema_changes
    assert compare(strict, saved) == problems_in(save_contract(saved.text)) == []
    assert [(change.breaking, change.message) for change in compare(under("added: drop, removed: warn"), saved)] == [
        (True, "schemaChanges changed: types family -> exact"),
        (False, "schemaChanges changed: removed warn -> allow"),
    ]
    for mistake, fix in (("added: dorp", "drop"), ("remove: fail", "removed")):
        with pytest.raises(ContractError, match=f"Did you mean '{fix}'"):
            under(mistake)
