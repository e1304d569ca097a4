from datetime import date, datetime, time, timezone
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq.core.errors import FileError

DAY, MOMENT = date(2024, 1, 31), datetime(2024, 1, 31, 15, 4)
INSTANT = MOMENT.replace(tzinfo=timezone.utc)


def column(*values, delimiter=","):
    return f"k{delimiter}v\n" + "".join(f'x{delimiter}"{value}"\n' for value in values)


@pytest.mark.parametrize(
    ("texts", "type", "values"),
    [
        (["1", " -20 ", " "], "BIGINT", [1, -20, None]),
        (["9223372036854775808"], "DECIMAL(38,0)", [Decimal(2**63)]),
        (["1", "2.5", "1.5E+03", ".5", "0.30000000000000004"], "DOUBLE", [1, 2.5, 1500, 0.5, 0.1 + 0.2]),
        (["9007199254740993", "0.5"], "DECIMAL(38,18)", [Decimal(2**53 + 1), Decimal("0.5")]),
        (["1,234.5", "12,34,567", "(7.25)", "3-", "−1"], "DOUBLE", [1234.5, 1234567, -7.25, -3, -1]),
        (["1\u00a0234,5", "1.234,5", "-0,5"], "DOUBLE", [1234.5, 1234.5, -0.5]),
        (["1,234,567", "1,234"], "BIGINT", [1234567, 1234]),
        (["1.234"], "DOUBLE", [1.234]),
        (["TRUE", "false"], "BOOLEAN", [True, False]),
        (["31/01/2024", "01/02/2024"], "DATE", [DAY, date(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024"], "DATE", [DAY, date(2024, 1, 2)]),
        (["01/01/2024"], "DATE", [date(2024, 1, 1)]),
        (["31 January 2024", "31-Jan-2024"], "DATE", [DAY, DAY]),
        (["Jan 31, 2024"], "DATE", [DAY]),
        (["1/31/2024 3:04 PM", "1/31/2024 15:04:00"], "TIMESTAMP", [MOMENT, MOMENT]),
        (["2024-01-31", "2024-01-31T15:04"], "TIMESTAMP", [datetime(2024, 1, 31), MOMENT]),
        (
            ["2024-01-31T15:04Z", "2024-01-31 20:34:00 +0530", "2024-01-31 15:04:00 UTC"],
            "TIMESTAMP WITH TIME ZONE",
            [INSTANT] * 3,
        ),
        (["15:04:05"], "TIME", [time(15, 4, 5)]),
    ],
)
def test_values_keep_their_meaning(read, texts, type, values):
    got = read(column(*texts))
    assert (got.types["v"], got["v"]) == (type, values)


@pytest.mark.parametrize(
    "texts",
    [
        ["007", "12"],
        ["+4930123456"],
        ["12E3", "14"],
        ["1_000", "0x1F"],
        ["192.168.100.200"],
        ["123 456 789"],
        ["1" * 40],
        ["2024-02-30", "2024-02-28"],
        ["1/2/24"],
        ["2024-01-31 15:04:00", "2024-01-31 15:04:00+02"],
        ["2024-01-31 15:04:00.123456789"],
        ["yes", "NO", "NULL", "NA"],
        [" USD", "USD "],
    ],
)
def test_what_a_type_would_change_stays_text(read, texts):
    assert read(column(*texts))["v"] == texts


@pytest.mark.parametrize(
    ("declared", "texts", "values"),
    [
        ("string", ["1.50", "2"], ["1.50", "2"]),
        ("integer", ["007", "12.0"], [7, 12]),
        ("integer", ["1", "1.5"], [1, 1.5]),
        ("number", ["1 234,5", "+2"], [1234.5, 2]),
        ("boolean", ["Yes", "0"], [True, False]),
        ("date", ["20240131"], [DAY]),
        ("date", ["45322"], ["45322"]),
        ("timestamp", ["2024-01-31"], [datetime(2024, 1, 31)]),
        ("number", ["1", "n/a"], ["1", "n/a"]),
        ("array", ["[1, 2]"], [["1", "2"]]),
    ],
)
def test_a_declared_type_admits_more_forms_but_bends_no_value(read, declared, texts, values):
    assert read(column(*texts), declared={"v": declared})["v"] == values


def test_an_empty_column_has_its_declared_type(read):
    assert read("a,b\n", declared={"a": "number", "b": "date"}).types == {"a": "DOUBLE", "b": "DATE"}


@pytest.mark.parametrize(
    ("text", "delimiter", "option", "value"),
    [
        ("01/02/2024", ",", {"day_first": True}, date(2024, 2, 1)),
        ("01/02/2024", ",", {"day_first": False}, date(2024, 1, 2)),
        ("1,234", ",", {"decimal": "."}, 1234),
        ("1.234", ";", {"decimal": ","}, 1234),
        ("1.234", ";", {"decimal": "."}, 1.234),
    ],
)
def test_an_ambiguous_value_asks_for_an_option(read, text, delimiter, option, value):
    content = column(text, delimiter=delimiter)
    with pytest.raises(FileError, match=f"'{text}' in the column 'v'.*{next(iter(option))}="):
        read(content)
    assert read(content, **option)["v"] == [value]


def test_another_column_or_a_late_row_settles_an_ambiguity(read):
    assert read("a;b;c;d\n1.234;2,5;01/02/2024;31/01/2024\n").rows == [(1234, 2.5, date(2024, 2, 1), DAY)]
    assert read(column(*["01/02/2024"] * 1200, "01/31/2024"))["v"][0] == date(2024, 1, 2)
    with pytest.raises(FileError, match="01/02/2024"):
        read(column(*["01/01/2024"] * 1200, "01/02/2024"))


def test_options_explain_missing_values_and_other_dates(read, caplog):
    assert read(column("1", "n/a"))["v"] == ["1", "n/a"]
    assert "'v' is read as text because of the value 'n/a'" in caplog.text
    assert read(column("1", "n/a"), null_values=["n/a"])["v"] == [1, None]
    assert read(column("31/1/24 @15h04"), date_format="%d/%m/%y @%Hh%M")["v"] == [MOMENT]


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("1", "1.5", (1, 1.5)),
        ("1", "007", ("1", "007")),
        ("", "5", (None, 5)),
        ("0.5", "9007199254740993", (Decimal("0.5"), Decimal(2**53 + 1))),
        ("2024-01-31", "2024-01-31 15:04", (datetime(2024, 1, 31), MOMENT)),
        ("2024-01-31 15:04:00", "2024-01-31 15:04:00+02", ("2024-01-31 15:04:00", "2024-01-31 15:04:00+02")),
    ],
)
def test_a_row_after_the_sample_is_never_bent_to_fit(read, early, late, values):
    got = read(column(*[early] * 1100, late))["v"]
    assert (len(got), got[0], got[-1]) == (1101, *values)


def test_the_sample_size_is_a_setting(read, monkeypatch, caplog):
    content = column(*"12345", "1.5")
    assert read(content)["v"][-1] == 1.5
    assert not caplog.text
    monkeypatch.setenv("AIRFLOW__ASTRO_SDK__LOAD_TABLE_AUTODETECT_ROWS_COUNT", "3")
    assert read(content)["v"][-1] == 1.5
    assert "second time, because a row after the first 3 " in caplog.text


@settings(max_examples=30)
@given(st.lists(st.from_regex(r"-?[0-9]{1,22}(\.[0-9]{1,20})?", fullmatch=True), min_size=1, max_size=4))
def test_no_digit_is_ever_lost(read, monkeypatch, texts):
    monkeypatch.setenv("DQ_LOAD_TABLE_AUTODETECT_ROWS_COUNT", "1")
    assert [Decimal(str(value)) for value in read(column(*texts))["v"]] == list(map(Decimal, texts))


@pytest.mark.parametrize(
    ("text", "type", "value"),
    [("12", "DOUBLE", 12), ('"1,234,567"', "DOUBLE", 1234567), ("9007199254740993", "DECIMAL(38,18)", 2**53 + 1)],
)
def test_a_declared_number_has_room_for_fractions(read, text, type, value):
    got = read(f"k,v\n1,{text}\n", declared={"v": "number"})
    assert (got.types["v"], got["v"]) == (type, [value])
