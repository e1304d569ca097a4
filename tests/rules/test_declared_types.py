"""Declared types and formats, against a plain-Python reading of each."""

import ipaddress
import math
import random
import uuid
from datetime import date, datetime, time, timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import dq
from tests.support.checking import contract_of, report_of, verdicts
from tests.support.pipeline import bag, hold
from tests.support.random_rules import literal

DATE_FORMATS = {
    "dd/MM/yyyy": "%d/%m/%Y",
    "yyyyMMdd": "%Y%m%d",
    "MMM dd, yyyy": "%b %d, %Y",
    "MM-dd-yyyy hh:mm a": "%m-%d-%Y %I:%M %p",
    "dd.MM.yyyy'T'HH:mm:ss": "%d.%m.%YT%H:%M:%S",
}


def read(parse, text):
    try:
        return parse(text)
    except ValueError:
        return None


def exactly(parse, write=str):
    """Python's parsers also take forms that nobody writes, so the value has to be written the same way again."""
    return lambda text: value if (value := read(parse, text)) is not None and write(value) == text else None


def in_format(pattern):
    return exactly(
        lambda text: datetime.strptime(text, pattern),
        lambda value: value.strftime(pattern.replace("%Y", f"{value.year:04}")),
    )


def moment(chance):
    day = date(chance.choice([1900, 2000, 2023, 2024]), chance.choice([2, 3, 3, 5, 12]), 1)
    return datetime.combine(day, time()) - timedelta(days=chance.randint(0, 2), minutes=30 * chance.randint(0, 47))


def spoiled(chance, text):
    """Half of the values get one other character, which mostly makes them bad."""
    place = chance.randrange(1, len(text))
    return text if chance.random() < 0.5 else text[:place] + chance.choice("0123399x") + text[place + 1 :]


def text_cases(chance):
    """The declaration, a maker of good text, and what plain Python reads in a text, or None."""
    yield "integer", None, lambda: str(chance.randint(-999, -10)), lambda text: read(int, text)
    yield (
        "integer",
        "u8",
        lambda: str(chance.randint(240, 270)),
        lambda t: n if (n := read(int, t)) in range(256) else None,
    )
    yield "number", None, lambda: f"{chance.uniform(-9, 9):.3f}", lambda text: read(float, text)
    yield "boolean", None, lambda: chance.choice(["true", "FALSE"]), {"true": True, "FALSE": False}.get
    yield "date", None, lambda: str(moment(chance).date()), exactly(date.fromisoformat)
    yield "timestamp", None, lambda: str(moment(chance)), exactly(datetime.fromisoformat)
    yield "time", None, lambda: str(moment(chance).time()), exactly(time.fromisoformat)
    yield "string", "uuid", lambda: str(uuid.UUID(int=chance.getrandbits(128))), exactly(lambda t: str(uuid.UUID(t)))
    yield "string", "ipv4", lambda: f"10.0.{chance.randint(0, 255)}.1", exactly(lambda t: str(ipaddress.ip_address(t)))
    yield "string", "email", lambda: "a@b.io", lambda text: text if text[1] + text[3] == "@." else None
    for format, pattern in DATE_FORMATS.items():
        yield "timestamp", format, lambda pattern=pattern: moment(chance).strftime(pattern), in_format(pattern)


def declared(name, type, format=None):
    return f"name: {name}, logicalType: {type}" + (f', logicalTypeOptions: {{format: "{format}"}}' if format else "")


@pytest.mark.slow
def test_text_is_judged_and_published_as_plain_python_reads_it(warehouse):
    chance = random.Random(0)
    cases = list(text_cases(chance))
    # Each row has one value, so that it is held only for that one.
    cells = [(n, spoiled(chance, make())) for n, (_, _, make, _) in enumerate(cases) for _ in range(60)]
    values = [cases[n][3](text) for n, text in cells]
    columns = ", ".join(f"CASE WHEN n = {n} THEN CAST(v AS TEXT) END AS c{n}" for n in range(len(cases)))
    rows = ", ".join(f"({id}, {n}, {literal(text)})" for id, (n, text) in enumerate(cells))
    warehouse.run(f"CREATE TABLE raw AS SELECT id, {columns} FROM (VALUES {rows}) r(id, n, v)")
    contract = contract_of(columns=[declared(f"c{n}", *case[:2]) for n, case in enumerate(cases)])
    bad = [
        sum(n == m and value is None for (m, _), value in zip(cells, values, strict=True)) for n in range(len(cases))
    ]
    expected = {f"t.c{n}.type": ("fail", count) for n, count in enumerate(bad)}

    assert verdicts(report_of(contract, warehouse, "raw")) == expected | {"t.schema": ("fail", len(cases) - 3)}
    assert verdicts(hold(warehouse, "SELECT * FROM raw", contract=contract).report) == expected | {
        "t.schema": ("pass", 0)
    }
    published = {id: row[cells[id][0]] for id, *row in bag(warehouse, columns="*")}
    assert published == {id: value for id, value in enumerate(values) if value is not None}
    held = {id: row[cells[id][0]] for id, *row in warehouse.run("SELECT * FROM s.t__quarantine")}
    assert held == {id: cells[id][1] for id, value in enumerate(values) if value is None}


