"""Trying a rule or a version on live data. Nothing is stored, and nobody is alerted."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from dq.backends.resolve import resolve_backend
from dq.checks.request import CheckRequest
from dq.checks.runner import run_contract
from dq.contracts import folder
from dq.contracts.contract import Contract, load_newest_valid
from dq.contracts.model import Dataset, Property
from dq.contracts.parse.checks import strict_check
from dq.contracts.parse.notes import Reading
from dq.core.check_options import CheckOptions
from dq.core.names import TableName
from dq.core.report import Report
from dq.core.run import RunContext, now
from dq.core.secrets import redact
from dq.rules.params import TOKEN
from dq.rules.registry import BadRule
from dq.service.authoring.answers import Impact, Preview


def preview(
    dataset: str,
    rule: str,
    backend: str | None,
    *,
    column: str | None = None,
    name: str | None = None,
    params: Mapping[str, Any] | None = None,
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
        check = strict_check(dataset, rule, given, column or None, stated_severity=severity)
    except BadRule as error:
        return Preview(status="error", error=str(error))
    masked = tuple(Property(name, name, sensitive=True) for name in sensitive_columns(dataset))
    contract = Contract("preview", 1, (Dataset(dataset, dataset, masked, (check,)),))
    report = run_contract(
        warehouse, CheckRequest(contract, CheckOptions(select=check.name), _run(contract), untrusted=True)
    ).report
    result = next((result for result in report.results if result.check_name == check.name), None)
    if result is None or result.status == "error":
        return Preview(status="error", error=redact(result.observed_value if result else report.skipped[0].reason))
    sample = json.dumps(result.sample, ensure_ascii=False) if result.sample else None
    return Preview.model_validate(vars(result) | {"sample_json": sample})


def impact(old: Contract, new: Contract, backend: str, *, untrusted: bool) -> list[Impact]:
    """Each check of the new version that does not pass, beside what the old version makes of the same data."""
    warehouse = resolve_backend(backend)

    def tried(contract: Contract) -> Report:
        return run_contract(
            warehouse, CheckRequest(contract, run=_run(contract), untrusted=untrusted, samples=False)
        ).report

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


def sensitive_columns(dataset: str) -> set[str]:
    """The columns, case folded, that any contract marks as sensitive in that table. A broken version unmasks none."""
    wanted = TableName.parse(dataset)
    contracts = filter(None, map(load_newest_valid, {file.id for file in folder.all_files()}))
    described = (d for contract in contracts for d in contract.datasets if wanted.could_be(TableName.parse(d.table)))
    return {column.column.casefold() for d in described for column in d.properties if column.sensitive}


def _run(contract: Contract) -> RunContext:
    """Where a rule uses a date template such as `{{ ds }}`, the run is for yesterday, in UTC."""
    if not any(TOKEN.search(sql or "") for check in contract.checks if check.rule for sql in check.rule.written_sql()):
        return RunContext()
    end = now().replace(hour=0, minute=0, second=0, microsecond=0)
    start = end - timedelta(days=1)
    return RunContext(logical_date=start, data_interval_start=start, data_interval_end=end)
