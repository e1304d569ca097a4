"""What cannot be read is held with its text, its file and its line. The other rows are published."""

import csv
import io
import json
from collections import Counter
from datetime import date

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq
from dq.backends.resolve import resolve_backend
from dq.cli.main import main
from dq.core.errors import FileError, UsageError
from dq.core.names import TableName
from dq.files.attach import attach
from dq.quarantine import actions
from dq.quarantine.release import Verdict, release_rows
from dq.quarantine.table import IS_OPEN, QuarantineTable
from dq.store.held import EVERYTHING
from tests.support.checking import contract_of, report_of, verdicts
from tests.support.pipeline import bag

COLUMNS = [
    "name: id, logicalType: integer, required: true, unique: true",
    "name: amount, logicalType: number, required: true",
    "name: day, logicalType: date",
    "name: note, logicalType: string",
]
CONTRACT = contract_of(columns=COLUMNS)
MESSY = (
    b"Payments\r\n"
    b"id;amount;day;note\r\n"
    b'1;1.234,5;31/01/2024;"two\r\nlines"\r\n'
    b"\r\n"
    b"2;12..5;01/02/2024;\r\n"
    b"3;2,5;30/02/2024;\r\n"
    b"4;2,5\r\n"
    b'5;2,5;01/02/2024;"never closed\r\n'
    b"6;2,5;01/02/2024;caf\xe9\r\n"
    b'7;7;01/02/2024;"fine"\r\n'
    b"8;1;01/02/2024;a;b\r\n"
)
MALFORMED = {8: "4;2,5", 9: '5;2,5;01/02/2024;"never closed', 10: "6;2,5;01/02/2024;caf\\xe9", 12: "8;1;01/02/2024;a;b"}
FAILED = {"t.malformedLine": ("fail", 4), "t.amount.type": ("fail", 1), "t.day.type": ("fail", 1)}


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return dq.File(tmp_path / name)

    return saved


def publish(warehouse, file, contract=CONTRACT, **options):
    options = {"on_fail": "quarantine", "max_held": 100, "record": False} | options
    return dq.publish(file, dq.Table("t", warehouse.url, dq.Metadata("s")), contract, **options)


def release(warehouse):
    with resolve_backend(warehouse.url).writing() as session:
        table = QuarantineTable.beside(session, TableName("t", "s"))
        release_rows(session, table, IS_OPEN, "ann", verdict := Verdict(), against=CONTRACT)
    return verdict.passed, verdict.failed


def failures(report):
    return {name: verdict for name, verdict in verdicts(report).items() if verdict[0] != "pass"}


def set_aside(file, declared):
    with duckdb.connect() as connection:
        attach(connection, "t", file, declared, sets_aside=True)
        return connection.table("t").to_arrow_table().to_pylist()


@pytest.mark.slow
def test_a_line_that_is_not_a_row_is_shown_and_can_be_fixed(duck, saved, save_contract, capsys):
    save_contract(CONTRACT.text)
    publish(duck, saved("id,amount,day,note\n1,1,,a\n2,2,,b,extra\n3,3,,c\n"), "t", record=True)
    with pytest.raises(SystemExit):
        main(["quarantine", "list"])
    assert '{"dq_raw_line": "2,2,,b,extra"' in capsys.readouterr().out
    assert "2,2,,b,extra" in "".join(actions.export(EVERYTHING))
    assert "set dq_raw_line to NULL" in actions.release(EVERYTHING, by="ann").problems[0]
    assert actions.edit(EVERYTHING, {"id": "2", "amount": "2"}, by="ann").passing == 0
    assert actions.edit(EVERYTHING, {"dq_raw_line": None}, by="ann").passing == 1
    assert actions.release(EVERYTHING, by="ann").released == 1
    assert bag(duck) == Counter([(1, 1), (2, 2), (3, 3)])


