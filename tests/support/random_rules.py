"""Random tables and rules, with the verdicts that a plain reading of the manual gives."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

from tests.support.checking import NOON

NOW = NOON.replace(tzinfo=None)
USUAL_ROWS = 25
"""The row count of every earlier run."""
USUAL_G = 2
"""The mean and each quantile of the column `g`, in every earlier run."""
COPIES = 460
TYPES = {"n": "BIGINT", "d": "DECIMAL(20, 2)", "x": "DOUBLE PRECISION", "s": "TEXT", "at": "TIMESTAMP", "g": "INTEGER"}
VALUES = {
    "n": [-3, 0, 1, 2, 7, 40, 2**62, 2**62 + 1],
    "d": [Decimal(text) for text in ("-0.01", "0.00", "1.10", "2.00", "7000000000000000.01", "7000000000000000.02")],
    "x": [-1.5, 0.0, 0.1, 2.0, 99.25, math.nan, math.inf],
    "s": ["", "a", "A", "ab-12", "o'b", "50%", "a\\b", "{x}", ":y", "é", "010", "12\n"],
    "at": [NOW + timedelta(minutes=minutes) for minutes in (-5000, -1440, -61, -60, -5, 30, 1440, 1441)],
    "g": [1, 2, 3],
}
SCOPES = {
    None: lambda row: True,
    "g = 1 OR g = 2": lambda row: row["g"] in (1, 2),
    "n > 0": lambda row: row["n"] is not None and row["n"] > 0,
    "g = 9": lambda row: False,
}
BOUNDS = {
    "mustBeGreaterThan": lambda value, bound: value > bound,
    "mustBeGreaterOrEqualTo": lambda value, bound: value >= bound,
    "mustBeLessThan": lambda value, bound: value < bound,
    "mustBeLessOrEqualTo": lambda value, bound: value <= bound,
}


def literal(value):
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


def random_table(chance, warehouse, name, *, constrained=False, large=False):
    """Creates the table and returns its rows. A large one has enough for the engine's statistics to matter."""
    size = 25 if large else chance.choice([0, 1, 2, 6, 25])
    pools = {
        column: [*chance.sample(values, chance.randint(1, len(values))), None] for column, values in VALUES.items()
    }
    rows = [{column: chance.choice(pool) for column, pool in pools.items()} for _ in range(size)]
    required, keys = [], []
    if constrained:
        kind, key = chance.choice(["PRIMARY KEY", "UNIQUE"]), chance.choice([["n"], ["s"], ["d"], ["n", "g"]])
        required, keys = [chance.choice(list(TYPES))], [f"{kind} ({', '.join(key)})"]
        rows = _within_constraints(rows, required + (key if kind == "PRIMARY KEY" else []), key)
    columns = [f'"{column}" {type}{" NOT NULL" * (column in required)}' for column, type in TYPES.items()]
    statements = [f"DROP TABLE IF EXISTS {name}", f"CREATE TABLE {name} ({', '.join(columns + keys)})"]
    if rows:
        values = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in rows)
        statements += [f"INSERT INTO {name} VALUES {values}"]
    if large:
        statements += [f"INSERT INTO {name} SELECT {name}.* FROM {name}, generate_series(2, {COPIES})"]
    if large or constrained:
        statements += [f"ANALYZE {name}"]
    warehouse.run("; ".join(statements))
    return [dict(row) for row in rows * COPIES] if large else rows


def _within_constraints(rows, required, key):
    kept, seen = [], set()
    for row in rows:
        values = tuple(row[column] for column in key)
        if all(row[column] is not None for column in required) and (None in values or values not in seen):
            kept.append(row)
            seen.add(values)
    return kept


@dataclass
class Counted:
    """For rules whose operators are on a count: the bad rows, and the count if it is not their number."""

    bad: Callable
    count: int | None = None


# Each reading returns the rule's name, its column, its params, and then a test that is true for a bad row, a `Counted`,
# or (for a rule on the whole table) "pass" or "fail".


def not_null(chance, rows, scope, other):
    column = chance.choice(list(TYPES))
    return "notNull", column, {}, lambda row: row[column] is None


def unique(chance, rows, scope, other):
    columns, across = chance.sample(["n", "d", "s", "g"], chance.randint(1, 2)), chance.choice(["scope", "table"])
    counts = Counter(tuple(row[c] for c in columns) for row in (rows if across == "table" else scope))

    def bad(row):
        key = tuple(row[c] for c in columns)
        return None not in key and counts[key] > 1

    return "unique", None, {"columns": columns, "across": across}, bad


