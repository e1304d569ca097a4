"""Random nested rows, as SQL for each way to store them, and what plain Python makes of rules on their paths."""

import json
import random
import re
import statistics
from collections import Counter
from decimal import Decimal

from sqlglot import exp

from dq.contracts.contract import read_contract

LINE = {"qty": "BIGINT", "sku": "TEXT", "tags": ["TEXT"]}
SHAPE = {
    "buyer": {"mail": "TEXT", "age": "BIGINT", "vip": "BOOLEAN", "home": {"zip": "TEXT", "lat": "DOUBLE PRECISION"}},
    "lines": [LINE],
    "sizes": ["BIGINT"],
    "box": {"shelves": [{"rows": ["DOUBLE PRECISION"]}]},
}
LONG = 2**53 + 1
VALUES = {
    "BIGINT": [-1, 0, 1, 2, 3, 10, LONG - 1, LONG],
    "DOUBLE PRECISION": [-0.5, 0.1, 1.0, 2.5, 3.0],
    "TEXT": ["a", "A", "b'c", "", "null", "010", "10", 'é"x', "a, b"],
    "BOOLEAN": [True, False],
}
KNOWN = {"BIGINT": [0, 1, LONG], "DOUBLE PRECISION": [0.1, 1.0], "TEXT": ["a", "10", "null"]}
"""The rows of the table `known`, which has a column for each type."""
_IS_OF_TYPE = {
    "string": lambda value: type(value) is str,
    "integer": lambda value: type(value) in (int, float) and value % 1 == 0,
    "number": lambda value: type(value) in (int, float),
    "boolean": lambda value: type(value) is bool,
    "object": lambda value: type(value) is dict,
    "array": lambda value: type(value) is list,
}
_KNOWN_COLUMNS = {"BIGINT": "i", "DOUBLE PRECISION": "f", "TEXT": "s"}
_LISTS = {"trino": "ARRAY({})", "postgres": "{}[]", "duckdb": "{}[]"}
_STRUCTS = {"trino": "ROW({})", "duckdb": "STRUCT({})"}
_PARSED = {"trino": "json_parse({})"} | dict.fromkeys(("databricks", "bigquery", "snowflake"), "parse_json({})")


def random_rows(chance, count):
    return [{name: _value(chance, shape) for name, shape in SHAPE.items()} for _ in range(count)]


def _value(chance, shape):
    if chance.random() < 0.15:
        return None
    if isinstance(shape, dict):
        members = {name: _value(chance, inner) for name, inner in chance.sample(list(shape.items()), len(shape))}
        # In JSON, a NULL is sometimes null and sometimes a missing key.
        return {name: value for name, value in members.items() if value is not None or chance.random() < 0.5}
    if isinstance(shape, list):
        elements = [_value(chance, shape[0]) for _ in range(chance.randrange(4))]
        return elements + [_reordered(each) for each in elements[:1] if chance.random() < 0.2]
    return chance.choice(VALUES[shape])


def _reordered(value):
    return dict(reversed(_without_nulls(value).items())) if isinstance(value, dict) else value


def _without_nulls(value):
    if isinstance(value, dict):
        return {name: _without_nulls(inner) for name, inner in value.items() if inner is not None}
    return [_without_nulls(inner) for inner in value] if isinstance(value, list) else value


def statements(rows, engine, storage):
    """What creates the tables `t` and `known`. `storage` is `struct`, or the type that holds JSON."""
    composites = {}

    def type_of(shape):
        if isinstance(shape, str):
            return exp.DataType.build(shape).sql(engine)
        if isinstance(shape, list):
            return _LISTS.get(engine, "ARRAY<{}>").format(type_of(shape[0]))
        members = ", ".join(f"{exp.to_identifier(n, True).sql(engine)} {type_of(s)}" for n, s in shape.items())
        if engine == "postgres":
            return composites.setdefault(members, "_".join(shape) + "_type")
        return _STRUCTS.get(engine, "STRUCT<{}>").format(members)

    def literal(value, shape):
        if isinstance(value, dict):
            members = ", ".join(literal(value.get(name), inner) for name, inner in shape.items())
            text = f"STRUCT({members})" if engine in ("databricks", "bigquery") else f"ROW({members})"
        elif isinstance(value, list):
            elements = ", ".join(literal(each, shape[0]) for each in value)
            text = f"ARRAY({elements})" if engine == "databricks" else f"ARRAY[{elements}]"
        else:
            text = exp.convert(value).sql(engine)
        return f"CAST({text} AS {type_of(shape)})"

    def cell(value, shape, id):
        if storage == "struct":
            return literal(value, shape)
        text = exp.convert(None if value is None and id % 2 else json.dumps(value)).sql(engine)
        return text if storage == "text" else _PARSED.get(engine, f"CAST({{}} AS {storage})").format(text)

    def table(name, columns, cells):
        selects = (
            ", ".join(f"{c} AS {exp.to_identifier(n, True).sql(engine)}" for c, n in zip(row, columns, strict=True))
            for row in cells
        )
        return f"CREATE TABLE {name} AS SELECT " + " UNION ALL SELECT ".join(selects)

    cells = [[id, *(cell(row[name], shape, id) for name, shape in SHAPE.items())] for id, row in enumerate(rows)]
    known = [[exp.convert(values[n % len(values)]).sql(engine) for values in KNOWN.values()] for n in range(3)]
    types = [f"CREATE TYPE {name} AS ({members})" for members, name in composites.items()]
    return [*types, table("t", ["id", *SHAPE], cells), table("known", "ifs", known)]


