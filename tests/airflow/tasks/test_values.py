"""Nested values, passed from task to task."""

import json

import pandas as pd
import polars as pl
from airflow.sdk import DAG, task

import dq
from tests.support.airflow import run_dag

RECORD = {
    "id": 1,
    "lines": [{"sku": "a"}, {"n": 2**60 + 1}],
    "size": {"m": 1, "M": [None, 2]},
    "ids": [2**60 + 1, None],
}


def test_a_record_comes_through_files_tables_frames_and_xcom(dwh, csv, tmp_path):
    @dq.dataframe
    def with_pandas(rows: pd.DataFrame):
        return rows

    @dq.dataframe
    def with_polars(rows: pl.DataFrame):
        return rows.filter(pl.col("size").str.json_path_match("$.m") == "1")

    with DAG("values") as dag:
        loaded = dq.load_file(dq.File(csv(json.dumps(RECORD), "in.ndjson")), dq.Table(conn_id="dwh"))
        table = with_pandas(with_pandas(loaded), output_table=dq.Table(conn_id="dwh"))
        dq.export_to_file(with_polars(table, output_table=dq.Table()), dq.File(tmp_path / "out.ndjson"))
        task(lambda rows: rows["ids"][0].tolist(), task_id="plain")(with_pandas(loaded))
    done = run_dag(dag).succeeded()

    assert json.loads((tmp_path / "out.ndjson").read_text()) == RECORD
    assert done.returned["plain"] == RECORD["ids"]