def unique_keeping_one(chance, rows, scope, other):
    columns, across = chance.sample(["n", "d", "s", "g"], chance.randint(1, 2)), chance.choice(["scope", "table"])
    keep, order_by = chance.choice(["first", "last"]), chance.sample(list(TYPES), chance.randint(0, 2))
    in_scope = set(map(id, scope))
    taken = {tuple(row[c] for c in columns) for row in rows if across == "table" and id(row) not in in_scope}

    def place(row):
        """NULL is neither first nor last, and NaN is above every number."""
        values = [row[column] for column in (*order_by, *sorted(TYPES))]
        return [((v is None) == (keep == "first"), v != v, 0 if v is None or v != v else v) for v in values]

    duplicates = set()
    for row in sorted(scope, key=place, reverse=keep == "last"):
        key = tuple(row[c] for c in columns)
        if None not in key and key in taken:
            duplicates.add(id(row))
        taken.add(key)
    params = {"columns": columns, "across": across, "keep": keep, "orderBy": order_by or None}
    return "unique", None, params, lambda row: id(row) in duplicates


def value_range(chance, rows, scope, other):
    column = chance.choice(["n", "d", "x", "at"])
    finite = [v for v in VALUES[column] if column != "x" or math.isfinite(v)]
    finite += [Decimal("0.5"), Decimal("-2.995")] if column in "nd" else []
    bounds = {name: chance.choice(finite) for name in chance.sample(list(BOUNDS), chance.randint(1, 2))}

    def bad(row):
        return row[column] is not None and not all(BOUNDS[name](row[column], bound) for name, bound in bounds.items())

    return "valueRange", column, {name: str(bound) for name, bound in bounds.items()}, bad


def accepted_values(chance, rows, scope, other):
    column = chance.choice(["n", "d", "s"])
    allowed = chance.sample(VALUES[column], 3)
    if column == "n" and chance.random() < 0.7:
        least = chance.choice([-4, 0, 1, 2**62 - 2, 2**63 - 1])
        allowed = [*range(least, least + 3), *chance.choice([[], [least + 4], [Decimal("0.5")], ["x"], [least]])]
    params = {"allowedValues": [*map(str, allowed), None]}
    return "acceptedValues", column, params, lambda row: row[column] is not None and row[column] not in allowed


def pattern(chance, rows, scope, other):
    column = chance.choice(["s", "n", "d"])
    regex = chance.choice([r"^\d+$", r"\d{2}", r"^[a-z]", r"\bb", r"^.$", r"\\", r"[%']", r"^[a-z]{2}-[0-9]{2}$", "^$"])
    compiled = re.compile(regex.replace("$", r"\Z"), re.ASCII)
    params = {"pattern": regex}
    return "pattern", column, params, lambda row: row[column] is not None and not compiled.search(str(row[column]))


def referential_integrity(chance, rows, scope, other):
    columns = chance.sample(["n", "s", "g"], chance.randint(1, 2))
    known = {tuple(row[c] for c in columns) for row in other}

    def bad(row):
        key = tuple(row[c] for c in columns)
        return None not in key and key not in known

    return "referentialIntegrity", None, {"refDataset": "other", "columns": columns, "refColumns": columns}, bad


def expression(chance, rows, scope, other):
    nulls = chance.choice(["pass", "fail"])

    def bad(row):
        return nulls == "fail" if None in (row["n"], row["g"]) else row["n"] < row["g"]

    return "expression", None, {"expression": "n < g", "nulls": nulls}, bad


def anomaly(chance, rows, scope, other):
    sigma, baseline = chance.choice([0.73, 1.31]), [row["g"] for row in rows if row["g"] and row["s"] is not None]
    params = {"sigma": sigma, "baselineWhere": "s IS NOT NULL"}
    if len(baseline) < 2:
        return "anomaly", "g", params, "error"
    mean, reach = statistics.mean(baseline), sigma * statistics.stdev(baseline)
    return "anomaly", "g", params, lambda row: row["g"] is not None and abs(row["g"] - mean) > reach


def freshness(chance, rows, scope, other):
    bound, mode = chance.choice(["mustBeLessThan", "mustBeAtLeast"]), chance.choice(["max", "min", "row"])
    hours = chance.choice([1, 24])
    params = {bound: hours, "unit": "hour"} | ({"mode": "row_age"} if mode == "row" else {"aggregate": mode})

    def counts(moment):
        return moment is not None and moment <= NOW + timedelta(days=1)

    def passes(moment):
        return (NOW - moment < timedelta(hours=hours)) == (bound == "mustBeLessThan")

    if mode == "row":
        return "freshness", "at", params, lambda row: counts(row["at"]) and not passes(row["at"])
    moments = [row["at"] for row in scope if counts(row["at"])]
    return "freshness", "at", params, "pass" if moments and passes((max if mode == "max" else min)(moments)) else "fail"


