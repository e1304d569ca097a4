"""Mapped writes. Running a DAG again under the same run id is what clearing its tasks does."""

from datetime import datetime, timezone

import pandas as pd
import pytest
from airflow.sdk import DAG, task, task_group

import dq
from dq.airflow.mapping.expansion import Expansion
from dq.backends.resolve import resolve_backend
from dq.core.errors import UsageError
from dq.core.run import RunContext
from dq.service.publish import publish
from dq.service.sources import frame_fill
from dq.store.runs import trends
from dq.writes.ledger.write_id import WriteId
from dq.writes.request import Write
from tests.support.airflow import run_dag

DAY = datetime(2026, 3, 1, tzinfo=timezone.utc)
TASK = ("d", "r", "t")


def run_once_more(build):
    with DAG("mapped") as dag:
        build()
    return run_dag(dag, logical_date=DAY, run_after=DAY)


def test_a_late_file_is_added_once_and_held_rows_stay_with_their_input(orders, duck, csv):
    files = {n: dq.File(csv(f"id,amount\n{n},5\n{n}0,-{n}\n", f"{n}.csv")) for n in (1, 2)}
    checked = dq.contract("orders@v1", on_fail="quarantine", max_held="100%")(dq.Table("direct"))

    def build(*numbers):
        inputs = task(lambda: [files[n] for n in numbers], task_id="list")()
        load = dq.LoadFileOperator.partial
        load(task_id="direct", output_table=checked, if_exists="append").expand(input_file=inputs)
        staged = load(task_id="staged", output_table=dq.Table()).expand(input_file=inputs)

        @task_group
        def each(table):
            dq.append(source_table=table, target_table=dq.Table("grouped"))

        each.expand(table=staged.output)

    held = "SELECT id, dq_report_id, dq_row_id FROM direct__quarantine ORDER BY id"
    run_once_more(lambda: build(2)).succeeded()
    before = duck.run(held)
    run_once_more(lambda: build(1, 2)).succeeded()
    assert duck.run("SELECT id FROM direct ORDER BY id") == [(1,), (2,)]
    assert duck.run("SELECT id FROM grouped ORDER BY id") == [(1,), (2,), (10,), (20,)]
    assert duck.run(held)[1:] == before
    assert {run.report_id: run.map_index for run in trends()} == {duck.run(held)[0][1]: 0, before[0][1]: 1}


def test_instances_may_not_replace_each_others_rows(orders, duck, csv):
    files = [dq.File(csv(f"n\n{n}\n", f"{n}.csv")) for n in (1, 2)]

    def sliced(name, condition):
        query = dq.transform(lambda n: "SELECT {{ n }} AS n", task_id=name, replace_where=condition)
        return query.override(output_table=dq.Table(name))

    def build():
        load = dq.LoadFileOperator.partial
        load(task_id="one_table", output_table=dq.Table("one_table")).expand(input_file=files)
        load(task_id="own_tables", output_table=dq.Table("own_{{ ti.map_index }}")).expand(input_file=files)
        tables = [task(lambda n: dq.Table(f"named_{n}"), task_id=f"name_{n}")(n) for n in (0, 1)]
        load(task_id="named_by_tasks", input_file=files[0]).expand(output_table=tables)
        sliced("own_slices", "n = {{ n }}").expand(n=[1, 2])
        sliced("one_slice", "n > {{ n // 3 }}").expand(n=[1, 2])

        @task_group
        def each(file, condition):
            dq.publish(file, dq.Table("group_table"))
            dq.publish(file, dq.Table("group_slices"), replace_where=condition)

        each.expand_kwargs([{"file": file, "condition": f"n = {n}"} for n, file in enumerate(files, 1)])

    done = run_once_more(build)
    refused = ("one_table", "one_slice", "each.publish_group_table")
    assert set(done.errors) == {(name, index) for name in refused for index in (0, 1)}
    assert all('if_exists="append"' in str(error) for error in done.errors.values())
    written = {name for (name,) in duck.run("SHOW TABLES") if not name.startswith("_dq")} - {"orders", "bad_orders"}
    assert written == {"named_0", "named_1", "own_0", "own_1", "own_slices", "group_slices"}
    assert duck.run("FROM own_slices ORDER BY n") == duck.run("FROM group_slices ORDER BY n") == [(1,), (2,)]
    assert {uri for task_id, uri, _ in done.events if task_id == "own_tables"} == {
        f"x-dq://table/duckdb/own_{index}" for index in (0, 1)
    }


def append_each(warehouse, inputs, rows_of=lambda frame: frame, **how):
    write = Write(dq.Table("t", warehouse.url, dq.Metadata("s")), "append", **how)
    for index, value in enumerate(inputs):
        write_id = Expansion(TASK, index, {n: {"x": each} for n, each in enumerate(inputs)}).write_id()
        fill = frame_fill(rows_of(value), write)
        publish(resolve_backend(warehouse.url), write, fill, run=RunContext(*TASK, index), write_id=write_id)
    return [n for (n,) in warehouse.run("SELECT n FROM s.t ORDER BY n")]


def frames(*numbers):
    return [pd.DataFrame({"n": [n]}) for n in numbers]


def test_frames_are_known_by_their_rows_and_a_corrected_one_is_not_guessed_at(warehouse):
    assert append_each(warehouse, frames(1, 1, 3)) == [1, 1, 3]
    assert append_each(warehouse, frames(2, 1, 3, 1)) == [1, 1, 2, 3]
    with pytest.raises(UsageError, match="corrected or renamed"):
        append_each(warehouse, frames(2, 1, 4, 1))
    assert append_each(warehouse, frames(4), on_rerun="skip") == [1, 1, 2, 3]
    assert append_each(warehouse, frames(4), on_rerun="add") == [1, 1, 2, 3, 4]


def test_a_renamed_file_is_refused_and_a_new_one_is_added(duck):
    def rows_of(path):
        return frames(int(path[0]))[0]

    append_each(duck, ["1.csv"], rows_of)
    assert append_each(duck, ["2.csv"], rows_of) == [1, 2]
    with pytest.raises(UsageError, match="corrected or renamed"):
        append_each(duck, ["1_again.csv"], rows_of)


def test_an_id_is_the_same_at_every_parse_and_names_the_ids_of_the_first_release():
    def write_id(**arguments):
        return Expansion(TASK, 1, {0: {}, 1: arguments}).write_id()

    first = write_id(file=dq.File("a.csv"), output_table=dq.Table(), tags={"b", "a"})
    assert first == write_id(tags={"a", "b"}, output_table=dq.Table(), file=dq.File("a.csv", decimal=","))
    assert first.value == "c372b6062722039914dfaaf5fc1a38ba"
    assert first.former[:3] == tuple(WriteId.of_task(RunContext(*TASK, index)).value for index in (1, 0, 2))
    with pytest.raises(UsageError, match="an input of the class object"):
        write_id(x=object())
