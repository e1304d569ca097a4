"""Random tables and rules, with the verdicts that a plain reading of the manual gives."""

import math
import re
import statistics
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

from tests.support.checking import NOON

NOW = NOON.replace(tzinfo=None)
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


def random_table(chance, warehouse, name):
    size = chance.choice([0, 1, 2, 6, 25])
    pools = {
        column: [*chance.sample(values, chance.randint(1, len(values))), None] for column, values in VALUES.items()
    }
    rows = [{column: chance.choice(pool) for column, pool in pools.items()} for _ in range(size)]
    columns = ", ".join(f'"{column}" {type}' for column, type in TYPES.items())
    inserts = [f"INSERT INTO {name} VALUES ({', '.join(map(literal, row.values()))})" for row in rows]
    warehouse.run("; ".join([f"DROP TABLE IF EXISTS {name}", f"CREATE TABLE {name} ({columns})", *inserts]))
    return rows


# Each reading gives the rule's column, its params, and a test of one row or (for table rules) the verdict.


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

    def holds(moment):
        return (NOW - moment < timedelta(hours=hours)) == (bound == "mustBeLessThan")

    if mode == "row":
        return "freshness", "at", params, lambda row: counts(row["at"]) and not holds(row["at"])
    moments = [row["at"] for row in scope if counts(row["at"])]
    return "freshness", "at", params, "pass" if moments and holds((max if mode == "max" else min)(moments)) else "fail"


def row_count(chance, rows, scope, other):
    bounds = {name: chance.choice([0, 1, 6]) for name in chance.sample(list(BOUNDS), chance.randint(0, 2))}
    holds = all(BOUNDS[name](len(scope), bound) for name, bound in bounds.items()) if bounds else len(scope) > 0
    return "rowCount", None, bounds, "pass" if holds else "fail"


def reconciliation(chance, rows, scope, other):
    metric, tolerance = chance.choice(["rowCount", "sum", "avg", "min", "max"]), chance.choice([0, 50])

    def figure(side):
        values = [Fraction(row["d"]) for row in side if row["d"] is not None]
        if metric in ("rowCount", "sum"):
            return len(side) if metric == "rowCount" else sum(values)
        return {"avg": statistics.mean, "min": min, "max": max}[metric](values) if values else None

    mine, theirs = figure(scope), figure(other)
    holds = mine == theirs or (None not in (mine, theirs) and abs(mine - theirs) * 100 <= tolerance * abs(theirs))
    params = {"against": "other", "metric": metric, "column": "d", "tolerancePercent": tolerance}
    return "reconciliation", None, params | {"againstWhere": "1 = 1"}, "pass" if holds else "fail"


READINGS = [
    not_null, unique, value_range, accepted_values, pattern, referential_integrity, expression, anomaly, freshness,
    row_count, reconciliation,
]  # fmt: skip


def random_check(chance, reading, rows, other):
    """The contract's entry, and the status and counts that it must get."""
    where, severity = chance.choice([None, *SCOPES]), chance.choice(["blocking", "warning"])
    scope = [row for row in rows if SCOPES[where](row)]
    rule, column, params, judge = reading(chance, rows, scope, other)
    breach = "fail" if severity == "blocking" else "warn"
    if judge == "error":
        expected = "error", None, None
    elif isinstance(judge, str):
        expected = ("pass", 0, len(scope)) if judge == "pass" else (breach, 1, len(scope))
    else:
        failed = sum(map(judge, scope))
        status = breach if failed else "pass"
        if chance.random() < 0.3:
            params = params | {"warnIfGreaterThan": 1, "failIfPercentGreaterThan": 50}
            status = "fail" if 2 * failed > len(scope) else "warn" if failed > 1 else "pass"
        expected = status, failed, len(scope)
    return {"rule": rule, "property": column, "severity": severity, "params": params | {"where": where}}, expected
