"""What a write and a contract tell each other: the checks that a write adds, and the keys that a contract declares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dq.checks.request import CheckRequest
from dq.checks.type_checks import type_check_name
from dq.contracts.model import Check, Dataset
from dq.core.names import unused
from dq.core.report import Result
from dq.rules.slice import InSlice
from dq.sql.build import Sql
from dq.sql.columns import physical_name
from dq.sql.shape import ColumnChange, Shape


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


def shape_of(request: CheckRequest) -> Shape:
    dataset, options = request.own_dataset, request.options
    declared = dataset.declared_types
    physical = {each.name: each.column for each in dataset.properties}
    stated = [check for check in dataset.checks if check.rule_name == "type"]
    tolerant = {physical_name(name, physical) for check in stated for name in check.columns}
    tolerant |= {each.column for each in dataset.properties if not options.selects(type_check_name(dataset, each.name))}
    stops_bad_rows = options.on_fail != "warn" and not options.where
    return Shape(declared, dataset.schema_changes, stops_bad_rows, frozenset(tolerant))


def schema_changes_result(dataset: Dataset, changes: Sequence[ColumnChange]) -> Result | None:
    """The check `schemaChanges`, which a publish has if its contract warns of or forbids some change."""
    stated = {"added": dataset.schema_changes.added, "removed": dataset.schema_changes.removed}
    policies = {kind: policy for kind, policy in stated.items() if policy in ("warn", "fail")}
    if not policies:
        return None
    declared = Shape(dataset.declared_types)
    # A contract that declares a new column has allowed it.
    broken = [c for c in changes if c.kind in policies and (c.kind != "added" or declared.type_of(c.column) is None)]
    return Result(
        f"{dataset.name}.schemaChanges",
        dataset.name,
        "schema",
        "blocking" if "fail" in policies.values() else "warning",
        "fail" if any(policies[change.kind] == "fail" for change in broken) else "warn" if broken else "pass",
        "; ".join(f"{change.column} is {change.kind}" for change in broken) or "no change",
        f"no column is {' or '.join(policies)}",
        rows_failed=len(broken),
        rule="schema",
        columns=[change.column for change in broken],
    )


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
