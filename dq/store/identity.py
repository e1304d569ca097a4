"""What makes two runs the same run, the same series, or about the same rows."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass
from datetime import datetime, timezone

from dq.core.report import Report
from dq.core.run import RunContext, in_utc

# Ours and the Astro SDK's.
_TEMPORARY_NAME = re.compile(r"_tmp_\w{20,}")
_DATE = re.compile(
    r"(?<!\d)(?:19|20)\d\d(?:[-_/]?[01]\d[-_/]?[0-3]\d(?:[T _]?\d\d(?::?\d\d){0,2}(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|[-_/][01]\d)(?!\d)"
)
_BOUND = re.compile(r"((?:(?<!<)>|<)=?|\b(?:between|and|after|past|from|to)\b)\s*-?\d[\d,]*(?:\.\d+)?", re.IGNORECASE)


def digest(*parts: object) -> str:
    """Stored, so it must give the same in every release."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def stable_id(report: Report, run: RunContext) -> str:
    """The id that every try of a task gives this run. It needs no store, so links work during an outage too."""
    dataset = _TEMPORARY_NAME.sub("", report.dataset)
    if run.write_id and run.former_index is None:
        return digest(run.write_id, report.contract, dataset)
    if not (run.dag_id and run.run_id):
        return report.id
    index = run.map_index if run.former_index is None else run.former_index
    return digest(run.dag_id, run.run_id, run.task_id, index, run.call_index, report.contract, dataset)


@dataclass(frozen=True)
class Coverage:
    """What a run looked at, apart from the dates and range bounds that move from one run to the next."""

    target: str | None
    """None where it is not known: in airflow-dq's runs, and when the table could not be reached."""
    selection: str
    """Empty if every check ran."""
    scope: str
    """Empty if every row was covered."""
    slice: str = ""
    """Which slice was replaced, exactly; empty if none was. All slices of a table have one scope, and so one series."""

    @classmethod
    def of(cls, report: Report) -> Coverage:
        table = report.table
        place = table and not _TEMPORARY_NAME.match(table.name) and (table.backend, table.catalog, table.schema)
        name = _shape(table.name) if table and place else None
        measured = report.column_metrics or any(result.status != "error" for result in report.results)
        reached = table or measured or not report.results
        scope = digest(_shape(report.scope)) if report.scope else ""
        return cls(
            digest(_shape(_TEMPORARY_NAME.sub("", report.dataset)), place or None, name) if reached else None,
            _selection(report),
            digest(_shape(report.scope or ""), "slice") if report.slice else scope,
            # Nobody is waiting for an approved slice to be fixed, so any later run takes its place.
            digest(" ".join(report.slice.split())) if report.slice and not report.approval else "",
        )

    @classmethod
    def from_columns(cls, target: str | None, selection: str, scope: str) -> Coverage:
        scope, _, slice = scope.partition("/")
        return cls(target, selection, scope, slice)

    def as_columns(self) -> dict[str, str | None]:
        scope = f"{self.scope}/{self.slice}" if self.slice else self.scope
        return {"target": self.target, "selection": self.selection, "scope": scope}

    def includes(self, other: Coverage) -> bool:
        same_target = other.target in (None, self.target)
        return same_target and self.selection in ("", other.selection) and self.scope in ("", other.scope)


def series_of(report: Report, run: RunContext) -> str:
    """Shared by the runs whose metrics can be compared: one call of one task, on the same kind of rows."""
    covered = Coverage.of(report)
    call = (run.dag_id, run.task_id, run.map_index, run.call_index)
    return digest(report.contract_id, covered.target, covered.selection, covered.scope, *call)


def data_time(report: Report, run: RunContext) -> int:
    """The time that the data is for, so that a backfilled Sunday is compared with Sundays."""
    return int(in_utc(run.data_date or report.as_of).timestamp())


def as_moment(stored_data_time: int) -> datetime:
    return datetime.fromtimestamp(stored_data_time, timezone.utc)


def _selection(report: Report) -> str:
    excluded = [sorted(report.exclude)] if report.exclude else []
    return digest(sorted(report.select), *excluded) if report.is_partial else ""


def differ_only_in_dates(name: str, other: str) -> bool:
    return _shape(name).casefold() == _shape(other).casefold()


def _shape(text: str) -> str:
    return _BOUND.sub(r"\1 ?", _DATE.sub("?", " ".join(text.split())))