def test_every_pair_of_types(warehouse):
    types = ["string", "integer", "number", "boolean", "date", "timestamp", "time", "array", "object"]
    # A column's type, the declared types that it proves, and its values with the others that each is of.
    columns = [
        ("BIGINT", "integer number", {1: ""}),
        ("DECIMAL(9, 0)", "integer number", {1: ""}),
        ("DECIMAL(9, 2)", "number", {2: "integer", 7.5: ""}),
        ("FLOAT8", "number", {-2: "integer", 1e300: "integer", 0.5: "", math.nan: "", "Infinity": ""}),
        ("BOOLEAN", "boolean", {True: ""}),
        ("DATE", "date timestamp", {"2024-01-31": ""}),
        ("TIMESTAMP", "date timestamp", {"2024-01-31 10:00": ""}),
        ("TIME", "time", {"10:00": ""}),
        ("INTERVAL", "", {"3 hours": "time", "3 days": ""}),
        ("UUID", "string", {uuid.UUID(int=2**127): ""}),
        ("TEXT", "string", {"1": "integer number boolean", "[1]": "array", "{}": "object", "": ""}),
        ("JSON", "", {"1": "integer number", "1.5": "number", '"a"': "string", "true": "boolean", " [1]": "array"}),
        ("JSON", "", {"{}": "object", '"2024-01-31"': "string date timestamp", "null": " ".join(types)}),
    ]
    selected, declarations, expected = [], [], {}
    for number, (type, proven, values) in enumerate(columns):
        whens = " ".join(f"WHEN {n} THEN {literal(value)}" for n, value in enumerate(values))
        for wanted in types:
            selected.append(f"CAST(CASE n {whens} END AS {type}) AS {wanted}_{number}")
            declarations.append(declared(f"{wanted}_{number}", wanted))
            if wanted not in proven.split():
                bad = sum(wanted not in fitting.split() for fitting in values.values())
                expected[f"t.{wanted}_{number}.type"] = "fail" if bad else "pass", bad
    warehouse.run(f"CREATE TABLE t AS SELECT {', '.join(selected)} FROM generate_series(0, 5) s(n)")

    found = verdicts(report_of(contract_of(columns=declarations), warehouse))

    assert found.pop("t.schema")[0] == "fail"
    assert found == expected


def test_a_fraction_is_no_integer_in_a_file_or_a_frame(tmp_path):
    contract = contract_of(columns=[declared("qty", "integer")])
    (tmp_path / "a.csv").write_text("qty\n1\n7.5\n")
    for data in (dq.File(str(tmp_path / "a.csv")), pd.DataFrame({"qty": [1, 7.5, None]})):
        assert verdicts(report_of(contract, target=data)) == {"t.schema": ("pass", 0), "t.qty.type": ("fail", 1)}
    good, bad = dq.split(data, contract)
    assert (len(good), list(bad["qty"])) == (2, [7.5])
    assert list(verdicts(report_of(contract, target=data, select="*.type"))) == ["t.qty.type"]
    assert [item.name for item in report_of(contract, target=data, exclude="*.type").skipped] == ["t.qty.type"]
    assert not report_of(contract, target=pd.DataFrame({"qty": [1]}), exclude="*.type").skipped


def test_a_contracts_date_format_reads_a_file(tmp_path):
    def checked(*days):
        (tmp_path / "a.csv").write_text("\n".join(["day", *days]))
        in_range = "rule: valueRange, property: day, params: {mustBeGreaterThan: 2026-01-31}"
        rules = [in_range] if len(days) == 1 else []
        contract = contract_of(*rules, columns=[declared("day", "date", "d/M/yyyy")])
        return report_of(contract, target=dq.File(str(tmp_path / "a.csv")))

    assert (checked("01/2/2026").status, checked("01/2/2026").skipped) == ("pass", [])
    assert verdicts(checked("01/31/2026", "02/03/2026", "2026-03-02"))["t.day.type"] == ("fail", 2)


def test_a_format_that_is_not_understood_is_listed():
    contract = contract_of(columns=[declared("a", "date", "yyyy-ww"), declared("b", "string", "iban")])
    assert [item.name for item in contract.skipped] == ["t.a.format", "t.b.format"]


def test_nan_is_missing_from_a_required_column_of_a_file_as_of_a_frame(tmp_path):
    table = pa.table({"id": [1, 2], "x": [1.5, math.nan]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text("id,x\n1,1.5\n2,NaN\n")
    contract = contract_of(columns=["name: id, required: true", "name: x, required: true"])
    for data in (table, dq.File(str(tmp_path / "a.parquet")), dq.File(str(tmp_path / "a.csv"))):
        assert verdicts(report_of(contract, target=data))["t.x.notNull"] == ("fail", 1)
