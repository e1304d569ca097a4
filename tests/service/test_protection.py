"""A report says when its rows were checked, and which table has the good ones."""

import pandas as pd
import pytest

import dq
from dq.store.runs import find_run
from tests.support.checking import contract_of
from tests.support.pipeline import POSITIVE, write

GOOD, MIXED = [(1, 5)], [(1, 5), (2, -5)]


def report_of(run):
    try:
        return run()
    except dq.ContractViolation as error:
        return error.report


@pytest.mark.parametrize(
    ("rows", "on_fail", "good", "words"),
    [
        (GOOD, "fail", "t", "s.t."),
        (MIXED, "quarantine", "t", "s.t."),
        (MIXED, "fail", None, "The table is unchanged."),
        (MIXED, "warn", None, "The table has rows that did not pass."),
    ],
)
def test_a_publish_is_checked_before_readers_see_it(duck, rows, on_fail, good, words):
    report = report_of(lambda: write(duck, rows, POSITIVE, on_fail=on_fail, max_held=1).report)
    assert (report.protection, report.good_table and report.good_table.name) == ("before_publish", good)
    assert "Protection: before_publish" in str(report)
    assert words in str(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "on_fail", "good"), [(GOOD, "fail", "t"), (MIXED, "quarantine", "t__good_t"), (MIXED, "fail", None)]
)
def test_a_check_of_a_table_comes_after_its_write_and_the_store_says_so(duck, rows, on_fail, good):
    write(duck, rows)
    table = dq.Table("t", duck.url, dq.Metadata("s"))
    report = report_of(lambda: dq.check(table, contract_of(POSITIVE), on_fail=on_fail, max_held=1))
    assert (report.protection, report.good_table and report.good_table.name) == ("after_write", good)
    assert "unchanged" not in str(report)
    stored = find_run(report.id).report
    assert (stored.protection, stored.good_table) == (report.protection, report.good_table)


def test_a_frame_is_in_no_table():
    report = dq.check(pd.DataFrame({"amount": [1]}), contract_of(POSITIVE), record=False)
    assert (report.protection, report.good_table) == (None, None)