def paths(shape=SHAPE, above=""):
    """Each path below the columns, and each list, with its shape."""
    inside = shape.items() if isinstance(shape, dict) else [(None, shape[0])] if isinstance(shape, list) else ()
    for name, inner in inside:
        path = f"{above}[*]" if name is None else f"{above}.{name}" if above else name
        yield path, inner
        yield from paths(inner, path)


def values_at(row, path):
    found = [row]
    for step in re.findall(r"\[\*\]|\w+", path):
        found = (
            [each for value in found for each in value or ()]
            if step == "[*]"
            else [(value or {}).get(step) for value in found]
        )
    return found


def cases(chance, rows):
    """Rules on every path, as entries of `quality`, each with the ids of its bad rows."""
    for path, shape in paths():
        found = [values_at(row, path) for row in rows]
        for rule, params, is_bad in _rules(chance, path, shape, [value for values in found for value in values]):
            bad = {id for id, values in enumerate(found) if any(map(is_bad, values))}
            yield {"rule": rule, "property": path, "params": params}, bad


def _rules(chance, path, shape, everywhere):
    def given(test):
        return lambda value: value is not None and test(value)

    if path not in SHAPE:
        yield "notNull", {}, lambda value: value is None
        wanted = chance.choice(sorted(_IS_OF_TYPE))
        yield "type", {"logicalType": wanted}, given(lambda value: not _IS_OF_TYPE[wanted](value))
    if isinstance(shape, list):
        low, high = chance.randrange(3), chance.randrange(2, 4)
        yield "itemCount", {"minItems": low, "maxItems": high}, given(lambda value: not low <= len(value) <= high)
        yield "uniqueItems", {}, given(_has_duplicates)
    if not isinstance(shape, str):
        return
    allowed = chance.sample(VALUES[shape], len(VALUES[shape]) // 2)
    yield "acceptedValues", {"allowedValues": allowed}, given(lambda value: value not in allowed)
    yield "missingValues", {"missingValues": allowed[:1]}, lambda value: value in (None, allowed[0])
    if shape in KNOWN:
        copies = Counter(everywhere)
        yield "unique", {}, given(lambda value: copies[value] > 1)
        other = {"refDataset": "known", "refColumn": _KNOWN_COLUMNS[shape]}
        yield "referentialIntegrity", other, given(lambda value: value not in KNOWN[shape])
    if shape == "TEXT":
        yield "pattern", {"pattern": "^[a-z]+$"}, given(lambda value: not re.fullmatch("[a-z]+", value))
        yield "length", {"minLength": 1, "maxLength": 3}, given(lambda value: not 1 <= len(value) <= 3)
        yield "expression", {"expression": f"\"{path}\" = 'null'"}, lambda value: value == "null"
    elif shape != "BOOLEAN":
        bound = LONG - 1 if path == "buyer.age" else chance.choice(VALUES[shape])
        yield "valueRange", {"mustBeLessOrEqualTo": bound}, given(lambda value: value > bound)
        yield "multipleOf", {"multipleOf": 2}, given(lambda value: Decimal(str(value)) % 2 != 0)
        yield "type", {"logicalType": "integer", "format": "u8"}, given(lambda value: value not in range(256))
        numbers = [value for value in everywhere if value is not None]
        mean, deviation = statistics.mean(numbers), statistics.stdev(numbers)
        yield "anomaly", {"sigma": 0.93}, given(lambda value: abs(value - mean) > 0.93 * deviation)


def _has_duplicates(elements):
    keys = [json.dumps(_without_nulls(each), sort_keys=True) for each in elements if each is not None]
    return len(set(keys)) < len(keys)


def drawn(seed, count=24):
    """Rows, the cases on them, and the contract of those cases."""
    chance = random.Random(seed)
    rows = random_rows(chance, count)
    found = list(cases(chance, rows))
    assert sum(0 < len(bad) < len(rows) for _, bad in found) > 0.6 * len(found)
    return rows, found, contract_with([entry for entry, _ in found])


def contract_with(entries):
    named = [entry | {"params": entry["params"] | {"name": f"c{number}"}} for number, entry in enumerate(entries)]
    return read_contract(json.dumps({"id": "t", "quality": named}, ensure_ascii=False))


def disagreements(report, found, *, with_samples=True):
    """The cases whose result is not what plain Python says, in its count or in its sample."""
    return [
        (entry, sorted(bad), result.rows_failed, result.observed_value)
        for (entry, bad), result in zip(found, report.results, strict=True)
        if result.status == "error"
        or result.rows_failed != len(bad)
        or (with_samples and len(result.sample) != min(len(bad), 10))
        or not {row["id"] for row in result.sample} <= bad
    ]
