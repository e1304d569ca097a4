import csv
import io
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq.core.errors import FileError, UsageError
from dq.core.file import File, file_with_options
from dq.files.reader import ReadOptions
from dq.files.writer import write
from dq.service.reading import file_rows

HEADER, FIRST, SECOND = "id,name,amount,day", '007,"Müller, Zoë",1234.5,2024-01-15', "010,Bob,-2,2024-02-03"
CLEAN = f"{HEADER}\n{FIRST}\n{SECOND}\n"
ROWS = [("007", "Müller, Zoë", 1234.5, date(2024, 1, 15)), ("010", "Bob", -2.0, date(2024, 2, 3))]

SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": f"{HEADER}\r\n{FIRST}\n{SECOND}\r\n",
    "no last line end": CLEAN.rstrip(),
    "empty rows": f"\n{HEADER}\n\n{FIRST}\n,,,\n{SECOND}\n,,,\n\n",
    "line of spaces": f"{HEADER}\n{FIRST}\n   \n{SECOND}\n",
    "title": f'"Payments" report\n\n{CLEAN}',
    "padded title": f"Payments,,,\n,,,\n{CLEAN}",
    "export details": f"# Exported: 2024-03-01, by hand\n# Source: ledger\n{CLEAN}",
    "separator hint": f"sep=,\n{CLEAN}",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows alone": f"{HEADER}\n{FIRST},\n{SECOND},\n",
    "padded fields": 'id, name, amount, day\n007, "Müller, Zoë", 1234.5, 2024-01-15\n010, Bob, -2, 2024-02-03',
    "spaces after names": CLEAN.replace(HEADER, "id ,name ,amount ,day "),
    "tabs": "id\tname\tamount\tday\n007\tMüller, Zoë\t1234.5\t2024-01-15\n010\tBob\t-2\t2024-02-03\n",
    "pipes": "id|name|amount|day\n007|Müller, Zoë|1234.5|2024-01-15\n010|Bob|-2|2024-02-03\n",
    "german excel": "id;name;amount;day\r\n007;Müller, Zoë;1.234,5;15.01.2024\r\n010;Bob;-2;03.02.2024\r\n",
}


@pytest.mark.slow
@pytest.mark.parametrize("saved_as", SAME)
def test_a_table_reads_the_same_however_it_was_saved(read, saved_as):
    got = read(SAME[saved_as])
    assert (list(got.types), got.rows) == (HEADER.split(","), ROWS)


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        (CLEAN + "Total,,1232.5,\n", "looks like totals", {"skip_footer": 1}),
        (f"{HEADER}\n,,EUR,\n{FIRST}\n{SECOND}\n", "Line 2 .* units", {"header_rows": 2}),
        (f"{FIRST}\n{SECOND}\n", "Line 1 .* looks like data", {"header_rows": 0}),
        (CLEAN + "2 rows exported\n", "Line 4 .* has 1 fields", {"skip_footer": 1}),
        (CLEAN.encode("cp1252"), "not UTF-8", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not UTF-8", {"encoding": "utf-16"}),
    ],
)
def test_a_doubtful_file_is_refused_with_the_option_that_settles_it(read, content, cause, options):
    with pytest.raises(FileError, match=f"{cause}.*{next(iter(options))}"):
        read(content)
    assert read(content, **options).rows == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (CLEAN + "011,Smith, John,3,2024-01-01\n", "Line 4 .* has 5 fields"),
        (CLEAN + "011,Ann\n", "Line 4 .* has 2 fields"),
        (CLEAN + '011,"Ann,3,2024-01-01\n012,Eve,4,2024-01-01\n', "line 4 .* not valid CSV"),
        (CLEAN + '011,"Ann"x,3,2024-01-01\n', "line 4 .* not valid CSV"),
        ("Report\n\nname\nAnn\n", "title or the header.*skip_rows=2"),
        ("a,b\nx," + "y" * 2**23 + "\n", "over 8 MB"),
        ("id,ID\na,b\n", "two columns named 'ID'"),
        (("a,b\n" + "x,y\n" * 9000).encode() + b"\xe9,z\n", "not UTF-8"),
        ("a,b\n" + "x,y\n" * 9000 + "x,y,z\n", "Line 9002 "),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_line(read, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content)


def test_headers_with_gaps_or_years_are_headers(read):
    assert list(read(",a\n0,x\n1,y\n").types) == ["column_1", "a"]
    assert read("a,,c\n1,2,3\n4,5,6\n")["column_2"] == [2, 5]
    assert read("country,2020,2021\nDE,1,2\nFR,3,4\n")["2021"] == [2, 4]
    assert read("a,b,c\n").types == dict.fromkeys("abc", "VARCHAR")


