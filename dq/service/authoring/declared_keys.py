"""The catalog's keys as checks. Many warehouses enforce none, so each is tried on the rows first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dq.backends.base.declarations import DeclaredKey
from dq.backends.base.session import Session
from dq.checks.profile import TableProfile
from dq.checks.request import CheckRequest, ResolvedTable
from dq.checks.runner import evaluate
from dq.contracts.contract import Contract
from dq.contracts.edit.draft import DraftCheck
from dq.contracts.model import Dataset
from dq.contracts.parse.checks import lenient_check
from dq.core.names import TableName
from dq.core.render import observed
from dq.sql.columns import Relation


def keys_that_hold(
    session: Session, table: Relation, keys: Sequence[DeclaredKey], found: TableProfile
) -> tuple[list[DeclaredKey], list[str]]:
    """Those that the rows meet, and a note on each of the others."""
    distinct = {(each.column.name,) for each in found.columns if each.distinct == each.filled}
    unproven = {str(number): key for number, key in enumerate(keys) if key.parent or key.columns not in distinct}
    if not unproven:
        return list(keys), []
    stated = {name: as_check(key) for name, key in unproven.items()}
    checks = [
        replace(lenient_check("keys", check.rule, check.params, check.column, origin="implied", entry={}), name=name)
        for name, check in stated.items()
    ]
    contract = Contract("keys", 1, (Dataset("keys", str(table.name), checks=tuple(checks)),))
    report = evaluate(session, CheckRequest(contract, samples=False), ResolvedTable(table.name)).report
    broken = {unproven[each.check_name]: each for each in report.problems if each.check_name in unproven}
    notes = [
        f"The {key.kind.lower()} constraint on {', '.join(key.columns)} is left out, since it "
        f"{'cannot be checked' if result.status == 'error' else 'is broken'}: {observed(result).rstrip('.')}."
        for key, result in broken.items()
    ]
    return [key for key in keys if key not in broken], notes


def named_like(key: DeclaredKey, dataset: str) -> DeclaredKey:
    """A contract that names no database can be run on any, and its foreign keys should not name one either."""
    if key.parent is None or TableName.parse(dataset).catalog:
        return key
    return replace(key, parent=replace(key.parent, catalog=None))


def as_check(key: DeclaredKey) -> DraftCheck:
    column = key.columns[0] if len(key.columns) == 1 else None
    params: dict[str, object] = {} if column else {"columns": list(key.columns)}
    if key.parent is None:
        return DraftCheck(rule="unique", column=column, severity="blocking", params=params)
    params["refDataset"] = str(key.parent)
    params |= {"refColumn": key.parent_columns[0]} if column else {"refColumns": list(key.parent_columns)}
    return DraftCheck(rule="referentialIntegrity", column=column, severity="blocking", params=params)
