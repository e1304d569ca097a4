"""The one way by which stored results reach a reader: masked as their contract now says, not as it did then."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from dq.checks.bad_rows_sql import NOT_A_TABLE, without_sql
from dq.checks.masking import marked_in
from dq.contracts.broken_versions import broken_versions
from dq.contracts.contract import Contract, load_newest_valid, load_ref
from dq.core.column_metrics import REVEAL_VALUES, ColumnMetrics
from dq.core.errors import ContractError
from dq.core.masked_text import only_known_words
from dq.core.report import Report, Result, Row
from dq.core.secrets import MASK
from dq.sql.columns import RAW_LINE
from dq.store.runs import RanUnder

_GROUPS_NAMED = " groups out of bounds"


class MaskedAsNow:
    """For one request, during which each contract is read once."""

    def __init__(self) -> None:
        self._contracts: dict[RanUnder, tuple[frozenset[str], Contract | None]] = {}

    def report(self, report: Report) -> Report:
        under = RanUnder(report.contract_id, report.contract_version, report.contract_checksum)
        marked, _ = self._since(under)
        # An incremental run's scope has a value of its column.
        scope = only_known_words(report.scope, marked) if report.scope and _mentions(report.scope, marked) else None
        report = replace(report, column_metrics=[self.column_metrics(under, each) for each in report.column_metrics])
        results = [self.result(under, _with_sql_note(result, report)) for result in report.results]
        return replace(report, results=results, scope=scope or report.scope)

    def result(self, under: RanUnder, result: Result) -> Result:
        marked, ran = self._since(under)
        if not marked:
            return result
        # The history of airflow-dq has a check's column only in its name.
        judges_one = _mentions(" ".join(result.columns) if result.rule else result.check_name, marked)
        # A query's figure and rows may have such a column under any name.
        hides_figures = not result.row_level and (judges_one or _query_may_read(result, ran, marked))
        groups = [_masked(row, {*marked, "dq_observed"} if hides_figures else marked) for row in result.failed_groups]
        observed = result.observed_value
        if result.status == "error":
            observed = only_known_words(observed, marked)
        elif hides_figures:
            observed = MASK
        elif groups != result.failed_groups:
            observed = f"{observed.partition(_GROUPS_NAMED)[0]}{_GROUPS_NAMED}: {MASK}{')' * result.row_level}"
        hides_rows = hides_figures and bool(result.rule)
        if _mentions(result.sql or "", marked):
            result = without_sql(result, "The query names a column that has since been marked sensitive.")
        return replace(
            result,
            observed_value=observed,
            sample=[_masked(row, row.keys() if hides_rows else marked) for row in result.sample],
            failed_groups=groups,
            causes=[cause for cause in result.causes if not _mentions(cause.column, marked)],
        )

    def column_metrics(self, under: RanUnder, metrics: ColumnMetrics) -> ColumnMetrics:
        marked, _ = self._since(under)
        if metrics.where and _mentions(metrics.where, marked):
            metrics = replace(metrics, where=only_known_words(metrics.where, marked))
        if not _mentions(metrics.column, marked):
            return metrics
        return replace(metrics, figures=[figure for figure in metrics.figures if figure.name not in REVEAL_VALUES])

    def _since(self, under: RanUnder) -> tuple[frozenset[str], Contract | None]:
        """The columns that the run may not have masked, and its contract if the file is still as it was."""
        if under not in self._contracts:
            newest, ran = load_newest_valid(under.contract_id), None
            with suppress(ContractError):
                version = load_ref(f"{under.contract_id}@v{under.version}")
                ran = version if version.checksum == under.checksum else None
            marked = marked_in(newest) if newest else frozenset()
            marked = marked.union(*(each.marks.sensitive_columns for each in broken_versions(under.contract_id)))
            marked -= marked_in(ran) if ran else frozenset()
            self._contracts[under] = (marked | {RAW_LINE} if marked else marked), ran
        return self._contracts[under]


def _with_sql_note(result: Result, report: Report) -> Result:
    """Release 0.1.0 stored SQL for frames and files too, and no notes."""
    if not result.sql or result.sql_note:
        return result
    if report.table is None and result.dataset == report.dataset:
        return without_sql(result, NOT_A_TABLE)
    return replace(result, sql_note="Run it in UTC. It reads a table that may have changed or gone since this run.")


def _query_may_read(result: Result, ran: Contract | None, marked: Collection[str]) -> bool:
    if result.rule not in ("query", ""):
        return False
    rules = (check.rule for check in (ran.checks if ran else ()) if check.name == result.check_name)
    written = [text for rule in rules if rule for text in rule.written_sql() if text]
    if not written:
        return result.rule == "query"
    # A column can also be reached through `*`.
    return any(_mentions(text, marked) or re.search(r"(?<!\()\*", text) for text in written)


def _mentions(text: str, columns: Collection[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) for name in columns)


def _masked(row: Row, columns: Collection[str]) -> Row:
    return {name: MASK if value is not None and _mentions(name, columns) else value for name, value in row.items()}
