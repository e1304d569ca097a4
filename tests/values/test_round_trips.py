"""Random nested values and each type's extremes go through random hops, and arrive as they left."""

import csv
import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest

import dq
from tests.support import hops
from tests.support.hops import is_same

pytestmark = pytest.mark.slow

ROWS = 4
EXTREMES = {
    "text": ["", " ", "a", 'q"\\', "NULL", "null", "{a,b}", "[1]", "\\N", "\\u0000", "a\r\nb\t", "é😀\u2028", "NaN,]"],
    "integer": [0, -1, 2**53 + 1, 2**63 - 1, -(2**63)],
    "wide integer": [2**64 - 1, 10**38 - 1, -(10**38) + 1],
    "float": [0.1 + 0.2, -1.5, 5e-324, 1.7976931348623157e308, 1e22],
    "decimal": [Decimal("0.10"), Decimal("-12345678901234567890.123456789012345678"), Decimal("1E-18")],
    "boolean": [True, False],
    "date": [date.min, date.max, date(2024, 2, 29)],
    "timestamp": [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 1)],
    "instant": [datetime(2024, 3, 31, 2, 30, 0, 500, timezone(timedelta(hours=5, minutes=45)))],
    "time": [time.min, time.max],
}
# JSON and CSV have no form for these, so they are tried in columns and lists, between the hops that have one.
BEYOND_JSON = {
    "infinity": [float("inf"), float("-inf"), 1.5],
    "bytes": [b"", b"\x00ab", b'\xff\\"'],
    "duration": [timedelta(0), timedelta(days=20_000, milliseconds=1)],
}
KEYS = ["a", "b", "it's", 'q"', "a.b", "é", "0", "key"]
IN_JSON = ["text", "integer", "wide integer", "float", "decimal", "boolean"]


def maker(rng, depth):
    """A function that gives values of one random type."""
    shape = rng.choice(["scalar", "list", "struct", "any"] if depth else ["scalar"])
    if shape == "list":
        item = maker(rng, depth - 1)
        return or_null(rng, lambda: [item() for _ in range(rng.randrange(4))])
    if shape == "struct":
        fields = {key: maker(rng, depth - 1) for key in rng.sample(KEYS, rng.randint(1, 3))}
        return or_null(rng, lambda: {key: make() for key, make in fields.items()})
    if shape == "any":
        return or_null(rng, lambda: {"any": [True, "a", any_json(rng, depth)]} | dict.fromkeys(rng.sample(KEYS, 1)))
    values = rng.choice(list(EXTREMES.values()))
    return or_null(rng, lambda: rng.choice(values))


def or_null(rng, make):
    return lambda: None if rng.random() < 0.2 else make()


def any_json(rng, depth):
    shape = rng.choice(["scalar", "list", "object"] if depth else ["scalar"])
    if shape == "list":
        return [any_json(rng, depth - 1) for _ in range(rng.randrange(3))]
    if shape == "object":
        return {key: any_json(rng, depth - 1) for key in rng.sample([*KEYS, "A", ""], rng.randrange(3))}
    return rng.choice([None, *EXTREMES[rng.choice(IN_JSON)]])


def random_columns(rng, *, for_json):
    makers = [maker(rng, 3) for _ in range(12)]
    makers += [or_null(rng, lambda values=values: rng.choice(values)) for values in EXTREMES.values()]
    for values in () if for_json else BEYOND_JSON.values():
        makers += [lambda values=values: rng.choice(values), lambda values=values: [None, *values]]
    return {"id": list(range(ROWS))} | {f"c{n}": [make() for _ in range(ROWS)] for n, make in enumerate(makers)}


def assert_arrived(sent, got, route):
    assert list(got) == list(sent), route
    for name, values in sent.items():
        assert is_same(values, got[name]), f"{name} after {route}: {values} became {got[name]}"


@pytest.mark.parametrize("seed", range(4))
def test_values_survive_any_order_of_hops(warehouse, tmp_path, seed):
    rng, for_json = random.Random(seed), seed % 2 == 0
    sent = random_columns(rng, for_json=for_json)

    def through_file(name):
        def hop(data):
            file = hops.exported(data, tmp_path / name)
            # Naming the columns keeps objects whole.
            return hops.rows_of(file, declared=sent)

        return hop

    moves = {
        "table": lambda data: hops.published(data, warehouse),
        "pandas": hops.as_frame,
        "xcom": lambda data: hops.through_xcom(hops.as_frame(data) if isinstance(data, dq.Table) else data),
        "parquet": through_file("rows.parquet"),
    }
    if for_json:
        moves |= {"json": through_file("rows.json"), "ndjson": through_file("rows.ndjson.gz")}
    data, route = hops.frame_of(**sent), []
    for move in [*rng.sample(list(moves), len(moves)), "table", "pandas"]:
        # Arrow's own intervals reach XCom only in a frame that a task was given.
        data = moves[move](hops.as_frame(data) if move == "xcom" and route else data)
        route.append(move)
        assert_arrived(sent, hops.cells(data), route)


@pytest.mark.parametrize("seed", range(2))
def test_other_programs_read_the_same_values_from_an_export(warehouse, tmp_path, seed):
    sent = random_columns(random.Random(seed), for_json=True)
    table = hops.published(hops.frame_of(**sent), warehouse)
    for name in ("a.json", "a.ndjson", "a.csv"):
        hops.exported(table, tmp_path / name)

    records = hops.strict_json((tmp_path / "a.json").read_bytes())
    assert records == list(map(hops.strict_json, (tmp_path / "a.ndjson").read_bytes().splitlines()))
    assert_arrived(sent, {name: [record[name] for record in records] for name in records[0]}, "json")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as stream:
        lines = list(csv.DictReader(stream))
    for name, values in sent.items():
        for value, line, record in zip(values, lines, records, strict=True):
            if isinstance(record[name], str | None):
                assert line[name] == (record[name] or "")
            else:
                assert is_same(value, (Decimal if isinstance(value, Decimal) else hops.strict_json)(line[name]))
