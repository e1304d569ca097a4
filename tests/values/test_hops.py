"""The values that one hop or another would change: each arrives whole, or is refused by its column's name."""

import json
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dq
from dq.core.errors import FileError
from tests.support.hops import as_frame, cells, exported, frame_of, published, rows_of, strict_json, through_xcom

pytestmark = pytest.mark.slow

DOCUMENTS = [{"zip": 1234, "ok": True}, {"zip": "N1 9GU"}, None]
LONG = '{"n": [0.12345678901234567890123, 123456789012345678901234567890]}'


def table_of(warehouse, values):
    warehouse.run(f"DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT {values}")
    return dq.Table("t", warehouse.url)


def test_dicts_become_json_in_a_new_table_and_in_a_json_column(warehouse):
    warehouse.run("CREATE SCHEMA s; CREATE TABLE s.typed (doc JSON)")
    typed = dq.Table("typed", warehouse.url, dq.Metadata("s"))
    dq.publish(frame_of(doc=DOCUMENTS), typed, if_exists="append")
    assert cells(typed) == cells(published(frame_of(doc=DOCUMENTS), warehouse)) == {"doc": DOCUMENTS}


def test_a_dict_gains_keys_only_in_a_column_of_structs(duck):
    ragged = frame_of(doc=[{"a": 1}, {"b": 2}])
    assert cells(published(ragged, duck)) == {"doc": [{"a": 1}, {"b": 2}]}
    published(frame_of(doc=[{"a": 0, "b": 0}]), duck, "structs")
    appended = published(ragged, duck, "structs", if_exists="append")
    assert cells(appended)["doc"][1:] == [{"a": 1, "b": None}, {"a": None, "b": 2}]


def test_json_is_text_in_a_frame_and_json_again_after_it(warehouse, tmp_path):
    table = table_of(warehouse, f"""'{LONG}'::json AS doc, '"a"'::json AS word, '{LONG}' AS text""")
    frame = through_xcom(as_frame(table))
    assert json.loads(frame["doc"][0]) == json.loads(LONG)
    for data in (table, frame, published(frame, warehouse)):
        exported(data, tmp_path / "a.ndjson")
        written = strict_json((tmp_path / "a.ndjson").read_text())
        assert written == {"doc": strict_json(LONG), "word": "a", "text": LONG}


def test_what_duckdb_takes_for_json_is_exported_as_valid_json(duck, tmp_path):
    exported(
        table_of(duck, "('{\"a\":' || chr(10) || '[1,],}')::json AS a, MAP {1: '[]'::json} AS m"), tmp_path / "a.jsonl"
    )
    assert strict_json((tmp_path / "a.jsonl").read_text()) == {"a": {"a": [1]}, "m": {"1": []}}


def test_an_export_of_no_rows_is_valid(tmp_path):
    for name in ("a.json", "a.ndjson"):
        exported(pa.table({"a": pa.array([], pa.int64())}), tmp_path / name)
    assert (json.loads((tmp_path / "a.json").read_text()), (tmp_path / "a.ndjson").read_text()) == ([], "")


def test_a_column_of_several_types_loses_nothing():
    noon = datetime(2024, 1, 1, 12)
    frame = frame_of(
        days=[date(2024, 1, 1), noon],
        zones=[noon, noon.replace(tzinfo=timezone.utc)],
        flags=[1.5, True],
        clock=[time(1, tzinfo=timezone.utc), None],
        huge=[10**40, 1],
        fine=[pd.Timestamp("2024-01-01 00:00:00.000000001"), None],
        numbered=[{1: "a"}, {2: "b"}],
    )
    assert cells(frame) == {
        "days": [datetime(2024, 1, 1), noon],
        "zones": ["2024-01-01 12:00:00", "2024-01-01 12:00:00+00:00"],
        "flags": ["1.5", "True"],
        "clock": ["01:00:00+00:00", None],
        "huge": [str(10**40), "1"],
        "fine": list(frame["fine"]),
        "numbered": list(frame["numbered"]),
    }
    assert cells(as_frame(frame)) == cells(frame)


def test_polars_own_types_arrive_as_their_values():
    frame = pl.DataFrame([pl.Series("doc", DOCUMENTS, pl.Object), pl.Series("wide", [2**100, 1, None], pl.Int128)])
    assert cells(frame) == {"doc": DOCUMENTS, "wide": [2**100, 1, None]}


