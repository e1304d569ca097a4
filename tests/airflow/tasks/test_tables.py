import json

import pandas as pd
import polars as pl
import pytest
from airflow.sdk import DAG, TaskGroup

import dq
from dq.core.errors import UsageError
from tests.support.object_storage import fake_bucket
from tests.support.tables import table_names


def test_load_append_merge_export_and_drop(run, dwh, csv, tmp_path):
    def build():
        first = dq.load_file(dq.File(csv("id,n\n007,1\n008,2\n")), dq.Table("t", "dwh"))
        more = dq.load_file(dq.File(csv("N;id\n3;1.50\n", "more.csv")), first, if_exists="append")
        other = dq.load_file(
            dq.File(csv('{"Key": "008", "a": {"n": 9}}', "other.ndjson")),
            dq.Table("other", "dwh"),
            ndjson_normalize_sep="__",
            columns_names_capitalization="lower",
        )
        columns = {"key": "id", "a__n": "n"}
        merged = dq.merge(
            source_table=other,
            target_table=more,
            columns=columns,
            target_conflict_columns=["id"],
            if_conflicts="update",
        )
        appended = dq.append(source_table=other, target_table=merged, columns={"a__n": "n"})
        exported = dq.export_to_file(appended, dq.File(tmp_path / "{{ dag.dag_id }}.json"))
        dq.export_to_file(appended, exported, task_id="again")
        dq.export_to_file(dq.load_file(exported, task_id="frame"), dq.File(csv("old", "o.csv")), if_exists="replace")
        dq.drop_table(other, upstream_tasks=[appended])
        dq.drop_table(dq.Table("absent", "dwh"))

    done = run(build)
    assert (list(done.errors), "exists already" in str(done.errors["again"])) == (["again"], True)
    rows = {(row["id"], row["n"]) for row in json.loads((tmp_path / "tasks.json").read_text())}
    assert rows == {("007", 1), ("008", 9), ("1.50", 3), (None, 9)}
    assert sorted((tmp_path / "o.csv").read_text().split()) == [",9", "007,1", "008,9", "1.50,3", "id,n"]
    assert table_names(dwh) == [f"{dwh.schema}.t"]


def test_frames_in_and_out(run, dwh, csv):
    dwh.run("CREATE TABLE t AS SELECT 'a' AS k, 1.5 AS n")

    @dq.dataframe(columns_names_capitalization="upper", if_exists="append")
    def total(table: pd.DataFrame, file: "pd.DataFrame", untouched: dq.Table):
        assert untouched.name == "t"
        return pd.concat([table, file]).assign(N=lambda rows: rows.N * 1.0).groupby("K").sum()

    @dq.dataframe
    def in_polars(table: pl.DataFrame):
        return {"rows": table.select("K")}

    def build():
        table, file = dq.Table("t", "dwh"), dq.File(csv("k,n\na,2\n"))
        once = total(table, file, table, output_table=dq.Table("totals"))
        in_polars(total(table, file=file, untouched=table, output_table=once))

    done = run(build).succeeded()
    assert dwh.run(f'SELECT "K", "N" FROM {dwh.schema}.totals') == [("a", 3.5)] * 2
    assert done.returned["in_polars"]["rows"].equals(pl.DataFrame({"K": ["a", "a"]}))


def test_files_move_through_a_connection(run, monkeypatch):
    def build():
        table = dq.load_file(dq.File(bucket.url("in/*.csv"), "lake"), dq.Table())
        dq.export_to_file(table, dq.File(bucket.url("out.csv"), "lake"))

    with fake_bucket(monkeypatch) as bucket:
        bucket.put("in/a.csv", "id,n\n007,1\n")
        run(build).succeeded()
        assert bucket.get("out.csv") == "id,n\n007,1\n"


@pytest.mark.parametrize(
    ("variables", "schema"),
    [
        ({"AIRFLOW__ASTRO_SDK__SCHEMA": "old"}, "old"),
        ({"AIRFLOW__ASTRO_SDK__SQL_SCHEMA": "old", "AIRFLOW__AIRFLOW_DQ__SQL_SCHEMA": "new"}, "new"),
        ({"DQ_SQL_SCHEMA": "any", "AIRFLOW__ASTRO_SDK__POSTGRES_DEFAULT_SCHEMA": "own"}, "own"),
    ],
)
def test_the_default_schema_is_a_setting(run, dwh, csv, monkeypatch, variables, schema):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    run(lambda: dq.load_file(dq.File(csv("a,b\n1,2\n")), dq.Table("t", "dwh"))).succeeded()
    assert table_names(dwh) == ["any.t" if (schema, dwh.engine) == ("own", "duckdb") else f"{schema}.t"]


