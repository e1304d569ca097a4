"""`dq.publish`, `replace_where` and `on_rerun`, in scripts and in tasks."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path

import pandas as pd
import pytest
from airflow.sdk import DAG, task

import dq
from tests.support.airflow import run_dag

HOLD = {"on_fail": "quarantine", "max_held": "100%"}


def amounts(*pairs):
    return pd.DataFrame(pairs, columns=["id", "amount"])


def test_a_script_publishes_a_frame_a_file_and_a_table(dwh, csv):
    target = dq.Table("t", conn_id="dwh")
    published = dq.publish(pd.DataFrame({"code": ["a"], "n": [1]}), target)
    assert (published.table.metadata.schema, published.rows, published.report) == (dwh.schema, 1, None)
    # Read alone, these codes would be numbers.
    dq.publish(Path(csv("code,n\n1.50,2\n")), target, replace_where="n = 2")
    dq.publish(dq.File(csv("code,n\n1.50,3\n2.0,4\n")), target, if_exists="merge", keys="code")
    dq.publish(published.table, dq.Table("copy"))
    assert dwh.run(f"SELECT * FROM {dwh.schema}.copy ORDER BY n") == [("a", 1), ("1.50", 3), ("2.0", 4)]


def test_calls_with_one_write_id_are_one_write(orders, duck):
    target = dq.contract("orders@v1", **HOLD)(dq.Table("t"))
    batch = amounts((1, 5), (2, -5))
    reports = [dq.publish(batch, target, if_exists="append", write_id=name).report for name in ("a", "a", "b", None)]
    assert [report.id == reports[0].id for report in reports] == [True, True, False, False]
    assert duck.run("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM t__quarantine)") == [(3, 3)]
    assert dq.publish(batch, dq.Table("u"), "orders@v1", write_id="a", **HOLD).report.id != reports[0].id


def test_a_refused_batch_leaves_the_target(orders, duck):
    with pytest.raises(dq.ContractViolation):
        dq.publish(dq.Table("bad_orders"), dq.Table("orders", contract="orders@v1"))
    assert duck.run("SELECT min(amount) FROM orders") == [(10,)]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"if_exists": "merge"}, "keys go together"),
        ({"keys": ["id"]}, "keys go together"),
        ({"on_rerun": "ad"}, "on_rerun cannot be"),
        ({"on_fail": "warn"}, "on_fail needs a contract"),
        ({"retries": 1}, "no task argument"),
        ({"if_exists": "append", "replace_where": "id = 1"}, "Drop one"),
        ({"source": [1]}, "cannot be published"),
        ({"target": "t"}, "must be a dq.Table"),
        ({"contract": "a@v1", "target": dq.Table("t", contract="orders@v1")}, "under one contract"),
        ({"source": dq.Table("t", conn_id="duckdb:///:memory:"), "target": dq.Table("t", "duckdb")}, "Move its rows"),
    ],
)
def test_what_cannot_be_meant_is_refused(orders, arguments, said):
    with pytest.raises(dq.DqError, match=said):
        dq.publish(**{"source": amounts((1, 1)), "target": dq.Table("t")} | arguments)


def test_a_script_does_not_import_airflow(duck):
    script = f"""import sys, dq, pyarrow
dq.publish(pyarrow.table({{"n": [1]}}), dq.Table("t", {duck.url!r}))
assert "airflow" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert duck.run("FROM t") == [(1,)]


def test_publish_as_a_task_and_inside_one(orders, duck, run):
    @task(retries=1, retry_delay=0)
    def twice(ti):
        for _ in range(2):
            dq.publish(amounts((1, 5), (2, -5)), dq.Table("twice"), "orders@v1", if_exists="append", **HOLD)
        with ThreadPoolExecutor() as pool, pytest.raises(dq.DqError, match="write_id"):
            pool.submit(dq.publish, amounts((1, 5)), dq.Table("twice"), if_exists="append").result()
        assert ti.try_number == 2
        dq.publish(amounts((1, 5)), dq.Table())

    def build():
        staged = dq.publish(amounts((1, 5), (2, -5)), dq.Table())
        dq.publish(staged, dq.Table("good"), "orders@v1", **HOLD)
        twice() >> dq.cleanup()

    done = run(build).succeeded()
    assert done.returned["publish_good"].name == "good"
    events = {uri: extra["rows_held"] for _, uri, extra in done.events}
    assert events == {"x-dq://table/duckdb/good": 1, "x-dq://contract/orders": 1}
    assert duck.run("FROM good") == [(1, 5)]
    assert duck.run("SELECT (SELECT count(*) FROM twice), (SELECT count(*) FROM twice__quarantine)") == [(2, 2)]
    assert not [name for (name,) in duck.run("SHOW TABLES") if name.startswith("_tmp")]


def test_every_writing_task_replaces_its_day(orders, duck, csv):
    names = ("published", "loaded", "transformed", "from_sql_file", "framed")
    for name in names:
        duck.run(f"CREATE TABLE {name} AS SELECT DATE '2026-03-01' + range::INT AS day, 'old' AS code FROM range(2)")
    day, file = "day = '{{ ds }}'", dq.File(csv("day,code\n2026-03-02,1.50\n"))
    query = "SELECT DATE '{{ ds }}' AS day, '1.50' AS code"

    @dq.dataframe(replace_where=day)
    def framed(ds=None):
        return pd.DataFrame({"day": [ds], "code": ["1.50"]})

    with DAG("days") as dag:
        dq.publish(file, dq.Table("published"), replace_where=day)
        dq.load_file(file, dq.Table("loaded"), replace_where=day)
        dq.transform(lambda: query, task_id="t")(output_table=dq.Table("transformed"), replace_where=day)
        dq.transform_file(csv(query, "day.sql"), output_table=dq.Table("from_sql_file"), replace_where=day)
        framed(output_table=dq.Table("framed"))
    run_dag(dag, logical_date=datetime(2026, 3, 2, tzinfo=timezone.utc)).succeeded()
    for name in names:
        assert duck.run(f"SELECT day(day), code FROM {name} ORDER BY 1") == [(1, "old"), (2, "1.50")]


def test_a_slice_of_no_table_or_of_an_append_is_refused_at_parse():
    with DAG("d"):
        with pytest.raises(dq.DqError, match="needs an output_table"):
            dq.load_file(dq.File("a.csv"), replace_where="n = 1")
        with pytest.raises(dq.DqError, match="Drop one"):
            dq.load_file(dq.File("a.csv"), dq.Table("t"), if_exists="append", replace_where="n = 1")


def test_on_rerun_settles_a_changed_batch(orders, duck, run):
    def change_the_source(context):
        duck.run("UPDATE orders SET amount = amount + 1")

    def fail_once(context, result):
        assert context["ti"].try_number == 2

    def build():
        retried = {"retries": 1, "retry_delay": 0, "post_execute": fail_once, "pre_execute": change_the_source}
        for choice in ("refuse", "add", "skip"):
            source, target = dq.Table("orders"), dq.Table(f"on_{choice}")
            dq.append(source_table=source, target_table=target, on_rerun=choice, task_id=choice, **retried)

    done = run(build)
    assert "on_rerun" in str(done.errors["refuse"])
    assert [duck.run(f"SELECT count(*) FROM on_{each}")[0][0] for each in ("refuse", "add", "skip")] == [20, 40, 20]
