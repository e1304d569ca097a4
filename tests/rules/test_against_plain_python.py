"""Random tables and rules, judged by the engines and by a plain reading of the manual."""

import json
import random

import pytest

from dq.backends.resolve import resolve_backend
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from dq.contracts.contract import read_contract
from dq.core.check_options import CheckOptions
from tests.support.checking import NOON
from tests.support.random_rules import READINGS, random_check, random_table


@pytest.mark.parametrize("tuned", [True, False], ids=["tuned", "plain"])
def test_every_rule_agrees_with_its_plain_reading(warehouse, tuned):
    for seed in range(20):
        chance = random.Random(seed)
        rows, other = random_table(chance, warehouse, "t"), random_table(chance, warehouse, "other")
        checks = [random_check(chance, reading, rows, other) for reading in READINGS * 3]
        text = json.dumps({"id": "t", "quality": [entry for entry, _ in checks]}, indent=1, ensure_ascii=False)
        job = CheckRequest(read_contract(text), CheckOptions(as_of=NOON), tuned=tuned)
        report = run_contract(resolve_backend(warehouse.url), job).report

        for (entry, expected), result in zip(checks, report.results, strict=True):
            assert (result.status, result.rows_failed, result.rows_scanned) == expected, (seed, entry, result)
            assert len(result.sample) == (min(result.rows_failed, 10) if result.row_level else 0), (seed, entry)
        json.dumps(report.to_dict(), allow_nan=False)
