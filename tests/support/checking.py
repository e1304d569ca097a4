"""Short ways to write a contract and run it."""

from datetime import datetime, timezone

import dq
from dq.contracts.contract import read_contract

NOON = datetime(2026, 3, 10, 12, tzinfo=timezone.utc)


def contract_of(*rules, columns=(), more="", dataset="t"):
    """Each rule and column is one flow mapping, without its braces."""
    lines = ["id: t", "version: 1", f"dataset: {dataset}"]
    if columns:
        lines += ["schema:", "  - name: t", "    properties:", *(f"      - {{{column}}}" for column in columns)]
    if rules:
        lines += ["quality:", *(f"  - {{{rule}}}" for rule in rules)]
    return read_contract("\n".join([*lines, more]), "t.yaml")


def report_of(contract, warehouse=None, target=None, **options):
    """The report, whatever its status."""
    options = {"on_fail": "warn", "record": False, "as_of": NOON} | options
    try:
        return dq.check(target, contract, backend=warehouse and warehouse.url, **options)
    except dq.CheckError as error:
        return error.report


def verdicts(report):
    return {result.check_name: (result.status, result.rows_failed) for result in report.results}


def result_of(rule, warehouse=None, target=None, **options):
    [result] = report_of(contract_of(rule), warehouse, target, **options).results
    return result
