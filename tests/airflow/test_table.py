import copy
import pickle
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, task

import dq
from dq.core.backend_urls import unhidden
from dq.core.errors import UnknownBackend, UsageError
from dq.core.table import as_table
from tests.support.airflow import run_dag


def test_a_table_with_no_name_or_a_temporary_one_is_temporary():
    first = dq.Table(conn_id="dwh", metadata={"schema": "s"})
    similar = first.create_similar_table()
    assert (first.temp, similar.temp, dq.Table("_tmp_x").temp, dq.Table("orders").temp) == (True, True, True, False)
    assert similar.name != first.name
    assert (similar.conn_id, similar.metadata) == ("dwh", dq.Metadata("s"))
    with pytest.raises(UsageError, match="must be text"):
        dq.Table(["orders"])


@pytest.mark.parametrize("name", ["orders", ""])
@pytest.mark.parametrize("again", [copy.copy, copy.deepcopy, replace, lambda table: pickle.loads(pickle.dumps(table))])
def test_a_copy_is_the_same_table_under_the_same_contract(name, again):
    table = dq.contract("orders@v1", on_fail="warn")(dq.Table(name, "dwh"))
    copied = again(table)
    assert (copied, copied.contract, copied.check_options.on_fail) == (table, "orders@v1", "warn")


def test_the_astro_sdks_tables_are_known_by_their_shape():
    astro = SimpleNamespace(name="t", conn_id="dwh", metadata=SimpleNamespace(schema="s", database=None), temp=False)
    assert as_table(astro) == dq.Table("t", "dwh", dq.Metadata("s"))
    assert as_table("t") is None
    with pytest.raises(UsageError, match="Astro SDK's tasks would ignore it"):
        dq.contract("orders")(astro)


def test_tables_and_files_cross_xcom_whole(orders):
    options = {"as_of": datetime(2026, 1, 1, tzinfo=timezone.utc), "incremental": "id", "lookback": timedelta(hours=1)}
    table = dq.contract(dq.Contract.load(orders), **options)(dq.Table("t", "dwh", dq.Metadata("s", "d")))
    sent = [table, dq.Table(), dq.File("s3://bucket/a.csv", "aws")]
    with DAG("xcom") as dag:
        task(task_id="second")(lambda values: values)(task(task_id="first")(lambda: sent)())
    received = run_dag(dag).succeeded().returned["second"]
    assert received == sent
    assert (received[0].contract, received[0].check_options) == (str(orders), table.check_options)


def test_a_table_prints_without_the_password_of_its_url():
    assert "name='t', conn_id='postgresql://etl:***@db/dwh'" in repr(dq.Table("t", "postgresql://etl:hunter2@db/dwh"))


def test_only_a_url_that_the_dag_names_is_masked_in_xcom():
    named, other_password = (f"postgresql://etl:{password}@named/dwh?sslmode=require" for password in ("p@ss", "other"))
    with DAG("urls"):
        dq.check(dq.Table("t", named), "t@v1")
    tables = [dq.Table("t", url) for url in (named, other_password)]
    stored = [table.serialize() for table in tables]
    assert [each["conn_id"] for each in stored] == ["postgresql://etl:***@named/dwh?sslmode=require", other_password]
    assert [dq.Table.deserialize(each, 1) for each in stored] == tables


def test_a_url_as_a_tasks_conn_id_is_still_a_template():
    with DAG("templated"):
        made = dq.transform(lambda: "SELECT 1", task_id="make", conn_id="postgresql://etl:p@ss@{{ host }}/dwh")()
    made.operator.render_template_fields({"host": "db"})
    backend = made.operator.conn_id
    assert (str(backend), unhidden(backend)) == ("postgresql://etl:***@db/dwh", "postgresql://etl:p@ss@db/dwh")


def test_a_masked_url_from_another_dag_file_is_refused_with_the_fix(orders):
    table = dq.Table.deserialize({"name": "t", "conn_id": "postgresql://etl:***@127.0.0.1:1/dwh"}, 1)
    with pytest.raises(UnknownBackend, match="Connection's id in both DAGs"):
        dq.check(table, orders)