@pytest.mark.slow
@pytest.mark.parametrize("if_exists", ["replace", "append", "merge"])
def test_a_messy_file_loads_and_its_fixed_rows_are_released(warehouse, saved, if_exists):
    how = {"if_exists": if_exists, "keys": ["id"] if if_exists == "merge" else None}
    if if_exists != "replace":
        warehouse.run(
            "CREATE SCHEMA IF NOT EXISTS s; CREATE TABLE s.t (id INT PRIMARY KEY, amount FLOAT8, day DATE, note TEXT)"
        )
    published = publish(warehouse, file := saved(MESSY), **how)
    report = published.report
    assert (published.rows, report.rows_held, report.row_count, failures(report)) == (2, 6, 8, FAILED)
    good = [(1, 1234.5, date(2024, 1, 31), "two\r\nlines"), (7, 7, date(2024, 2, 1), "fine")]
    assert bag(warehouse, columns="*") == Counter(good)
    held = [(6, "12..5", "2024-02-01", None), (7, "2.5", "30/02/2024", None)]
    held += [(line, None, None, text) for line, text in MALFORMED.items()]
    assert bag(warehouse, "t__quarantine", "dq_line, amount, day, dq_raw_line") == Counter(held)
    assert bag(warehouse, "t__quarantine", "dq_file") == {(file.path,): 6}

    warehouse.run("UPDATE s.t__quarantine SET amount = '12.5' WHERE dq_line = 6")
    warehouse.run("UPDATE s.t__quarantine SET id = 4, amount = '4', dq_raw_line = NULL WHERE dq_line = 8")
    warehouse.run("UPDATE s.t__quarantine SET id = 8, amount = '8' WHERE dq_line = 12")
    assert release(warehouse) == (2, 4)
    assert bag(warehouse, columns="*") == Counter([*good, (2, 12.5, date(2024, 2, 1), None), (4, 4, None, None)])


@pytest.mark.slow
def test_a_retry_holds_and_publishes_nothing_twice(warehouse, saved):
    for _ in range(2):
        publish(warehouse, saved(MESSY + b"4;2,5\r\n"), if_exists="append", write_id="one")
    assert bag(warehouse, columns="id") == {(1,): 1, (7,): 1}
    assert bag(warehouse, "t__quarantine", "dq_line") == Counter((line,) for line in (6, 7, 8, 9, 10, 12, 13))


@pytest.mark.slow
def test_nothing_is_published_past_max_held_or_without_quarantine(duck, saved):
    for options in ({"max_held": 5}, {"on_fail": "fail", "max_held": None}):
        with pytest.raises(dq.ContractViolation) as refusal:
            publish(duck, saved(MESSY), **options)
        assert failures(refusal.value.report) == FAILED
    with pytest.raises((FileError, dq.CheckError), match=r"Line 8 .* has 2 fields"):
        publish(duck, saved(MESSY), on_fail="warn", max_held=None)
    assert not duck.run("SELECT 1 FROM information_schema.tables WHERE table_name = 't'")


@pytest.mark.slow
def test_a_check_reports_the_same_rows(saved):
    report = report_of(CONTRACT, target=saved(MESSY))
    assert (report.row_count, failures(report)) == (8, FAILED)
    samples = {result.check_name: result.sample for result in report.problems}
    assert {row["dq_line"]: row["dq_raw_line"] for row in samples["t.malformedLine"]} == MALFORMED
    assert [(row["dq_line"], row["amount"]) for row in samples["t.amount.type"]] == [(6, "12..5")]
    narrowed = report_of(CONTRACT, target=saved(MESSY), where="id = 1", select="t.id.*")
    assert failures(narrowed) == {"t.malformedLine": ("fail", 4)}


@pytest.mark.slow
def test_a_check_under_quarantine_hands_on_only_the_files_own_columns(saved):
    report = report_of(CONTRACT, target=saved(MESSY), on_fail="quarantine", max_held=6)
    good = pq.read_table(report.notes[-1].removeprefix("The good rows are in ").removesuffix("."))
    assert (good.column_names, good["id"].to_pylist()) == (["id", "amount", "day", "note"], [1, 7])


@pytest.mark.slow
def test_a_tolerance_passes_a_check_but_never_publishes_what_was_not_read(duck, saved):
    rules = ["rule: malformedLine", "rule: type, property: amount", "rule: type, property: day"]
    for limit, failed in ((4, {}), (3, {"t.malformedLine": ("fail", 4)})):
        contract = contract_of(*(f"{rule}, params: {{failIfGreaterThan: {limit}}}" for rule in rules), columns=COLUMNS)
        assert failures(report_of(contract, target=saved(MESSY))) == failed
        assert publish(duck, saved(MESSY), contract).report.rows_held == 6


@pytest.mark.slow
def test_a_sensitive_value_does_not_leave_in_a_raw_line(saved, caplog):
    contract = contract_of(columns=["name: id", "name: mail, classification: pii"])
    report = report_of(contract, target=saved("id,mail\n1,a\n2,ann@example.com,x\n"))
    assert failures(report) == {"t.malformedLine": ("fail", 1)}
    assert "ann@" not in json.dumps(report.to_dict()) + caplog.text


@pytest.mark.slow
def test_a_users_query_sees_only_the_files_own_columns(duck, saved):
    copies = "SELECT (SELECT count(*) FROM t) - count(*) FROM (SELECT DISTINCT * FROM t) AS d"
    contract = contract_of(f"type: sql, query: '{copies}', mustBe: 0")
    with pytest.raises(dq.ContractViolation):
        publish(duck, saved("a,b\nx,y\nx,y\n"), contract)


