import json
from datetime import date
from decimal import Decimal

import pytest

from dq.core.errors import FileError

RECORDS = [
    {"id": "007", "zip": "10115", "n": 1, "day": "2024-01-31", "who": {"a/b": "Köln"}, "tags": ["x"]},
    {"id": "010", "zip": "", "n": 2.5, "day": None, "who": None, "tags": None},
]
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.json", json.dumps(RECORDS, indent=2), {}),
        ("a.json", "\ufeff" + json.dumps(RECORDS), {}),
        ("a.json", json.dumps(RECORDS).encode("utf-16"), {"encoding": "utf-16"}),
        ("a.json", LINES, {}),
        ("a.JSONL", LINES.replace("\n", "\r\n\r\n"), {}),
        ("a.log", LINES, {"filetype": "ndjson"}),
    ],
    ids=["array", "bom", "utf-16", "lines named json", "blank lines", "filetype"],
)
def test_records_become_rows(read, name, content, options):
    got = read(content, name, **options)
    assert list(got.types) == ["id", "zip", "n", "day", "who_a/b", "tags"]
    assert got.rows == [("007", "10115", 1, date(2024, 1, 31), "Köln", ["x"]), ("010", "", 2.5, None, None, None)]


def test_declared_types_keep_an_object_whole_and_read_numbers_in_quotes(read):
    got = read(LINES, "a.jsonl", declared={"who": "object", "zip": "integer", "day": "string"})
    assert (json.loads(got["who"][0]), got["zip"], got["day"][0]) == ({"a/b": "Köln"}, [10115, None], "2024-01-31")


def test_an_empty_array_has_the_declared_columns(read):
    got = read("[]", "a.json", declared={"a": "integer"})
    assert (got.types, got.rows) == ({"a": "BIGINT"}, [])


def test_a_wrapper_around_the_records_is_pointed_out(read, caplog):
    assert len(read('{"data": [{"a": 1}, {"a": 2}]}', "a.json").rows) == 1
    assert "save 'data' as the file" in caplog.text


def test_a_late_key_or_type_is_kept(read):
    got = read('{"a": 1}\n' * 30_000 + '{"a": "x", "late": true}\n', "a.jsonl")
    assert (got.rows[0], got.rows[-1]) == (("1", None), ("x", True))


def test_long_numbers_keep_their_digits(read):
    got = read(
        '{"text": "\\": 12345678901234567890", "n": 12345678901234567890123.25, "f": 0.30000000000000004}', "a.json"
    )
    assert got.rows == [('": 12345678901234567890', Decimal("12345678901234567890123.25"), 0.1 + 0.2)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ('{"a": {"0": 1, "1": 2}}', "orient='records'"),
        ("[1, 2]", "must contain objects"),
        ('{"a": 1}\n{"a": \n', "Line 2 of .*a.json is not a JSON object"),
        ('[{"a": 1},\n{"a": \n', "Malformed JSON.*a.json"),
        ('{"a": 1, "A": 2}', "two columns named 'A'"),
        ('{"a": "é"}'.encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_json_is_refused(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content, "a.json")


def test_a_number_in_a_column_of_text_stays_as_it_is_written(read):
    texts = ["1.10", "1E3", "-0", "100.0"]
    content = "".join(f'{{"s": {text}, "mixed": {text}, "n": {text}}}\n' for text in texts) + '{"mixed": "a 1.0"}'
    got = read(content, "a.jsonl", {"s": "string"})
    assert (got["s"], got["mixed"], got["n"]) == ([*texts, None], [*texts, "a 1.0"], [1.1, 1000, 0, 100, None])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"n": 1}\n{"n": 1, "n": 2}', "Line 2 .* same key twice"),
        ('[{"o": {"n": 1, "n": 2}}]', "A record .* same key twice"),
        ('{"name": 1}\n{"Name": 2}\n{"name": 3}', "Line 2 .* 'Name', which other records spell 'name'"),
        ('{"who": {"city": "LA"}}\n{"who": ""}', "Line 2 .* no object at 'who'"),
    ],
)
def test_a_record_that_cannot_be_a_row_is_refused_with_its_line(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content, "a.json", {"who_city": "string"})