def test_each_cell_comes_out_of_xcom_as_it_went_in():
    values = [1, 2**70, 1.0, "1", None, pd.NA, pd.NaT, True, (1, 2), {3}, {1: [None, 2**60 + 1]}, {"numpy": 1}, b"\0"]
    values += [Decimal("1.50"), UUID(int=1), date.min, time.max, datetime.max, timedelta.max, pd.Timedelta(1)]
    values += [pd.Timestamp(1), np.int8(1), np.array([[1, 2]]), np.array([[1], None], object), np.datetime64(1, "D")]
    values += [pd.DateOffset(months=1), pd.Period("2024-01")]
    frame = frame_of(any=values).set_axis(["x"] * len(values))
    got = through_xcom(frame)
    assert list(map(repr, got["any"])) == list(map(repr, values)) == list(map(repr, frame["any"]))
    assert got.index.equals(frame.index)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_duration_comes_back_as_one(warehouse, library):
    spans = [timedelta(days=-400, microseconds=1), timedelta(hours=25), timedelta(days=200_000)]
    assert list(as_frame(published(frame_of(span=spans), warehouse), library)["span"]) == spans


def test_times_beyond_pythons_survive_from_engine_to_engine(duck, postgres, tmp_path):
    values = (
        "'infinity'::date AS a, '0044-03-15 BC'::date AS b, ARRAY['0044-03-15 12:00 BC'::timestamptz, '-infinity'] "
        "AS c, '12000-01-01'::timestamp AS d, '24:00'::time AS e, interval '14 mons 3 days 04:05:06.007' AS f, "
        "ARRAY[1.10, 123456789012345678901234567890.5] AS g, ARRAY['NaN'::float8, NULL] AS h"
    )
    in_duckdb = published(exported(table_of(postgres, values), tmp_path / "a.parquet"), duck)
    back = published(exported(in_duckdb, tmp_path / "b.parquet"), postgres)
    assert postgres.run(f"SELECT count(*) FROM (TABLE t INTERSECT TABLE tmp_astro.{back.name}) AS same") == [(1,)]


def test_types_that_arrow_lacks_keep_their_text(duck):
    table = table_of(duck, "'12:00:00+02'::timetz AS a, ['0101'::bit] AS b, {'n': 1::uhugeint} AS c")
    assert rows_of(table).to_pylist() == [{"a": "12:00:00+02", "b": ["0101"], "c": {"n": 1}}]


@pytest.mark.parametrize(
    ("value", "name", "cause"),
    [
        ("'nan'::double", "a.json", "NaN or infinity"),
        ("{'a': ['-inf'::float]}", "a.ndjson", "NaN or infinity"),
        ("'[NaN]'::json", "a.csv", "NaN or infinity"),
        ("'a'::blob", "a.csv", "bytes"),
        ("[{'a': 'a'::blob}]", "a.json", "bytes"),
        ("[interval '-1 day']", "a.parquet", "an interval"),
        ("interval '1 microsecond'", "a.parquet", "an interval"),
        (f"{2**128 - 1}::uhugeint", "a.parquet", "an integer of more than 38 digits"),
    ],
)
def test_an_export_refuses_what_its_format_cannot_store(duck, tmp_path, value, name, cause):
    with pytest.raises(dq.DqError, match=f"column 'odd' has {cause}"):
        exported(table_of(duck, f"1 AS id, {value} AS odd"), tmp_path / name)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    "value", ["'infinity'::date", "'-infinity'::timestamp", "['24:00'::time]", "['12000-01-01'::date]"]
)
def test_pandas_is_not_given_another_time(duck, value):
    with pytest.raises(dq.DqError, match="column 'odd'"):
        as_frame(table_of(duck, f"{value} AS odd"))


@pytest.mark.parametrize(
    "values",
    [[object()], ["a", b"a"], [{"a": float("inf")}, {"b": 1}], [{1: 1, "1": 2}], [pd.Timedelta(1)], ["\ud800"]],
)
def test_a_frame_that_no_table_can_store_is_refused(duck, values):
    with pytest.raises(dq.DqError, match="column 'odd'"):
        published(frame_of(odd=values), duck)


def test_what_postgres_would_change_is_refused(postgres):
    fine = pd.Timestamp("2024-01-01 00:00:00.000000001")
    for value in ("a\0", ["a\0"], {"a": "\0"}, fine, [fine], {"a": b"a"}, {"a": float("inf")}):
        with pytest.raises(dq.DqError, match="column 'odd'"):
            published(frame_of(odd=[value]), postgres)


def test_what_xcom_cannot_carry_is_refused():
    for frame in (frame_of(odd=[object()]), pa.table({"odd": [pa.MonthDayNano([1, 0, 0])]})):
        with pytest.raises(dq.DqError, match="column 'odd'"):
            through_xcom(frame)


@pytest.mark.parametrize("values", [["a", None, "b", None], [1, None, None]])
def test_a_csv_of_one_column_keeps_its_last_nulls(duck, tmp_path, values):
    file = exported(pa.table({"v": values}), tmp_path / "one.csv")
    assert rows_of(published(file, duck)).column("v").to_pylist() == values
    with pytest.raises(FileError, match="'v' has an empty string"):
        exported(pa.table({"v": ["a", ""]}), tmp_path / "other.csv")
