"""Which objects are spread into columns, and what becomes of the values in those that are not."""

import json

import pytest

import dq
from tests.support.hops import cells, published

LONG = "k" * 62


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    ("record", "columns"),
    [
        ({"size": {"m": 1, "M": 2}, "who": {"a": 1}}, ["size", "who_a"]),
        ({"user_id": 1, "user": {"id": 1, "name": "a"}}, ["user_id", "user"]),
        ({"a": {"b": {"c": 1}, "b_c": 2}}, ["a"]),
        ({"a": {"n": 1, "b": {LONG: 1}}}, ["a_n", "a_b"]),
        ({"a": {LONG: {"b": 1}}}, ["a"]),
    ],
)
def test_an_object_stays_whole_where_its_names_would_not_do(read, record, columns):
    got = read(lines(record), "a.jsonl")
    assert list(got.types) == columns
    for name in record.keys() & columns:
        assert json.loads(str(got[name][0])) == record[name]


def test_a_long_name_that_is_declared_is_spread(read):
    assert read(lines({"a": {LONG: 1}}), "a.jsonl", {f"a_{LONG}": ""}).types == {f"a_{LONG}": "BIGINT"}


def test_numbers_keep_their_digits_at_any_depth(read):
    exact = "0.12345678901234567890123"
    got = read(
        f'{{"o": {{"n": [{exact}], "s": ":{exact}"}}, "l": [{{"n": {exact}}}, null], "wide": [18446744073709551615], '
        '"mixed": [0.5, 9007199254740993], "floats": [0.30000000000000004], "signed": [-1, 9223372036854775807]}',
        "a.json",
        {"o": "object"},
    )
    assert got.rows == [
        (
            f'{{"n":[{exact}],"s":":{exact}"}}',
            [f'{{"n":{exact}}}', None],
            ["18446744073709551615"],
            ["0.5", "9007199254740993"],
            [0.1 + 0.2],
            [-1, 2**63 - 1],
        )
    ]


def test_objects_among_other_values_stay_json_unless_a_scalar_is_declared(read):
    text = lines({"a": {"b": 1}}, {"a": "1"}, {"a": 1})
    assert (read(text, "a.jsonl").types, read(text, "a.jsonl")["a"]) == ({"a": "JSON"}, ['{"b":1}', '"1"', "1"])
    assert read(text, "a.jsonl", {"a": "string"})["a"] == ['{"b":1}', "1", "1"]


@pytest.mark.slow
def test_an_object_that_is_null_on_some_days_appends(warehouse, tmp_path):
    def append(table, ship):
        (tmp_path / "day.ndjson").write_text(lines({"ship_id": 1, "ship": ship}))
        return cells(published(dq.File(tmp_path / "day.ndjson"), warehouse, table, if_exists="append"))

    filled = {"town": "Oslo", "at": {"lat": 59.9}}
    for ship in (filled, None, {}, {"town": None, "at": None}):
        got = append("filled_first", ship)
    assert got == {"ship_id": [1] * 4, "ship_town": ["Oslo", *[None] * 3], "ship_at_lat": [59.9, *[None] * 3]}

    append("null_first", None)
    before, after = append("null_first", filled)["ship"]
    assert (before, json.loads(after)) == (None, filled)


@pytest.mark.slow
def test_a_replace_spreads_an_object_that_was_null_the_day_before(duck, tmp_path):
    for ship in (None, {"town": "Oslo"}):
        (tmp_path / "day.ndjson").write_text(lines({"id": 1, "ship": ship}))
        table = published(dq.File(tmp_path / "day.ndjson"), duck, "days")
    assert cells(table) == {"id": [1], "ship_town": ["Oslo"]}


def test_an_object_that_stays_whole_still_gives_its_declared_columns(read):
    got = read(lines({"who": {"city": "LA"}}, {"who": {LONG: 1}}), "a.jsonl", {"who_city": "string"})
    assert (list(got.types), got["who_city"]) == (["who", "who_city"], ["LA", None])
