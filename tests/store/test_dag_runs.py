from dq.service.record import record
from dq.store.dag_runs import runs_of
from tests.support.store import report, task


def found(*task_instance, limit=10, offset=0):
    page = runs_of("daily", "run0", *task_instance, limit=limit, offset=offset)
    return [(run.task_id, run.map_index, run.status) for run in page.items], page.total


def test_a_dag_run_a_task_and_a_mapped_instance_have_only_their_own_runs(store):
    record(report("pass"), task(map_index=0))
    record(report("fail"), task(map_index=1))
    record(report("warn"), task(task_id="load"))
    record(report("fail"), task(1))
    record(report("fail"), task(dag_id="other"))

    assert found(None, None) == ([("check", 1, "fail"), ("load", -1, "warn"), ("check", 0, "pass")], 3)
    assert found(None, None, limit=1, offset=1) == ([("load", -1, "warn")], 3)
    assert found("check", None) == ([("check", 1, "fail"), ("check", 0, "pass")], 2)
    assert found("check", 0) == ([("check", 0, "pass")], 1)
    assert found("check", -1) == ([], 0)


def test_a_try_that_broke_off_is_left_out_once_a_later_one_has_results(store):
    record(report("error", dataset="unknown"), task())
    assert found("check", -1) == ([("check", -1, "error")], 1)
    record(report("pass", day=0.1), task(try_number=2))
    assert found("check", -1) == ([("check", -1, "pass")], 1)
