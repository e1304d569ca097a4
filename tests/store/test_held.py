import pytest

from dq.core.report import HeldRows
from dq.service.record import record
from dq.store.audit import audit_trail
from dq.store.held import EVERYTHING, WAITING, HeldFilter, count_rows, find_held, held_by_id, held_groups, runs_by_table
from dq.store.results import find_results
from dq.store.settling import settle
from dq.store.summaries import overview
from tests.support.store import QUARANTINE, TABLE, holding, report, task

pytestmark = pytest.mark.usefixtures("store")


def totals():
    return {(group.check_name, group.state): (group.total, group.stored) for group in held_groups()}


def items():
    return {(row.check_name, row.row_json["id"]): row for row in find_held(limit=1000).items}


def test_totals_are_true_past_what_is_listed():
    record(holding({"payments.c0": [1, 2, 3]}, unlisted=5000), task())

    assert totals() == {("payments.c0", "open"): (5003, 3)}
    assert find_held().total == 3
    assert overview()[0].open_held == 5003
    assert find_results().items[0].sample_ref == "quarantined 5003 rows"

    assert settle(HeldFilter(check="payments.c0"), "discarded", by="ana") == 5003
    assert totals() == {("payments.c0", "discarded"): (5003, 3)}
    assert overview()[0].open_held == 0
    assert runs_by_table(EVERYTHING, WAITING) == {}


def test_resolving_counts_only_open_rows_and_keeps_who_and_when():
    record(holding({"a": [1, 2]}), task())
    first, second = items()["a", 1].quarantine_id, items()["a", 2].quarantine_id

    assert settle([first, 9999, -1, 10**30], "resolved", by="ana", actor="admin") == 1
    assert settle([first, second], "resolved", by="bo") == 1
    assert settle([], "resolved", by="bo") == 0

    rows = held_by_id([first, second])
    assert [row.resolved_by for row in rows] == ["ana", "bo"]
    assert rows[0].resolved_at < rows[1].resolved_at
    trail = [(entry.actor, entry.action, entry.details["by"]) for entry in audit_trail().items]
    assert trail == [("bo", "resolved", "bo"), ("admin", "resolved", "ana")]


def test_a_row_under_two_checks_counts_once_and_leaves_under_both():
    stored = record(holding({"a": [1, 2], "b": [2, 3]}), task())
    assert overview()[0].open_held == 3
    assert runs_by_table(EVERYTHING, WAITING) == {QUARANTINE: [stored.id]}
    listed = {row.row_json["id"]: (row.failed_checks, row.source_table) for row in find_held(once=True).items}
    assert listed == {1: (["a"], TABLE), 2: (["a", "b"], TABLE), 3: (["b"], TABLE)}
    assert count_rows(EVERYTHING, WAITING) == find_held(once=True).total == 3

    assert settle([items()["a", 2].quarantine_id], "discarded", by="ana") == 1
    assert (items()["b", 2].state, items()["b", 2].releasable, items()["b", 3].releasable) == ("discarded", False, True)
    assert overview()[0].open_held == 2

    assert settle(HeldFilter(table="another"), "discarded", by="bo") == 0
    assert settle(HeldFilter(except_ids=[items()["b", 3].quarantine_id]), "discarded", by="bo") == 1
    assert [key for key, row in items().items() if row.state == "open"] == [("b", 3)]


def test_a_retry_duplicates_nothing_and_erases_no_resolution():
    record(holding({"a": [1, 2, 3, 4], "b": [5]}), task())
    before = items()
    settle([before["a", 1].quarantine_id, before["a", 2].quarantine_id], "resolved", by="ana")

    record(holding({"a": [1, 3, 6]}, day=0.1), task(try_number=2))

    after = items()
    assert {key[1]: row.state for key, row in after.items()} == {1: "resolved", 2: "resolved", 3: "open", 6: "open"}
    assert after["a", 3].quarantine_id == before["a", 3].quarantine_id
    assert after["a", 6].quarantine_id not in {row.quarantine_id for row in before.values()}
    assert overview()[0].open_held == 2


def test_equal_rows_without_ids_stay_apart_across_retries():
    held = [HeldRows("a", 2, [{"id": 1}, {"id": 1}])]
    record(report("fail", held=held, rows_held=2), task())
    settle([find_held().items[0].quarantine_id], "resolved", by="ana")

    record(report("fail", held=held, rows_held=2, day=0.1), task(try_number=2))

    assert totals() == {("a", "open"): (1, 1), ("a", "resolved"): (1, 1)}
    assert not any(row.releasable for row in find_held().items)


@pytest.mark.parametrize(("retry", "left"), [({"published": True}, 0), ({"published": False}, 1), ({}, 1)])
def test_only_a_retry_that_publishes_clears_the_earlier_rows(retry, left):
    record(holding({"a": [1]}), task())
    record(report(day=0.1, **retry), task(try_number=2))
    assert find_held().total == overview()[0].open_held == left


def test_pages_are_newest_first_under_any_filter():
    for day in range(3):
        record(holding({"a": [10 * day + 1, 10 * day + 2], "b": [10 * day + 3]}, day=day), task(day))
    settle([items()["a", 11].quarantine_id], "resolved", by="ana")

    def ids(**arguments):
        page = find_held(HeldFilter(contract_id="payments", check="a"), **arguments)
        return [row.row_json["id"] for row in page.items], page.total

    assert ids() == ([22, 21, 12, 11, 2, 1], 6)
    assert ids(states=["open"], limit=3, offset=1) == ([21, 12, 2], 5)
    assert ids(states=["resolved", "released", "discarded"]) == ([11], 1)
    assert ids(offset=10**30) == ([], 6)
    assert find_held(HeldFilter(dataset="other")).total == 0
