import dataclasses
import json
import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st

import dq
from dq.backends.base.loader import Loader
from dq.backends.resolve import resolve_backend
from dq.core.check_options import CheckOptions
from dq.core.errors import BackendError, DqError, FileError, UsageError
from dq.core.frames import to_frame
from dq.core.names import TableName
from dq.files.reader import ReadOptions
from dq.service import reading
from dq.service.publish import publish
from dq.writes.load import from_file, from_frame
from dq.writes.request import Write
from tests.support.checking import contract_of

NAME = 'My "T" 100%'
QUOTED = '"My ""T"" 100%"'
EVERY_TYPE = {
    "text 100%": ['a,"b"\r\n\\N é', "", "\\.", None],
    "whole": [2**63 - 1, -1, 0, None],
    "float": [0.1 + 0.2, float("inf"), 1e-300, None],
    "exact": [Decimal("12345678901234567890.25"), Decimal("-0.01"), Decimal("0.00"), None],
    "flag": [True, False, True, None],
    "day": [date(2024, 1, 31), date(1, 1, 1), date(9999, 12, 31), None],
    "wall": [datetime(2024, 1, 31, 15, 4, 5, 6)] * 3 + [None],
    "instant": [datetime(2024, 1, 31, 15, 4, tzinfo=timezone.utc)] * 3 + [None],
    "clock": [time(15, 4, 5)] * 3 + [None],
    "bytes": [b"\x00\xff", b"", b"a", None],
    "list": [['a"\\,{}', None, "NULL"], [], [""], None],
}


def fill(warehouse, how):
    warehouse.run("DROP TABLE IF EXISTS " + ("tmp_astro." if warehouse.engine == "postgres" else "") + QUOTED)
    return publish(resolve_backend(warehouse.url), Write(dq.Table(NAME)), how).rows


def from_table(warehouse):
    return reading.table_rows(dq.Table(NAME, warehouse.url))[0]


def load(warehouse, tmp_path, text, name="a.csv", columns=(), **how):
    (tmp_path / name).write_text(text)
    target = dq.Table(NAME, warehouse.url, columns=list(columns))
    return fill(warehouse, from_file(dq.File(tmp_path / name), target, ReadOptions(), **how))


def test_every_type_goes_in_and_comes_out_unchanged(warehouse):
    assert fill(warehouse, from_frame(pa.table(EVERY_TYPE), dq.Table())) == 4
    assert from_table(warehouse).to_pydict() == EVERY_TYPE


def test_the_portable_loader_needs_only_plain_sql(postgres, monkeypatch):
    backend = type(resolve_backend(postgres.url))
    monkeypatch.setattr(backend, "capabilities", dataclasses.replace(backend.capabilities, max_insert_rows=3))
    plain = {name: values for name, values in EVERY_TYPE.items() if name not in ("bytes", "list")}
    with resolve_backend(postgres.url).writing() as session:
        assert Loader(session).load_frame(TableName(NAME), pa.table(plain)) == 4
        with Loader(session).reading(session.find(TableName(NAME))) as rows:
            assert rows.read_all().to_pydict() == plain


@settings(max_examples=15)
@given(st.lists(st.none() | st.text(st.sampled_from('a ,"\\\n\rN.\té'), max_size=4), max_size=6))
def test_any_text_survives_copy(postgres, values):
    fill(postgres, from_frame(pa.table({"v": pa.array(values, pa.string())}), dq.Table()))
    assert from_table(postgres)["v"].to_pylist() == values


def test_postgres_own_types_come_out(postgres):
    key = uuid.uuid4()
    postgres.run(
        f"""CREATE TABLE {QUOTED} AS SELECT 1 / 3.0 AS third, 'NaN'::numeric AS nan, '{key}'::uuid AS key,
        '{{"a": 1}}'::jsonb AS doc, ARRAY[[1, 2], [3, 4]] AS grid, interval '1 month' AS span"""
    )
    [row] = from_table(postgres).to_pylist()
    assert str(row.pop("nan")) == "nan"
    assert row == {
        "third": Decimal("0.33333333333333333333"),
        "key": str(key),
        "doc": '{"a": 1}',
        "grid": [[1, 2], [3, 4]],
        "span": pa.MonthDayNano([1, 0, 0]),
    }


def test_json_keeps_its_lists_and_objects(warehouse, tmp_path):
    load(warehouse, tmp_path, '{"id": 1, "n": [1, 2], "lines": [{"a": 1}]}\n', "a.jsonl")
    [row] = from_table(warehouse).to_pylist()
    lines = json.loads(row["lines"]) if warehouse.engine == "postgres" else list(map(json.loads, row["lines"]))
    assert (row["n"], lines) == ([1, 2], [{"a": 1}])