def row_count(chance, rows, scope, other):
    bounds = {name: chance.choice([0, 1, 6]) for name in chance.sample(list(BOUNDS), chance.randint(0, 2))}
    passes = all(BOUNDS[name](len(scope), bound) for name, bound in bounds.items()) if bounds else len(scope) > 0
    return "rowCount", None, bounds, "pass" if passes else "fail"


def reconciliation(chance, rows, scope, other):
    metric, tolerance = chance.choice(["rowCount", "sum", "avg", "min", "max"]), chance.choice([0, 50])

    def figure(side):
        values = [Fraction(row["d"]) for row in side if row["d"] is not None]
        if metric in ("rowCount", "sum"):
            return len(side) if metric == "rowCount" else sum(values)
        return {"avg": statistics.mean, "min": min, "max": max}[metric](values) if values else None

    mine, theirs = figure(scope), figure(other)
    passes = mine == theirs or (None not in (mine, theirs) and abs(mine - theirs) * 100 <= tolerance * abs(theirs))
    params = {"against": "other", "metric": metric, "column": "d", "tolerancePercent": tolerance}
    return "reconciliation", None, params | {"againstWhere": "1 = 1"}, "pass" if passes else "fail"


def query(chance, rows, scope, other):
    if chance.random() < 0.5:
        params = {"query": "SELECT * FROM {object} WHERE {property} > 1", "hold": chance.random() < 0.5}
        return "query", "g", params, lambda row: row["g"] is not None and row["g"] > 1
    values, limit = [row["d"] for row in scope if row["d"] is not None], chance.choice(VALUES["d"])
    bound = chance.choice(list(BOUNDS))
    params = {"query": "SELECT max({property}) FROM {object}", "returns": "value", bound: str(limit)}
    return "query", "d", params, "error" if not values else "pass" if BOUNDS[bound](max(values), limit) else "fail"


def run_anomaly(chance, rows, scope, other):
    """After weeks of the very same row count, any change past minChangePercent is unusual."""
    percent = chance.choice([50, 78, 94])
    unusual = abs(len(rows) - USUAL_ROWS) * 100 > percent * USUAL_ROWS
    return "runAnomaly", None, {"metric": "rowCount", "minChangePercent": percent}, "fail" if unusual else "pass"


def drift(chance, rows, scope, other):
    """After weeks of the very same figures of `g`, any change past minChangePercent is unusual."""
    metric, percent = chance.choice(["mean", "quantiles"]), chance.choice([21, 61])
    params = {"metrics": [metric], "minChangePercent": percent}
    values = sorted(row["g"] for row in scope if row["g"] is not None)
    if not values:
        return "drift", "g", params, "fail" if scope else "skipped"
    quantiles = [values[math.ceil(Fraction(tenths, 10) * len(values)) - 1] for tenths in (1, 5, 9)]
    figures = quantiles if metric == "quantiles" else [statistics.mean(values)]
    unusual = any(abs(figure - USUAL_G) * 100 > percent * USUAL_G for figure in figures)
    return "drift", "g", params, "fail" if unusual else "pass"


def frequency(chance, rows, scope, other):
    minutes = chance.choice([5, 60, 61, 1440])
    start, end = NOW - timedelta(minutes=minutes), NOW + timedelta(days=1)
    recent = any(row["at"] is not None and start < row["at"] <= end for row in scope)
    return "frequency", "at", {"value": minutes, "unit": "minute"}, "pass" if recent else "fail"


def length(chance, rows, scope, other):
    column = chance.choice(["s", "s", "n", "d"])
    params = {name: chance.randint(0, 5) for name in chance.sample(["minLength", "maxLength"], chance.randint(1, 2))}
    shortest, longest = params.get("minLength", 0), params.get("maxLength", math.inf)

    def bad(row):
        return row[column] is not None and not shortest <= len(str(row[column])) <= longest

    return "length", column, params, bad


def multiple_of(chance, rows, scope, other):
    column, step = chance.choice(["n", "d", "x"]), chance.choice(["1", "2", "7", "0.02", "0.1", "0.25", "0.003"])
    finite = [value for value in VALUES[column] if math.isfinite(value)]
    multiples = {value for value in finite if Fraction(str(value)) % Fraction(step) == 0}
    return "multipleOf", column, {"multipleOf": step}, lambda row: row[column] not in (None, *multiples)