def test_sparse_rows_are_not_taken_for_titles(read):
    assert read("a,b,c\nx,,\n,y,\nx,y,z\n").rows == [("x", None, None), (None, "y", None), ("x", "y", "z")]


def test_a_late_value_under_no_name_is_kept(read):
    assert read("a,b,\n" + "1,2,\n" * 1500 + "1,2,late\n")["column_3"][-1] == "late"


def test_under_one_column_a_blank_line_between_values_is_a_missing_value(read):
    assert read("email\na@example.com\n\nb@example.com\n\n\n")["email"] == ["a@example.com", None, "b@example.com"]


def test_commas_that_split_evenly_lose_to_semicolons(read):
    assert read("size, cm;price\n1,5;2\n2,5;3\n").rows == [(1.5, 2), (2.5, 3)]


def test_a_header_in_words_meets_the_declared_name(read):
    assert read("Payment ID,Note\n12,x\n", declared={"payment_id": "string"})["payment_id"] == ["12"]


def test_a_headerless_file_takes_the_declared_names(read):
    assert read("1,x\n", declared={"id": "integer", "name": ""}, header_rows=0).types == {
        "id": "BIGINT",
        "name": "VARCHAR",
    }


@settings(max_examples=30)
@given(
    st.lists(st.tuples(*[st.text("ab ,;\t|\"'\n\\é#%", min_size=1, max_size=6).filter(str.strip)] * 3), max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_text_survives(read, rows, delimiter, line_end):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, lineterminator=line_end).writerows([("a", 'b"', "it's"), *rows])
    assert read(saved.getvalue()).rows == rows


@settings(max_examples=60)
@given(st.data(), st.sampled_from([0, 1]))
def test_no_mix_of_line_ends_loses_a_row(read, data, header_rows):
    ends = st.sampled_from(["\n", "\r\n", "\r"])
    rows = [(f"a{data.draw(ends | st.just(''))}a", "b") for _ in range(3)]
    saved = "".join(f'"{a}",{b}{data.draw(ends)}' for a, b in rows)
    assert read(saved, header_rows=header_rows).rows == rows[header_rows:]


def test_options_come_from_a_command_line():
    given = ["day_first=true", "skip_rows=2", "delimiter=\\t", "null_values=n/a", "null_values=-", "filetype=JSONL"]
    wanted = File("x", None, "ndjson", day_first=True, skip_rows=2, delimiter="\t", null_values=["n/a", "-"])
    assert file_with_options("x", given) == wanted


@pytest.mark.parametrize(
    "option", ["dayfirst=1", "skip_rows=-1", "decimal=;", "delimiter=ab", "encoding=no", "filetype=xls", "quote=ab"]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(UsageError, match=option.partition("=")[0]):
        file_with_options("x", [option])


def test_one_column_of_unquoted_commas_is_not_taken_for_a_table_under_a_title(read):
    names = "name\nSmith, Jo\nDoe, Al\nLee, Bo\n"
    with pytest.raises(FileError, match=r"may be a title or the header.*see delimiter"):
        read(names)
    assert read(names, delimiter=";")["name"] == ["Smith, Jo", "Doe, Al", "Lee, Bo"]


@pytest.mark.parametrize("title", ["Who,,What,", "Payments", "Exported,2024-03-01\nBy,ledger", "id,,,"])
def test_a_title_right_above_the_header_is_passed_over_only_where_names_find_the_header(read, title):
    with pytest.raises(FileError, match=r"Line 1 .* may be a title or the header.*skip_rows="):
        read(f"{title}\n{CLEAN}")
    assert read(None, declared={"id": "", "amount": "number"}).rows == ROWS
    assert read(None, skip_rows=title.count("\n") + 1).rows == ROWS


@pytest.mark.parametrize(
    ("content", "name", "values"),
    [
        ("name,\napple,red\npear,green\n", "name", ["apple", "pear"]),
        ("label\nplain\nred;green\nblue;pink\n", "label", ["plain", "red;green", "blue;pink"]),
    ],
)
def test_a_narrow_header_is_never_taken_for_a_title(read, content, name, values):
    with pytest.raises(FileError, match="skip_rows=0"):
        read(content)
    assert read(None, declared={name: "string"})[name] == values


def test_a_value_that_equals_a_declared_name_is_not_the_header(read):
    assert read("kind,note\nx,y\nid,z\n", declared={"id": ""}).rows == [("x", "y"), ("id", "z")]


@pytest.mark.parametrize("title", ["", "# notes\n"], ids=["in place", "from a copy"])
@pytest.mark.parametrize(
    ("rows", "options", "values"),
    [
        ('1,"say \\"hi\\", \\\\\ntwice"\n2,no', {"escape": "\\"}, ['say "hi", \\\ntwice', "no"]),
        ('1,"Quoted" start\n2,"open', {"quote": ""}, ['"Quoted" start', '"open']),
        ("1,'it''s, \"so'\n2,no", {"quote": "'"}, ["it's, \"so", "no"]),
    ],
)
def test_quote_and_escape(read, title, rows, options, values):
    assert read(f"{title}id,says\n{rows}\n", **options)["says"] == values


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,amount,fee\n1,500,\n2,1,250,\n", "Line 3 .* has 4 fields"),
        ('id,amount,fee\n1,500,3\n2,1,250,""\n3,1,250,\n', "Line 3 .* has 4 fields"),
        ("id,amount,fee,\n1,500,3,\n2,1,250,,\n", "Line 3 .* has 5 fields"),
        ("id,amount,fee\n1,500,3,\n2,1,250,,\n3,20,1,\n", "Line 3 .* has 5 fields.* 3 and then a separator"),
    ],
)
def test_a_further_field_is_one_too_many_even_if_it_is_empty(read, tmp_path, content, cause):
    with pytest.raises(FileError, match=cause):
        read(content)
    with pytest.raises(FileError, match="more fields than the header"):
        file_rows(File(tmp_path / "data.csv"), ReadOptions(through_pandas=True))