@pytest.mark.parametrize("everywhere", [False, True])
def test_settings_apply_unless_the_task_says_otherwise(run, dwh, csv, monkeypatch, everywhere):
    monkeypatch.setenv("AIRFLOW__ASTRO_SDK__ASSUME_SCHEMA_EXISTS", str(everywhere))
    monkeypatch.setenv("AIRFLOW__ASTRO_SDK__LOAD_FILE_ENABLE_NATIVE_FALLBACK", str(everywhere))

    def build():
        short_row = dq.File(csv("a,b\n1,2\n3\n"))
        for name, own in (("global", None), ("own", not everywhere)):
            dq.load_file(short_row, task_id=f"{name}_fallback", enable_native_fallback=own)
            select = dq.transform(lambda: "SELECT 1 AS n", task_id=f"{name}_schema", assume_schema_exists=own)
            select(output_table=dq.Table("t", "dwh", dq.Metadata(f"{name}_schema")))

    on, off = ("global", "own") if everywhere else ("own", "global")
    assert set(run(build).errors) == {f"{on}_schema", f"{off}_fallback"}
    assert table_names(dwh) == [f"{off}_schema.t"]


def test_the_astro_sdks_helpers_move_over(run, dwh, csv, tmp_path):
    csv("id:n\n007:1\n", "in/a.csv")
    csv("id:n\n008:2\n", "in/b.csv")

    @dq.dataframe
    def sizes(frames: list[pd.DataFrame]):
        return [len(frame) for frame in frames]

    @dq.run_raw_sql(
        conn_id="dwh", results_format="list", query_modifier=dq.QueryModifier(["SET TimeZone = 'Etc/GMT-3'"])
    )
    def setting():
        return "SELECT current_setting('TimeZone'), 'NaN'::float8"

    def build():
        load = dq.LoadFileOperator.partial(
            task_id="load",
            output_table=dq.Table(conn_id="dwh"),
            load_options=dq.PandasLoadOptions(kwargs={"sep": ":"}),
        )
        sizes(load.expand(input_file=dq.get_file_list(str(tmp_path / "in"))).output)
        dq.get_file_list(str(tmp_path / "out/*.csv"), task_id="none")
        nested = dq.File(csv('{"a": {"b": 1}}', "records"), filetype=dq.FileType.NDJSON)
        dq.load_file(nested, load_options=dq.PandasLoadOptions(normalize_sep="__"))
        setting()

    returned = run(build).succeeded().returned
    assert (returned["sizes"], returned["none"], returned["setting"]) == ([1, 1], [], [["Etc/GMT-3", "nan"]])
    assert returned["load_file"].to_dict("list") == {"a__b": [1]}
    assert dwh.run(f"SELECT id, n FROM {dwh.schema}.{returned['load', 1].name}") == [("008", 2)]


def test_task_ids_are_the_astro_sdks():
    table, file = dq.Table("t"), dq.File("a.csv")
    with DAG("ids") as dag:
        dq.load_file(file)
        dq.load_file(file)
        with TaskGroup("group"):
            dq.load_file(file)
        dq.transform_file("a.sql")
        dq.get_value_list("SELECT 1", "duckdb")
        dq.append(source_table=table, target_table=table)
        dq.merge(
            source_table=table, target_table=table, columns=[], target_conflict_columns=["a"], if_conflicts="ignore"
        )
        dq.export_to_file(table, file)
        dq.drop_table(table)
        dq.cleanup()
    assert " ".join(dag.task_ids) == (
        "load_file load_file__1 group.load_file transform get_value_list append_table merge export_to_file drop cleanup"
    )


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: dq.load_file(dq.File("a.csv"), if_exists="apend"), "Did you mean 'append'"),
        (lambda: dq.load_file(dq.File("a.csv"), load_options={"nrows": 5}), "no use for the options nrows"),
        (lambda: dq.append(source_table=dq.Table(), target_table=dq.Table(), columns="a"), "list of names"),
        (lambda: dq.run_raw_sql(lambda: "", results_format="frame", task_id="t")(), "results_format"),
    ],
)
def test_a_bad_argument_is_refused_while_the_dag_is_built(build, cause):
    with DAG("bad"), pytest.raises(UsageError, match=cause):
        build()