def of_type(chance, rows, scope, other):
    column = chance.choice(["d", "x"])
    integers = [value for value in VALUES[column] if math.isfinite(value) and value == int(value)]
    return "type", column, {"logicalType": "integer"}, lambda row: row[column] not in (None, *integers)


def null_values(chance, rows, scope, other):
    column = chance.choice(list(TYPES))
    return "nullValues", column, {}, Counted(lambda row: row[column] is None)


def missing_values(chance, rows, scope, other):
    column = chance.choice(["n", "d", "s", "at"])
    listed = chance.sample(VALUES[column], chance.randint(0, 3))
    params = {"missingValues": [*map(str, listed), "N/A"]}
    return "missingValues", column, params, Counted(lambda row: row[column] is None or row[column] in listed)


def invalid_values(chance, rows, scope, other):
    ways = {"validValues": chance.sample(VALUES["s"], 6), "pattern": "^[a-z]"}
    params = {name: ways[name] for name in chance.sample(list(ways), chance.randint(1, 2))}

    def bad(row):
        if row["s"] is None:
            return False
        unlisted = "validValues" in params and row["s"] not in params["validValues"]
        return unlisted or ("pattern" in params and not "a" <= row["s"][:1] <= "z")

    return "invalidValues", "s", params, Counted(bad)


def duplicate_values(chance, rows, scope, other):
    columns = chance.sample(list(TYPES), chance.randint(1, 2))
    keys = [key for row in scope if None not in (key := tuple(row[c] for c in columns))]
    counts = Counter(keys)
    counted = Counted(lambda row: counts[tuple(row[c] for c in columns)] > 1, len(keys) - len(counts))
    return "duplicateValues", None, {"properties": columns}, counted


READINGS = [
    not_null, unique, value_range, accepted_values, pattern, referential_integrity, expression, anomaly, freshness,
    row_count, reconciliation, query, run_anomaly, frequency, length, multiple_of, null_values, missing_values,
    invalid_values, duplicate_values, of_type, drift,
]  # fmt: skip


def random_check(chance, reading, rows, other, *, grouped=False):
    """The contract's entry, and the status, rows_failed and rows_scanned that it must get; None if it is skipped."""
    where, severity = chance.choice([None, *SCOPES]), chance.choice(["blocking", "warning"])
    where = None if reading is run_anomaly else where
    scope = [row for row in rows if SCOPES[where](row)]
    rule, column, params, judge = reading(chance, rows, scope, other)
    breach = "fail" if severity == "blocking" else "warn"
    if judge == "error":
        expected = "error", None, None
    elif judge == "skipped":
        expected = None
    elif isinstance(judge, str):
        scanned = None if reading is query else len(scope)
        expected = ("pass", 0, scanned) if judge == "pass" else (breach, 1, scanned)
    elif isinstance(judge, Counted):
        failed = sum(map(judge.bad, scope))
        operators, passes = _random_operators(chance, failed if judge.count is None else judge.count, len(scope))
        params, expected = params | operators, ("pass" if passes else breach, failed, len(scope))
    else:
        failed, groups = sum(map(judge, scope)), [scope]
        status = breach if failed else "pass"
        if grouped and reading not in (anomaly, query):
            params = params | {"groupBy": "g"}
            groups = [[row for row in scope if row["g"] == group] for group in (*VALUES["g"], None)]
        if chance.random() < 0.3:
            params = params | {"warnIfGreaterThan": 1, "failIfPercentGreaterThan": 50}
            counts = [(sum(map(judge, group)), len(group)) for group in groups]
            warns, fails = any(bad > 1 for bad, _ in counts), any(2 * bad > size for bad, size in counts)
            status = "fail" if fails else "warn" if warns else "pass"
        expected = status, failed, len(scope)
    return {"rule": rule, "property": column, "severity": severity, "params": params | {"where": where}}, expected


def _random_operators(chance, count, scanned):
    """Operators for a count, and whether the count passes them. With none it must be 0."""
    if chance.random() < 0.3:
        return {}, count == 0
    name, unit = chance.choice(list(BOUNDS)), chance.choice(["rows", "percent"])
    bound = chance.choice([0, 1, 2] if unit == "rows" else [0, 50, 100])
    figure = count if unit == "rows" else Fraction(100 * count, scanned or 1)
    return {name: bound, "unit": unit}, BOUNDS[name](figure, bound)