@pytest.mark.slow
def test_the_targets_types_and_names_read_a_file_that_the_contract_says_little_about(warehouse, saved):
    warehouse.run("CREATE SCHEMA IF NOT EXISTS s; CREATE TABLE s.t (id SMALLINT, amount FLOAT8, day DATE)")
    file = saved("Title\nid;amount;day\n1;2,5;31.01.2024\n2;n/a;31.01.2024\n3;1;30.02.2024\n70000;1;31.01.2024\n")
    publish(warehouse, file, contract_of("rule: notNull, property: id"), if_exists="append")
    assert bag(warehouse, columns="*") == {(1, 2.5, date(2024, 1, 31)): 1}
    assert bag(warehouse, "t__quarantine", "dq_line") == {(4,): 1, (5,): 1, (6,): 1}


@pytest.mark.slow
def test_broken_json_lines_are_held_with_their_own_file(warehouse, saved):
    saved('{"id": 1, "amount": 1.5}\n\n{"id": 2, "amo\n{"id": 3, "amount": "12..5"}\n', "a.jsonl")
    saved(b'id": 4}\n[5]\n{"id": 6, "amount": 2}\n{"id": 7, "note": "\xe9"}\n', "b.jsonl")
    glob = dq.File(saved("", "unused").path.replace("unused", "*.jsonl"))
    assert publish(warehouse, glob).report.row_count == 7
    assert bag(warehouse, columns="*") == {(1, 1.5): 1, (6, 2): 1}
    assert set(bag(warehouse, "t__quarantine", "right(dq_file, 7), dq_line, coalesce(dq_raw_line, amount)")) == {
        ("a.jsonl", 3, '{"id": 2, "amo'),
        ("a.jsonl", 4, "12..5"),
        ("b.jsonl", 1, 'id": 4}'),
        ("b.jsonl", 2, "[5]"),
        ("b.jsonl", 4, '{"id": 7, "note": "\\xe9"}'),
    }


@pytest.mark.slow
def test_a_file_may_not_take_the_names_that_held_rows_need(duck, saved):
    with pytest.raises((FileError, UsageError, dq.CheckError), match="dq_line"):
        publish(duck, saved("id,amount,dq_line\n1,2,3\n"))


@pytest.mark.slow
@pytest.mark.parametrize("sample", [1, 1000])
@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["n/a", "1", "12..5", "2.5"], [None, 1, None, 2.5]),
        (["2,5", "1.5", "zz", "0.25", "3.75"], [None, 1.5, None, 0.25, 3.75]),
        (["x", "y"], [None, None]),
    ],
)
def test_the_format_that_reads_most_values_wins_wherever_they_are(saved, monkeypatch, sample, texts, values):
    monkeypatch.setenv("DQ_LOAD_TABLE_AUTODETECT_ROWS_COUNT", str(sample))
    rows = set_aside(saved("k|v\n" + "".join(f"1|{text}\n" for text in texts)), {"v": "number"})
    assert [row["v"] for row in rows] == values
    raw = [text for row in rows for name, text in row.items() if name.startswith("dq_raw_") and text]
    assert raw == [text for text, value in zip(texts, values, strict=True) if value is None]


def test_a_stray_does_not_hide_an_ambiguity(saved):
    with pytest.raises(FileError, match="day_first"):
        set_aside(saved("k,v\n1,01/02/2024\n2,soon\n"), {"v": "date"})


def test_a_date_is_read_in_the_contracts_format_and_no_other(saved):
    contract = contract_of(columns=["name: day, logicalType: date, logicalTypeOptions: {format: MM/dd/yy}"])
    rows = set_aside(saved("k,day\n1,01/02/24\n2,31/01/24\n"), contract.datasets[0].declared_types)
    assert [row["day"] for row in rows] == [date(2024, 1, 2), None]


@pytest.mark.slow
def test_a_quote_that_is_never_closed_costs_one_line_of_a_large_file(saved):
    file = saved('a,b\n1,x\n2,"y\n' + f"3,{'z' * 200}\n" * 100_000)
    with duckdb.connect() as connection:
        attach(connection, "t", file, {}, sets_aside=True)
        assert connection.sql("SELECT count(a), max(dq_raw_line) FROM t").fetchall() == [(100_001, '2,"y')]


