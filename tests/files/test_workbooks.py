from datetime import date, datetime, time

import pytest
from openpyxl import Workbook

import dq
from dq.core.errors import FileError
from tests.support.checking import contract_of, report_of

TABLE = [["id", "amount", "day"], ["007", 1.234, date(2024, 2, 1)], ["010", -2, date(2024, 2, 3)]]
ROWS = [tuple(row) for row in TABLE[1:]]


@pytest.fixture
def save(tmp_path):
    def save(formats=(), **sheets):
        workbook = Workbook()
        workbook.remove(workbook.active)
        for title, rows in sheets.items():
            sheet = workbook.create_sheet(title)
            for row in rows:
                sheet.append(row)
            for cell, number_format in dict(formats).items():
                sheet[cell].number_format = number_format
        workbook.save(tmp_path / "t.xlsx")
        return dq.File(tmp_path / "t.xlsx")

    return save


def test_cells_keep_their_meaning(read, save):
    values = [501, 0.1 + 0.7, True, datetime(2024, 1, 31), time(15, 4), 'a,\n"b"', 45322]
    save({"A2": "00000", "G2": "dd/mm/yyyy"}, data=[list("abcdefg"), values])
    assert read(None, "t.xlsx", decimal=",").rows == [("00501", *values[1:-1], date(2024, 1, 31))]


def test_titles_margins_and_empty_rows_make_no_difference(read, save):
    save(data=[[None, "Payments"], [], *([None, *row] for row in TABLE[:2]), [], [None, *TABLE[2]]], empty=[])
    got = read(None, "t.xlsx")
    assert (list(got.types), got.rows) == (TABLE[0], ROWS)


def test_a_row_of_totals_is_refused_or_left_out(read, save):
    save(data=[*TABLE, ["Total", -0.766]])
    with pytest.raises(FileError, match="skip_footer=1"):
        read(None, "t.xlsx")
    assert read(None, "t.xlsx", skip_footer=1).rows == ROWS


@pytest.mark.slow
def test_a_sheet_is_chosen_by_name_position_or_declared_columns(read, save):
    save(Notes=[["Read me"], ["first"]], Data=TABLE)
    for options in ({"sheet": "data"}, {"sheet": 1}, {"sheet": "1"}, {"declared": {"id": "", "day": ""}}):
        assert read(None, "t.xlsx", **options).rows == ROWS
    with pytest.raises(FileError, match=r"several sheets: 'Notes', 'Data'.*sheet="):
        read(None, "t.xlsx")
    with pytest.raises(FileError, match="no sheet 'Dta'"):
        read(None, "t.xlsx", sheet="Dta")


def test_a_formula_without_its_result_is_not_a_null(read, save):
    save(data=[["a", "b"], [1, "=A2*2"]])
    with pytest.raises(FileError, match=r"B2 .* never calculated"):
        read(None, "t.xlsx")


@pytest.mark.slow
def test_an_error_value_breaks_type_at_its_row_and_real_dates_meet_any_format(save):
    day = "name: day, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}"
    contract = contract_of(columns=["name: amount, logicalType: number", day])
    [problem] = report_of(contract, target=save(data=[["Payments"], *TABLE, ["011", "#N/A", "04/02/2024"]])).problems
    assert [(row["dq_line"], row["amount"], row["day"]) for row in problem.sample] == [(5, "#N/A", "2024-02-04")]


def test_notes_after_the_table_are_passed_over_and_text_may_have_decimal_commas(read, save, caplog):
    save(Data=[["k", "v"], ["a", "2,5"], ["b", 18]], Notes=[["Read me"]])
    assert read(None, "t.xlsx")["v"] == [2.5, 18]
    assert "Only the sheet 'Data'" in caplog.text


@pytest.mark.slow
def test_no_sheet_is_passed_over_without_a_word(read, save):
    save(Data=TABLE, More=TABLE[1:])
    with pytest.raises(FileError, match=r"several sheets: 'Data', 'More'"):
        read(None, "t.xlsx", {"id": "", "day": ""})
    file = save(Data=TABLE, Codes=[["code", "rate", "since"], *TABLE[1:]])
    [note] = report_of(contract_of(columns=["name: id", "name: day"]), target=file).notes
    assert note == f"Only the sheet 'Data' of {file.path} is read, and not 'Codes'."
