"""Random tables and rules, checked by the engines and by a plain-Python reading of the manual."""

import json
import random
from dataclasses import replace

import pytest

from dq.backends.resolve import resolve_backend
from dq.checks.plan import Slot, Statement
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from dq.contracts.contract import Contract
from dq.contracts.model import Dataset
from dq.contracts.parse import yaml_text
from dq.contracts.parse.checks import strict_check
from dq.core.check_options import CheckOptions
from dq.core.column_metrics import QUANTILES, ColumnMetrics, Figure
from dq.metrics.baselines import EarlierRun
from dq.rules.registry import shipped_rules
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.fields import FieldPath
from tests.support.checking import NOON
from tests.support.random_rules import (
    READINGS,
    SCOPES,
    USUAL_G,
    USUAL_ROWS,
    accepted_values,
    pattern,
    random_check,
    random_table,
    unique,
    unique_keeping_one,
)

SEEDS = range(10)
FIGURES = [Figure(name, USUAL_G) for name in ("mean", *QUANTILES)]
COLUMNS = [ColumnMetrics(column, where, USUAL_ROWS, 0, FIGURES) for column in ("g", "g.inner") for where in SCOPES]
HISTORY = [EarlierRun(days_ago, USUAL_ROWS, columns=COLUMNS) for days_ago in range(1, 29)]

# Their plain readings are in tests/support/random_documents.py, whose tables have lists.
ON_LISTS = {"itemCount", "uniqueItems"}
ON_FILES = {"malformedLine"}
"""No table breaks it. tests/files/test_holding.py has its property test."""
# For each short cut: the rule that takes it, the text that gives it away in the SQL, and the engines that have it.
SHORT_CUTS = {
    "a NOT NULL constraint": ("notNull", "1 = 0", {"postgres"}),
    "a unique constraint": ("unique", "1 = 0", {"postgres"}),
    "statistics of few values": ("pattern", "dq_values", {"postgres"}),
    "trimming in place of a regex": ("pattern", "btrim", {"postgres"}),
    "a range in place of a list": ("acceptedValues", '"n" < ', {"postgres", "duckdb"}),
    "counting fingerprints": ("unique", "count(distinct", {"postgres", "duckdb"}),
    "an anti join": ("referentialIntegrity", "anti join", {"duckdb"}),
}


def check_of(index, entry):
    """Built from the rule's class, since a `quality` list cannot name every rule."""
    params = yaml_text.load(json.dumps(entry["params"], ensure_ascii=False))
    rule = shipped_rules()[entry["rule"]]
    return strict_check("t", rule, params, entry["property"], name=f"t.{index}", stated_severity=entry["severity"])


def run(warehouse, checks, *, tuned=True):
    contract = Contract("t", 1, (Dataset("t", "t", checks=checks),))
    request = CheckRequest(contract, CheckOptions(as_of=NOON), tuned=tuned)
    return run_contract(resolve_backend(warehouse.url), request, history=lambda report, run: HISTORY)


def short_cuts_of(check, subject):
    candidates = {name: sign for name, (rule, sign, _) in SHORT_CUTS.items() if rule == check.rule_name}
    if not candidates:
        return set()
    probe = check.rule.probe(subject, [subject.field(path) for path in check.paths])
    sql = subject.dialect.render(Statement([Slot(probe.measures["failed"])], subject).first_sql()).lower()
    return {name for name, sign in candidates.items() if sign in sql}


def test_every_rule_has_a_plain_reading():
    assert sorted(random_check(random.Random(0), reading, [], [])[0]["rule"] for reading in READINGS) == sorted(
        set(shipped_rules()) - ON_LISTS - ON_FILES
    )


@pytest.mark.slow
def test_every_rule_agrees_with_its_plain_reading_with_and_without_short_cuts(warehouse):
    short_cuts, passed, failed = {True: set(), False: set()}, set(), set()
    for seed in SEEDS:
        chance, large = random.Random(seed), seed == 0
        rows = random_table(chance, warehouse, "t", constrained=seed % 2 == 1, large=large)
        other = random_table(chance, warehouse, "other", constrained=seed % 4 == 1)
        # The rules whose short cuts need the right column get more tries.
        readings = [*READINGS, *([pattern] * 4 if large else [unique, unique, accepted_values, accepted_values])]
        cases = [random_check(chance, reading, rows, other) for reading in readings]
        cases += [random_check(chance, reading, rows, other, grouped=True) for reading in chance.sample(READINGS, 8)]
        cases += [random_check(chance, unique_keeping_one, rows, other, grouped=n > 0) for n in range(2)]
        checks = tuple(check_of(index, entry) for index, (entry, _) in enumerate(cases))

        for tuned in (True, False):
            found = run(warehouse, checks, tuned=tuned)
            json.dumps(found.report.to_dict(), allow_nan=False)
            judged = [(case, check) for case, check in zip(cases, checks, strict=True) if case[1]]
            for ((entry, expected), check), result in zip(judged, found.report.results, strict=True):
                case = seed, tuned, entry, result
                assert (result.status, result.rows_failed, result.rows_scanned) == expected, case
                if result.status == "error":
                    continue
                assert result.row_level == (check.rule.level == "row"), case
                has_sample = result.row_level or (result.rule == "query" and check.rule.returns == "rows")
                assert len(result.sample) == (min(result.rows_failed, 10) if has_sample else 0), case
                (passed if result.status == "pass" else failed).add(result.rule)
                short_cuts[tuned] |= short_cuts_of(check, found.subject)

    assert passed == failed == set(shipped_rules()) - ON_LISTS - ON_FILES
    assert short_cuts[True] == {name for name, (*_, engines) in SHORT_CUTS.items() if warehouse.engine in engines}
    assert not short_cuts[False]


def test_every_rule_reads_a_field_by_its_expression_and_not_by_its_name(duck, monkeypatch):
    class Inner(FieldPath):
        def __str__(self):
            return f"{self.column}.inner"

    def inner_field(subject, path, of=None, whole_column=Subject.field, **options):
        field = whole_column(subject, path.column if isinstance(path, Inner) else path, of, **options)
        path = Inner(field.path.column)
        return replace(field, name=str(path), path=path, expression=build.call("coalesce", field.sql))

    monkeypatch.setattr(Subject, "field", inner_field)
    chance = random.Random(5)
    rows, other = random_table(chance, duck, "t"), random_table(chance, duck, "other")
    cases = [random_check(chance, reading, rows, other, grouped=n == 1) for n in range(2) for reading in READINGS]

    results = run(duck, tuple(check_of(index, entry) for index, (entry, _) in enumerate(cases))).report.results

    assert len(rows) > 5
    assert [(r.status, r.rows_failed, r.rows_scanned) for r in results] == [
        expected for _, expected in cases if expected
    ]
    assert {name.partition(".")[2] for result in results for name in result.columns} == {"inner"}
