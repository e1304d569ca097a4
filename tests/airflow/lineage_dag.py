"""Run by test_lineage.py in a process of its own, since Airflow decides at start-up whether OpenLineage is on."""

import json
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
from airflow.sdk import DAG, Asset, ObjectStoragePath, task

import dq
from tests.support.airflow import run_dag

folder = Path(sys.argv[1])
(folder / "in.csv").write_text("id,amount\n1,5\n")


@dq.contract("orders")
@task(outlets=[Asset("file:///exports/own.csv")])
def decorated():
    mock.patch.stopall()
    with ObjectStoragePath(f"file://{folder}/in.csv").open() as file:
        file.read()
    return dq.Table("orders")


@task
@dq.contract("orders")
def beneath():
    return pd.DataFrame({"id": [1, None], "amount": [1, 1]})


@task
def inline():
    dq.check(dq.File(str(folder / "in.csv")), "orders")


@dq.contract("orders")
@dq.transform
def joined(raw: dq.Table):
    return "SELECT raw.id, raw.amount + o.amount AS amount FROM {{ raw }} AS raw JOIN orders AS o USING (id)"


@dq.contract("orders")
@task
def unnameable():
    mock.patch("dq.airflow.lineage.facets.describe", side_effect=RuntimeError("no name")).start()


with DAG("lineage") as dag:
    raw = dq.load_file(dq.File(str(folder / "in.csv")), dq.Table("raw"), task_id="load")
    others = [
        dq.check("bad_orders", "orders", task_id="gate"),
        beneath(),
        inline(),
        joined(raw, output_table=dq.Table("joined")),
    ]
    # The tasks share this process, so what a hook reports would stay for every task after it.
    others >> unnameable.override(trigger_rule="all_done")() >> decorated()

(folder / "states.json").write_text(json.dumps(run_dag(dag).states))
