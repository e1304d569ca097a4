from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import dq
from tests.support.checking import contract_of, report_of, result_of, verdicts

DATA = {"id": [1, 2, 2, 4, 5], "amount": [1.0, 2.0, -3.0, float("nan"), 5.0], "code": ["a", "a", "a", "a", "zz"]}
CONTRACT = contract_of(
    "rule: unique, property: id",
    "rule: notNull, property: amount",
    "rule: valueRange, property: amount, params: {mustBeGreaterThan: 0}",
    "rule: acceptedValues, property: code, severity: warning, params: {allowedValues: [a]}",
    "rule: rowCount, params: {mustBe: 5}",
)
KINDS = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("kind", [*KINDS, pl.LazyFrame, pa.record_batch])
def test_every_kind_of_frame_gets_the_same_verdicts(kind):
    assert list(verdicts(report_of(CONTRACT, target=kind(DATA))).values()) == [
        ("fail", 2), ("fail", 1), ("fail", 1), ("warn", 1), ("pass", 0),
    ]  # fmt: skip


@pytest.mark.parametrize("kind", KINDS)
def test_split_gives_frames_of_the_callers_kind(kind):
    frame = kind(DATA)

    good, bad = dq.split(frame, CONTRACT)

    assert type(good) is type(bad) is type(frame)
    assert pa.table(good)["id"].to_pylist() == [1, 5]
    assert pa.table(bad)["dq_failed_checks"].to_pylist() == [
        "t.id.unique", "t.id.unique, t.amount.valueRange", "t.amount.notNull",
    ]  # fmt: skip


def test_split_keeps_index_and_dtypes_and_leaves_the_frame_alone():
    frame = pd.DataFrame(DATA, index=list("xxyyz")).astype({"id": "Int16", "code": "category"})
    before = frame.copy()

    good, bad = dq.split(frame, CONTRACT)

    pd.testing.assert_frame_equal(good, before.iloc[[0, 4]])
    pd.testing.assert_frame_equal(bad.drop(columns="dq_failed_checks"), before.iloc[1:4])
    pd.testing.assert_frame_equal(frame, before)
    assert len(dq.split(good, CONTRACT)[1]) == 0


def test_split_calls_no_row_good_that_it_could_not_check():
    with pytest.raises(dq.CheckError):
        dq.split(pd.DataFrame({"other": [1]}), CONTRACT)
    with pytest.raises(dq.ContractViolation):
        dq.split(pd.DataFrame({"other": [1]}), contract_of(columns=["name: id, required: true"]))


def test_every_way_that_pandas_writes_missing_is_null():
    frame = pd.DataFrame(
        {
            "mixed": pd.Series([1, "a", None, np.nan, pd.NA, pd.NaT], dtype=object),
            "time": pd.to_datetime([datetime(2026, 1, 1)] * 2 + [None] * 4),
            "whole": pd.array([1, 2] + [pd.NA] * 4, dtype="Int64"),
            "period": pd.PeriodIndex(["2026-01"] * 2 + [None] * 4, freq="M"),
            7: [0.5, 1.5] + [np.nan] * 4,
        }
    )
    contract = contract_of(*(f"rule: notNull, property: {name}" for name in frame))

    assert set(verdicts(report_of(contract, target=frame)).values()) == {("fail", 4)}


@pytest.mark.parametrize("values", [[], [None], [np.nan]])
def test_a_column_with_no_values_has_no_type_to_object_to(values):
    contract = contract_of(
        "rule: valueRange, property: a, params: {mustBeGreaterThan: 0}",
        "rule: valueRange, property: b, params: {mustBeGreaterThan: 2026-01-01}",
        "rule: pattern, property: c, params: {pattern: x}",
        "rule: acceptedValues, property: c, params: {allowedValues: [x]}",
        "rule: unique, property: c",
        columns=["name: a, logicalType: number", "name: b, logicalType: date", "name: c, logicalType: string"],
    )

    assert report_of(contract, target=pd.DataFrame(dict.fromkeys("abc", values))).status == "pass"


def test_a_named_index_is_checked_like_a_column():
    assert result_of("rule: unique, property: id", target=pd.DataFrame(DATA).set_index("id")).rows_failed == 2


def test_other_datasets_come_from_tables_or_a_duckdb_backend(duck, tmp_path):
    rule = "rule: referentialIntegrity, property: id, params: {refDataset: crm.known, refColumn: id}"
    frame, file = pd.DataFrame(DATA), tmp_path / "known.csv"
    file.write_text("id\n1\n2\n")
    duck.run("CREATE SCHEMA crm; CREATE TABLE crm.known AS SELECT 2 AS id; CREATE TABLE t AS SELECT 9 AS id")

    assert result_of(rule, target=frame, tables={"crm.known": pl.DataFrame({"id": [1]})}).rows_failed == 4
    assert result_of(rule, target=frame, tables={"crm.known": dq.File(file)}).rows_failed == 2
    assert result_of(rule, duck, frame).rows_failed == 3
    assert result_of(rule, duck, tables={"crm.known": frame}).rows_failed == 1
    assert "tables=" in result_of(rule, target=frame).observed_value


@pytest.mark.parametrize(
    ("target", "said"), [([1, 2], "is a list"), (pd.DataFrame([[1, 2]], columns=["a", "A"]), "several columns")]
)
def test_what_is_no_table_is_refused(target, said):
    with pytest.raises(dq.DqError, match=said):
        dq.check(target, CONTRACT, record=False)


def as_dataset(data):
    return ds.dataset(pa.table(data))


def as_reader(data):
    return pa.table(data).to_reader(2)


@pytest.mark.parametrize("kind", [as_dataset, as_reader, lambda data: as_dataset(data).scanner()])
def test_an_arrow_dataset_or_reader_is_checked_split_and_published_like_its_table(kind, duck):
    rows = kind(DATA)

    assert verdicts(report_of(CONTRACT, target=rows)) == verdicts(report_of(CONTRACT, target=pa.table(DATA)))
    assert dq.split(rows, CONTRACT)[0]["id"].to_pylist() == [1, 5]
    assert dq.publish(rows, dq.Table("t", duck.url)).rows == 5


def test_a_partitioned_dataset_is_checked_by_its_folders_and_its_good_rows_go_on(tmp_path):
    ds.write_dataset(
        pa.table(DATA), tmp_path / "d", format="parquet", partitioning=["code"], partitioning_flavor="hive"
    )
    (tmp_path / "d/code=zz/part-0.parquet").rename(tmp_path / "kept")
    (tmp_path / "d/code=zz/part-0.parquet").write_text("not Parquet")
    dataset = ds.dataset(tmp_path / "d", partitioning="hive")
    contract = contract_of("rule: unique, property: id")

    assert report_of(contract, target=dataset, where="code = 'a'").row_count == 4

    (tmp_path / "kept").replace(tmp_path / "d/code=zz/part-0.parquet")
    good = dq.contract(contract, on_fail="quarantine", max_held="100%", record=False)(lambda: dataset)()
    assert good["id"].to_pylist() == [1, 4, 5]
