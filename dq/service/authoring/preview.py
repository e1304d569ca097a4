"""Trying a rule or a version on live data. Nothing is stored, and nobody is alerted."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.resolve import resolve_backend
from dq.checks.masking import marked_in
from dq.checks.request import BY_NAME, CheckRequest
from dq.checks.runner import evaluate, unreadable
from dq.contracts.contract import Contract
from dq.contracts.edit.draft import Draft, DraftCheck
from dq.contracts.edit.editing import from_draft
from dq.contracts.model import Dataset
from dq.contracts.parse.checks import strict_check
from dq.contracts.parse.notes import Reading
from dq.contracts.parse.variables import uses_variables
from dq.core.check_options import CheckOptions
from dq.core.errors import BackendError, ContractError
from dq.core.report import Report
from dq.core.run import RunContext, now
from dq.core.secrets import redact
from dq.rules.params import TOKEN
from dq.rules.registry import BadRule
from dq.service.authoring.answers import Impact, Preview
from dq.service.authoring.sensitive_columns import SensitiveColumns

_TRIED = "dq_preview"


def preview(
    dataset: str,
    rule: str,
    backend: str | None,
    *,
    column: str | None = None,
    name: str | None = None,
    params: Mapping[str, Any] | None = None,
    draft: Draft | None = None,
) -> Preview:
    """One rule, whose SQL is untrusted. `params` may contain `severity`, which is `warning` if not given."""
    warehouse = resolve_backend(backend)
    given = {key: value for key, value in {"name": name or None, **(params or {})}.items() if value is not None}
    reading = Reading(standard=False)
    severity = reading.severity({"severity": given.pop("severity", "warning")}, ours=True)
    given.pop("dimension", None)
    if reading.problems:
        return Preview(status="error", error=reading.problems[0].message)
    try:
        table = _with_only(
            DraftCheck(rule=rule, column=column or None, severity=severity, params=given), dataset, draft
        )
    except (BadRule, ContractError) as error:
        return Preview(status="error", error=str(error))
    contract, [check] = Contract("preview", 1, (table,)), table.checks
    only_it = CheckOptions(select=check.name, causes=False)
    report = _tried(warehouse, CheckRequest(contract, only_it, _run(contract), untrusted=True))
    result = next((result for result in report.results if result.check_name == check.name), None)
    if result is None or result.status == "error":
        return Preview(status="error", error=redact(result.observed_value if result else report.skipped[0].reason))
    sample = json.dumps(result.sample, ensure_ascii=False) if result.sample else None
    return Preview.model_validate(vars(result) | {"sample_json": sample})


def _with_only(rule: DraftCheck, table: str, draft: Draft | None) -> Dataset:
    """The table as the draft describes it, with this one check."""
    if draft is None or not uses_variables(rule.params):
        check = strict_check(table, rule.rule, rule.params, rule.column, stated_severity=rule.severity)
    if draft is None:
        return Dataset(table, table, (), (check,))
    # What is unfinished elsewhere in the draft is no reason not to try the rule.
    columns = list({column.name: column for column in draft.columns if column.name}.values())
    marked = rule.model_copy(update={"extra": {"id": _TRIED}})
    pared = {"id": draft.id or "preview", "dataset": table, "columns": columns, "checks": [marked], "sla": []}
    described = from_draft(draft.model_copy(update=pared)).datasets[0]
    return replace(described, checks=tuple(each for each in described.checks if each.entry.get("id") == _TRIED))


def impact(old: Contract, new: Contract, backend: str, *, untrusted: bool) -> list[Impact]:
    """Each check of the new version that does not pass, beside what the old version makes of the same data."""
    warehouse = resolve_backend(backend)

    def tried(contract: Contract) -> Report:
        request = CheckRequest(contract, run=_run(contract), untrusted=untrusted, samples=False)
        return _tried(warehouse, request, old, new)

    problems = tried(new).problems
    before = {result.check_name: result for result in tried(old).results} if problems else {}
    return [
        Impact(
            check_name=result.check_name,
            status=result.status,
            rows_failed=result.rows_failed,
            row_level=result.row_level and result.rows_failed is not None,
            observed_value=redact(result.observed_value),
            status_before=was.status if (was := before.get(result.check_name)) else None,
            rows_failed_before=was.rows_failed if was else None,
        )
        for result in problems
    ]


def _tried(warehouse: Backend, request: CheckRequest, *others: Contract) -> Report:
    """A draft unmasks nothing that a saved contract, or one of the `others`, marks as sensitive."""
    try:
        with warehouse.reading() as session:
            known = SensitiveColumns(session).read_by(request.contract).union(*map(marked_in, others))
            return evaluate(session, replace(request, also_sensitive=known)).report
    except BackendError as error:
        return unreadable(warehouse, request, BY_NAME, str(error))


def _run(contract: Contract) -> RunContext:
    """Where a rule uses a date template such as `{{ ds }}`, the run is for yesterday, in UTC."""
    if not any(TOKEN.search(sql or "") for check in contract.checks if check.rule for sql in check.rule.written_sql()):
        return RunContext()
    end = now().replace(hour=0, minute=0, second=0, microsecond=0)
    start = end - timedelta(days=1)
    return RunContext(logical_date=start, data_interval_start=start, data_interval_end=end)