CELL = st.text('ab ,"\n\r', min_size=1, max_size=4).map("x{}".format)
BROKEN = ["short", "1,2,3,4", '1,"a"b,c', '1,2,"open', "1,caf\udce9,c"]


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(st.tuples(CELL, CELL, CELL) | st.sampled_from([*BROKEN, ""]), max_size=8), st.sampled_from(["\n", "\r\n"])
)
def test_each_record_is_a_row_or_a_malformed_line(saved, records, end):
    text, expected = io.StringIO(newline=""), []
    text.write(f"a,b,c{end}")
    for record in [*records, "short"]:
        line = len(io.StringIO(text.getvalue(), newline="").readlines()) + 1
        if isinstance(record, tuple):
            csv.writer(text, lineterminator=end, quoting=csv.QUOTE_ALL).writerow(record)
            expected.append((line, *record, None))
        else:
            text.write(record + end)
            expected += [(line, None, None, None, record.replace("\udce9", "\\xe9"))] * bool(record)
    file = saved(text.getvalue().encode(errors="surrogateescape"))
    rows = set_aside(dq.File(file.path, header_rows=1), dict.fromkeys("abc", "string"))
    assert sorted(tuple(row[name] for name in ("dq_line", *"abc", "dq_raw_line")) for row in rows) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "held"), [("", 0), ("1\n2,3,4\n", 2)])
def test_a_file_with_no_good_row(duck, saved, rows, held):
    published = publish(duck, saved(f"id,amount\n{rows}"))
    assert (published.rows, published.report.rows_held) == (0, held)


@pytest.mark.slow
def test_a_shifted_row_and_a_nul_are_held_and_a_whole_number_leaves_room_for_a_fraction(warehouse, saved):
    file = saved("Payments\nid,amount,note\n1,500,\n2,1,250,\n3,12..5,x\n4,1,a\0b\n")
    report = publish(warehouse, file).report
    assert report.notes.count(f"In {file.path}, the header is line 2. What is above it is not loaded.") == 1
    held = {(4, "2,1,250,"), (5, None)} | (set() if "duckdb" in warehouse.url else {(6, "4,1,a\\x00b")})
    assert set(bag(warehouse, "t__quarantine", "dq_line, dq_raw_line")) == held
    warehouse.run("UPDATE s.t__quarantine SET amount = '12.5' WHERE dq_line = 5")
    assert release(warehouse)[0] == 1
    assert (3, 12.5) in bag(warehouse, columns="id, amount")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"on_fail": "quarantine", "max_held": 1}])
def test_a_check_notes_what_the_read_passed_over(saved, options):
    file = dq.File(saved("Payments\nid,amount\n1,2\n2,x\nTotal,2\n").path, skip_footer=1)
    assert report_of(CONTRACT, target=file, **options).notes[:2] == [
        f"Left out of {file.path}: 1 row at the end (skip_footer).",
        f"In {file.path}, the header is line 2. What is above it is not loaded.",
    ]


@pytest.mark.slow
def test_lines_keep_their_numbers_far_into_a_file(saved):
    odd = {99: '99,"two\nlines"', 150: "", 298: '298,"open', 420: "420,x,"}
    rows = set_aside(saved("n,v\n" + "".join(odd.get(n, f"{n},x") + "\n" for n in range(500))), {})
    numbers = [(int(row["dq_raw_line"][:3]) if row["n"] is None else row["n"], row["dq_line"]) for row in rows]
    assert sorted(numbers) == [(n, n + 2 + (n > 99)) for n in range(500) if n != 150]


@pytest.mark.slow
@pytest.mark.parametrize("named_by", ["contract", "target"])
def test_an_odd_json_record_costs_only_itself(warehouse, saved, named_by):
    odd = ['{"id": 5, "who": ""}', '{"id":6,"who":[]}', '{"ID": 7}', '{"id": 8, "id": 9}', '{"who": {"City": "x"}}']
    odd += [] if "duckdb" in warehouse.url else ['{"id": 10, "who": {"city": "a\\u0000"}}']
    good = ['{"id": 1, "who": {"city": "LA"}}', '{"id": 2, "who": {"city": "\\\\u0000"}}', '{"id": 3, "who": null}']
    if named_by == "target":
        warehouse.run("CREATE SCHEMA IF NOT EXISTS s; CREATE TABLE s.t (id INT, who_city TEXT)")
    contract = contract_of(columns=["name: id", *["name: who_city"] * (named_by == "contract")])
    publish(warehouse, saved("\n".join([*good, *odd]), "t.ndjson"), contract, if_exists="append")
    assert bag(warehouse, columns="*") == Counter([(1, "LA"), (2, "\\u0000"), (3, None)])
    assert bag(warehouse, "t__quarantine", "dq_line, dq_raw_line") == Counter(enumerate(odd, 4))


@pytest.mark.slow
def test_a_data_file_that_a_glob_passes_over_is_noted(saved, tmp_path):
    for name in ("a.csv", "_2024.csv", "_SUCCESS", "._a.csv"):
        saved("id,amount\n1,2\n", name)
    [note] = report_of(CONTRACT, target=dq.File(tmp_path)).notes
    assert note.endswith("starts with _ or a dot: _2024.csv.")
