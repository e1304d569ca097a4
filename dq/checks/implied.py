"""What a write and a contract tell each other: the checks that a write adds, and the keys that a contract declares."""

from __future__ import annotations

from dataclasses import replace

from dq.checks.request import CheckRequest
from dq.contracts.model import Check
from dq.core.names import unused
from dq.rules.slice import InSlice
from dq.sql.build import Sql
from dq.sql.columns import physical_name


def with_checks(request: CheckRequest, *checks: Check) -> CheckRequest:
    """The request with further checks on its own dataset."""
    own = request.own_dataset
    extended = replace(own, checks=(*own.checks, *checks))
    datasets = tuple(extended if dataset is own else dataset for dataset in request.contract.datasets)
    return replace(request, contract=replace(request.contract, datasets=datasets), dataset=extended)


def with_slice_check(request: CheckRequest, text: str, outside: Sql) -> CheckRequest:
    dataset, rule = request.own_dataset, InSlice(text=text, outside=outside)
    name = unused(f"{dataset.name}.slice", (check.name for check in dataset.checks))
    check = Check(name, rule.rule_name, rule, dimension=rule.dimension, stated_severity="blocking", origin="implied")
    return with_checks(request, check)


def declared_keys(request: CheckRequest) -> list[list[str]]:
    """The sets of columns that a blocking rule keeps unique in the whole table."""
    dataset = request.own_dataset
    physical = {declared.name: declared.column for declared in dataset.properties}
    return [
        [physical_name(name, physical) for name in check.columns]
        for check in dataset.checks
        if (rule := check.rule)
        and rule.compares_keys
        and rule.level == "row"
        and not (rule.where or rule.tolerates_bad_rows)
        and check.severity(request.options.unstated_severity) == "blocking"
    ]
