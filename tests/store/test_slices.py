from dq.store.history import earlier_runs
from dq.store.runs import trends
from dq.store.saving import save
from dq.store.summaries import overview
from tests.support.store import START, report, task


def write(status, of_day, on_day, **run):
    found = report(status, day=on_day, slice=f"day = '2026-01-{of_day + 1:02}'")
    save(found, task(of_day, **run))
    return overview()[0]


def test_a_failed_slice_shows_until_that_slice_is_written_again(store):
    write("fail", 0, 0)
    write("warn", 1, 1)
    assert {write("pass", day, day).status for day in range(2, 12)} == {"fail"}
    assert overview()[0].due_at > trends()[-1].executed_at
    save(report("pass", day=12), task(12, task_id="check_the_table"))
    assert overview()[0].status == "fail"
    assert write("pass", 0, 13, run_id="by_hand").status == "warn"
    assert write("pass", 1, 14, run_id="backfill").status == "pass"


def test_a_passing_slice_does_not_hide_a_failure_of_the_whole_table(store):
    save(report("fail"), task())
    assert write("pass", 1, 1).status == "fail"


def test_the_error_of_a_mapped_try_ends_with_the_next_try_of_that_instance(store):
    save(report("error"), task(map_index=0))
    assert write("pass", 0, 1, map_index=1, try_number=2).status == "error"
    assert write("pass", 0, 2, map_index=0, try_number=2).status == "pass"


def test_slices_share_a_baseline_and_runs_say_which_they_were(store):
    for day, key in enumerate("ab"):
        save(report(day=day, slice=f"batch = '{key}'"), task(day, partition_key=key))
    assert len(earlier_runs(report(day=2, slice="batch = 'c'"), task(2))) == 2
    first = trends()[0]
    assert (first.slice, first.logical_date, first.partition_key) == ("batch = 'a'", START, "a")
