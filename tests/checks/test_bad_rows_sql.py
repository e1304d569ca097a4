"""A result's `sql` finds the rows that the check saw, or its `sql_note` says why not."""

import pandas as pd
import pytest

import dq
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, UNIQUE, hold, write


def problem(report):
    [found] = report.problems
    return found


def test_a_frame_a_file_and_a_table_checked_against_a_frame_have_no_sql(duck, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "amount": [1, -1]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    duck.run("CREATE TABLE t AS SELECT 7 AS id")
    parent = contract_of("rule: referentialIntegrity, property: id, params: {refDataset: parents, refColumn: id}")
    options = {"on_fail": "warn", "record": False}
    for report in (
        dq.check(frame, contract_of(POSITIVE), **options),
        dq.check(dq.File(str(tmp_path / "t.csv")), contract_of(POSITIVE), **options),
        dq.check("t", parent, backend=duck.url, tables={"parents": frame}, **options),
    ):
        assert problem(report).sql is None
        assert "a frame or a file" in problem(report).sql_note


@pytest.mark.parametrize(
    "rule",
    [
        "rule: expression, params: {expression: 'EXTRACT(HOUR FROM seen) >= 12'}",
        "rule: valueRange, property: written, params: {mustBeLessThan: '2026-01-01T12:00:00'}",
    ],
)
def test_the_setup_gives_the_same_rows_in_another_zone(warehouse, rule):
    warehouse.run("""
        CREATE TABLE t (id INT, seen TIMESTAMPTZ, written TEXT);
        INSERT INTO t
        VALUES (1, '2026-01-01 06:00:00+00', '2026-01-01 06:00'), (2, '2026-01-01 18:00:00+00', '2026-01-01 18:00')
    """)
    found = problem(dq.check("t", contract_of(rule), backend=warehouse.url, on_fail="warn", record=False))
    in_tokyo, ids = "SET TimeZone = 'Asia/Tokyo'", f"SELECT id FROM ({found.sql}) AS bad"
    assert warehouse.run(f"{in_tokyo}; {ids}") != [(2,)]
    assert warehouse.run(f"{in_tokyo}; {found.sql_setup}; {ids}") == [(2,)]


@pytest.mark.parametrize("mode", ["append", "merge"])
def test_a_warning_of_duplicates_finds_only_those_once_the_batch_has_joined_its_table(warehouse, mode):
    how = {"mode": mode, "how": (["id"], "update")}
    write(warehouse, [(1, 1), (2, 2)], **how)
    found = problem(
        write(warehouse, [(3, 2), (4, 4)], "rule: unique, property: amount, severity: warning", **how).report
    )
    assert sorted(warehouse.run(found.sql)) == [(2, 2), (3, 2)]
    assert "has the rows of other writes too" in found.sql_note
    assert found.sql_setup is None


def test_a_warning_in_a_quarantined_run_says_that_held_rows_are_missing(warehouse):
    held, warned = hold(warehouse, [(1, 1), (1, -1), (2, 2)], POSITIVE, f"{UNIQUE}, severity: warning").report.problems
    assert [row[:2] for row in warehouse.run(held.sql)] == [(1, -1)]
    assert (warned.rows_failed, warehouse.run(warned.sql)) == (2, [])
    assert "lacks the rows that this run held" in warned.sql_note


def test_a_warning_on_a_file_with_unreadable_cells_reads_the_published_table(warehouse, tmp_path):
    (tmp_path / "t.csv").write_text("id,amount\n1,1\n2,-1\n3,many\n4,4,4\n")
    columns = ["name: id, logicalType: integer", "name: amount, logicalType: integer"]
    contract = contract_of(f"{POSITIVE}, severity: warning", columns=columns)
    source, target = dq.File(str(tmp_path / "t.csv")), dq.Table("t", warehouse.url)
    report = dq.publish(source, target, contract, on_fail="quarantine", max_held="100%", record=False).report
    assert warehouse.run(report.problems[-1].sql) == [(2, -1)]