def test_an_escape_mark_that_escapes_nothing_is_text(read, tmp_path):
    got = read('id,"a\\b"\n1,"C:\\new\\\\\\table, \\"x\\""\n2,D:\\old\n', escape="\\")
    assert got["a\\b"] == ['C:\\new\\\\table, "x"', "D:\\old"]
    through_pandas = file_rows(File(tmp_path / "data.csv", escape="\\"), ReadOptions(through_pandas=True))
    assert through_pandas["a\\b"].to_pylist() == got["a\\b"]
    with pytest.raises(FileError, match=r"has 4 fields .* the header has 3"):
        read("id,name,n\n1,a\\,b,1\n2,x,2\n", escape="\\")


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ('"k","v"\n"1",""\n"2","b"\n,\n', {}, [None, "b"]),
        ('k,v\n1,""\n2,"b"\n', {}, [None, "b"]),
        ('v\na\n""\nb\n', {}, ["a", None, "b"]),
        ('"k","v"\n"1",""\n"2",\n', {}, ["", None]),
        ('k,v\n1,""\n2,"b,c"\n,""\n', {}, ["", "b,c", ""]),
        ('v\na\n""\n\nb\n', {}, ["a", "", None, "b"]),
        ('k,v\n1,""\n2,\n', {}, ["", None]),
        ('k,v\n1,""\n2,5\n', {}, [None, 5]),
        ('"k","v"\n"1",""\n', {"keep_empty_strings": True}, [""]),
        ('k,v\n1,""\n2,\n', {"keep_empty_strings": False}, [None, None]),
    ],
)
def test_a_quoted_empty_field_is_text_where_null_is_written_otherwise(read, content, options, values):
    assert read(content, **options)["v"] == values


@pytest.mark.slow
def test_an_export_keeps_its_empty_strings(read, tmp_path):
    texts = ["a#b", " c ", *["d"] * 1500, ""]
    write(pa.table({"k": range(len(texts)), "v": texts}).to_reader(), File(tmp_path / "data.csv"))
    assert read(None)["v"] == texts


@pytest.mark.parametrize("above", [FIRST, "011,,,", "x,Ann,,y"])
def test_a_row_above_the_header_is_not_a_title(read, above):
    with pytest.raises(FileError, match=r"Line 1 .* as wide as a row of data.*skip_rows=1"):
        read(f"{above}\n{CLEAN}", declared={"id": "", "amount": ""})


@pytest.mark.parametrize("declared", [{}, {"id": "", "name": ""}])
@pytest.mark.parametrize("other", ["2,b\n", "x,b\ny,c\n", "<html>503</html>\n", "<html>\n503 Busy\n</html>\n"])
def test_a_file_with_no_header_does_not_become_columns(read, declared, other):
    read("id,name\n1,a\n", "a.csv")
    read(other, "b.csv", header_rows=1)
    with pytest.raises(FileError, match=r"b\.csv.*header_rows=1"):
        read(None, "*.csv", declared)