def test_a_frame_has_floats_only_where_they_are_exact():
    frame = to_frame(
        pa.table({"id": [2**60 + 1, None], "cents": [Decimal("1.10"), None], "long": EVERY_TYPE["exact"][:2]})
    )
    assert (frame["id"][0], frame["cents"].dtype, frame["long"][0]) == (2**60 + 1, "float64", EVERY_TYPE["exact"][0])


def test_a_late_misfit_reloads_the_table_with_a_wider_type(warehouse, tmp_path):
    assert load(warehouse, tmp_path, "id,n\n" + "1,2\n" * 150_000 + "007,2.5\n") == 150_001
    assert from_table(warehouse).slice(149_999).to_pylist() == [{"id": "1", "n": 2}, {"id": "007", "n": 2.5}]


def test_a_late_broken_row_stops_the_load(warehouse, tmp_path):
    with pytest.raises(FileError, match="Line 50002 "):
        load(warehouse, tmp_path, "id,n\n" + "1,2\n" * 50_000 + "1,2,3\n")


def test_given_columns_set_types_and_keys(warehouse, tmp_path):
    columns = [
        sqlalchemy.Column("ID", sqlalchemy.Integer, primary_key=True),
        sqlalchemy.Column("code", sqlalchemy.String(9)),
        sqlalchemy.Column("price", sqlalchemy.Numeric(8, 2)),
        sqlalchemy.Column("later", sqlalchemy.Date),
    ]
    load(warehouse, tmp_path, "id,code,price\n1.0,1.50,0.1\n", columns=columns)
    assert from_table(warehouse).to_pylist() == [{"ID": 1, "code": "1.50", "price": Decimal("0.10"), "later": None}]
    with pytest.raises(BackendError, match=r"(?i)duplicate key"):
        load(warehouse, tmp_path, "id,code\n1,a\n1,b\n", columns=columns)
    for text in ("id,code\n1.5,a\n", "id,code\n007,a\n", "id,price\n1,0.125\n", "id,later\n1,2024-01-31 10:00\n"):
        with pytest.raises(DqError, match="would be changed by its type"):
            load(warehouse, tmp_path, text, columns=columns)


def test_given_keys_wait_until_quarantine_has_held_the_rows_that_break_them(warehouse, tmp_path):
    (tmp_path / "a.csv").write_text("id,amount\n1,5\n2,5\n2,6\n,7\n")
    key = sqlalchemy.Column("id", sqlalchemy.Integer, primary_key=True)
    table = dq.Table("t", warehouse.url, dq.Metadata("s"), [key])
    for _ in ("made", "replaced"):
        published = publish(
            resolve_backend(warehouse.url),
            Write(table),
            from_file(dq.File(tmp_path / "a.csv"), table, ReadOptions()),
            contract=contract_of("rule: unique, property: id", "rule: notNull, property: id"),
            options=CheckOptions(on_fail="quarantine", max_held="100%", record=False),
        )
        assert (warehouse.run("SELECT * FROM s.t"), published.report.rows_held) == ([(1, 5)], 3)
        with pytest.raises(Exception, match=r"(?i)duplicate key"):
            warehouse.run("INSERT INTO s.t VALUES (1, 9)")


def test_a_named_index_gives_the_first_columns(warehouse):
    totals = pd.DataFrame({"country": ["DE", "DE"], "n": [1, 2]}).groupby("country").sum()
    fill(warehouse, from_frame(totals, dq.Table()))
    assert list(from_table(warehouse).to_pydict().items()) == [("country", ["DE"]), ("n", [3])]


def test_the_fallback_reads_through_pandas(warehouse, tmp_path, caplog):
    ragged = 'id,name,n\n007,"Ann" Lee,1\n008,Bob\n'
    with pytest.raises(FileError, match="line 2"):
        load(warehouse, tmp_path, ragged)
    assert load(warehouse, tmp_path, ragged, fallback=True) == 2
    assert from_table(warehouse).to_pydict() == {"id": ["007", "008"], "name": ["Ann Lee", "Bob"], "n": [1, None]}
    assert "pandas is tried" in caplog.text
    for surplus in ("a,b\nx,y,z\n", "a,b\nx,y,z,w\n", "a,b\nx,y\nx,y,z,w\n"):
        with pytest.raises(FileError):
            load(warehouse, tmp_path, surplus, fallback=True)


def test_what_postgres_would_lose_is_refused(postgres):
    with pytest.raises(UsageError, match="truncate the column name"):
        fill(postgres, from_frame(pd.DataFrame({"x" * 64: [1]}), dq.Table()))
    with pytest.raises(BackendError, match="NUL character"):
        fill(postgres, from_frame(pd.DataFrame({"x": ["a\0"]}), dq.Table()))
