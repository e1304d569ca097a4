"""What dq costs, and what it may not do, while a DAG file is parsed."""

import json
import subprocess
import sys

import pytest

from dq.airflow import compat
from tests.support.airflow import ROOT, load_dags

HEAVY = {"alembic", "duckdb", "fastapi", "pandas", "psycopg2", "pyarrow", "ruamel", "sqlalchemy", "sqlglot"}
DAG_FILE = """
from airflow.sdk import DAG, task
import dq

@dq.contract("orders@v1", on_fail="quarantine")
@dq.transform
def settled(raw: dq.Table):
    return "SELECT * FROM {{ raw }}"

@dq.contract("orders@v1")
@task
def count(table, n):
    pass

with DAG("parsed", schedule=[dq.asset("customers"), dq.Table("customers")]):
    raw = dq.load_file(dq.File("orders.csv"), dq.Table(conn_id="duckdb"))
    count.partial(table=dq.Table()).expand(n=[1, 2])
    dq.check(settled(raw, output_table=dq.Table("orders"))) >> dq.build_contract_checks("orders@v1", "duckdb")
    dq.cleanup()
"""


def packages_loaded_by(code, after=""):
    script = (
        f"import json, sys\n{after}\nbefore = set(sys.modules)\n{code}\nprint(json.dumps([*{{*sys.modules}} - before]))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name.partition(".")[0] for name in json.loads(done.stdout.splitlines()[-1])}


def test_importing_dq_and_its_decorator_loads_nothing_heavy():
    assert not packages_loaded_by("import dq; dq.Table('t'), dq.File, dq.contract, dq.check") & (
        HEAVY | {"airflow", "pydantic"}
    )


def test_building_a_dag_loads_nothing_heavy_and_touches_no_warehouse(home):
    plain_dag = "from airflow.sdk import DAG, task\nwith DAG('plain'): task(task_id='t')(lambda: 1)()"
    assert not packages_loaded_by(DAG_FILE, after=plain_dag) & HEAVY
    assert not (home / "dq").exists()


@pytest.mark.slow
def test_a_check_from_a_script_imports_no_airflow(orders):
    assert "airflow" not in packages_loaded_by("import dq; assert dq.check(dq.Table('orders')).status == 'pass'")


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("dq.check('orders', 'orders@v1')", "Move it into the DAG's body"),
        ("dq.contract('orders@v1')(lambda: 1 / 0)()", "Make it a task"),
    ],
)
def test_a_check_at_the_top_of_a_dag_file_is_refused(line, fix, orders, tmp_path, home):
    (tmp_path / "top.py").write_text(f"import dq\n{line}\n")
    [error] = compat.DagBag(dag_folder=str(tmp_path / "top.py"), safe_mode=False).import_errors.values()
    assert fix in error
    assert not (home / "dq").exists()
    assert not compat.parsing_dag_file()


def test_temporary_tables_do_not_make_each_parse_a_new_dag_version(tmp_path):
    from airflow.serialization.serialized_objects import LazyDeserializedDAG

    (tmp_path / "parsed.py").write_text(DAG_FILE)
    first, second = (LazyDeserializedDAG.from_dag(load_dags(tmp_path / "parsed.py")["parsed"]) for _ in range(2))
    assert first.data == second.data
