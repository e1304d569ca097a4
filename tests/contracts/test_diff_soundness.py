"""A change is called breaking whenever some table passes the old version and fails the new.

Many versions really run on many tables, and each pair that some table tells apart is then compared.
"""

import json
import random
from itertools import permutations

import pytest

from dq.contracts.contract import read_contract
from dq.contracts.diff.changes import compare
from dq.core.errors import ContractError
from tests.support import random_rules
from tests.support.checking import report_of

pytestmark = pytest.mark.slow

# Two rules compare runs, and there are no earlier ones here.
READINGS = [each for each in random_rules.READINGS if each not in (random_rules.run_anomaly, random_rules.drift)]
SHARED = {
    "where": ["g = 1", "n > 0"],
    "groupBy": ["g"],
    "failIfGreaterThan": [0, 2, 8],
    "failIfPercentGreaterThan": [10, 30, 60],
    "warnIfGreaterThan": [0, 3],
    "mustBe": [0, 2],
    "mustNotBe": [0, 1],
    "mustBeGreaterThan": [0, 3],
    "mustBeLessThan": [2, 30],
    "mustNotBeBetween": [[1, 4]],
    "unit": ["percent"],
}


def contract_of(**parts):
    return read_contract(json.dumps({"id": "t", **parts}))


def loads(**parts):
    try:
        return not any(check.problem for check in contract_of(**parts).checks)
    except ContractError:
        return False


def versions_of_a_rule(chance, reading, count):
    """A random walk, since versions that differ in one parameter are the likeliest to be called harmless."""
    drawn = [random_rules.random_check(chance, reading, [], [])[0] for _ in range(12)]
    drawn = [entry for entry in drawn if entry["property"] == drawn[0]["property"]]
    choices = [(name, value) for entry in drawn for name, value in entry["params"].items()]
    choices += [(name, value) for name, values in SHARED.items() for value in values]
    found = [entry | {"severity": "blocking"} for entry in drawn if loads(quality=[entry])][:1]
    for _ in range(20 * count if found else 0):
        entry = chance.choice(found[-3:])
        params = {name: value for name, value in entry["params"].items() if value is not None}
        name, value = chance.choice(choices)
        if params and chance.random() < 0.4:
            name = chance.choice(sorted(params))
            value = params[name][::-1][: chance.randint(1, 3)] if isinstance(params[name], list) else None
        params = {key: each for key, each in (params | {name: value}).items() if each is not None}
        changed = entry | {"params": params, "severity": "warning" if chance.random() < 0.1 else "blocking"}
        if changed not in found and loads(quality=[changed]):
            found.append(changed)
        if len(found) == count:
            break
    return found


def told_apart(versions):
    """Of `(contract, its status on each table)`, the pairs where a table passes the first and fails the second."""
    for (old, before), (new, after) in permutations(versions, 2):
        if any(was in ("pass", "warn") and now == "fail" for was, now in zip(before, after, strict=True)):
            yield old, new


def assert_all_break(pairs, at_least):
    missed = [(old.text, new.text) for old, new in pairs if not any(each.breaking for each in compare(old, new))]
    assert missed == []
    assert len(pairs) > at_least


@pytest.mark.parametrize("seed", [1])
def test_a_changed_rule_that_fails_a_passing_table_is_breaking(duck, seed):
    chance = random.Random(seed)
    families = [versions_of_a_rule(chance, reading, 14) for reading in READINGS]
    entries = [entry for family in families for entry in family]
    together = contract_of(quality=[e | {"params": e["params"] | {"name": f"c{n}"}} for n, e in enumerate(entries)])
    runs = []
    while len(runs) < 6:
        if len(random_rules.random_table(chance, duck, "t")) > 1:
            random_rules.random_table(chance, duck, "other")
            runs.append([result.status for result in report_of(together, duck).results])
    statuses = zip(*runs, strict=True)
    versions = [[(contract_of(quality=[entry]), next(statuses)) for entry in family] for family in families]
    assert_all_break([pair for family in versions for pair in told_apart(family)], at_least=500)


COLUMN = {
    "logicalType": ["string", "integer", "number", "date", "timestamp"],
    "required": [True],
    "unique": [True],
    "logicalTypeOptions": [{"format": "dd/MM/yyyy"}, {"format": "u8"}, {"maxLength": 3}],
    "quality": [
        [{"type": "custom", "engine": "airflow-dq", "severity": severity, "implementation": {"rule": rule}}]
        for rule in ("type", "notNull", "unique")
        for severity in ("warning", "blocking")
    ],
}
CELLS = [["1", "2"], ["1", "1"], ["300", None], ["1.5"], ["x"], ["2026-01-31"], ["31/01/2026"], ["2026-01-31 10:00:00"]]


def table_of(**columns):
    return [{"name": "t", "properties": [{"name": name, **column} for name, column in columns.items()]}]


@pytest.mark.parametrize("seed", [1])
def test_a_changed_column_that_fails_a_passing_table_is_breaking(duck, seed):
    chance = random.Random(seed)
    described = [{}]
    while len(described) < 40:
        key = chance.choice([*COLUMN, "logicalType", "quality"])
        column = dict(chance.choice(described))
        if column.pop(key, None) is None or chance.random() < 0.5:
            column[key] = chance.choice(COLUMN[key])
        if column not in described and loads(schema=table_of(a=column)):
            described.append(column)
    # Each version is a column of its own, so that one run checks them all.
    columns = {f"c{number}": column for number, column in enumerate(described)}
    together = contract_of(schema=table_of(**columns))
    runs = []
    for cells in CELLS:
        rows = ", ".join(f"({random_rules.literal(cell)})" for cell in cells)
        copies = ", ".join(f"a::TEXT AS {name}" for name in columns)
        duck.run(f"CREATE OR REPLACE TABLE t AS SELECT {copies} FROM (VALUES {rows}) AS cells (a)")
        problems = report_of(together, duck).problems
        failed = {name for result in problems if result.status == "fail" for name in result.columns}
        runs.append(["fail" if name in failed else "pass" for name in columns])
    contracts = [contract_of(schema=table_of(a=column)) for column in described]
    assert_all_break(list(told_apart(zip(contracts, zip(*runs, strict=True), strict=True))), at_least=300)
