"""Which checks `select` and `exclude` leave out, and what `on_skipped` makes of the others that did not run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from dq.checks.request import CheckRequest
from dq.checks.schema_check import schema_check_name
from dq.checks.type_checks import possible_names, with_type_checks
from dq.contracts.model import Dataset
from dq.core.errors import UsageError, suggest
from dq.core.report import Report, Result, Severity, Skipped, Status
from dq.rules.subject import Subject

_EXCLUDED = "It is left out by `exclude`."
_MAX_NAMED = 10


def chosen_checks(request: CheckRequest, datasets: Sequence[Dataset]) -> set[str]:
    """The names of the checks to run on these datasets."""
    names, globs = all_check_names(datasets), request.options.globs
    # An empty list selects nothing, which is refused like a glob that matches nothing.
    selected = set(names) if globs is None else _matching("select", globs or [""], names, request)
    return selected - _excluded(request)


def all_check_names(datasets: Sequence[Dataset]) -> list[str]:
    return [*_check_names(datasets), *_type_check_names(datasets)]


def excluded_type_checks(request: CheckRequest, dataset: Dataset, subject: Subject) -> list[Skipped]:
    """Only those that this table would have needed."""
    excluded = _excluded(request)
    needed = with_type_checks([], dataset, subject, excluded) if excluded else []
    return [Skipped(check.name, _EXCLUDED) for check in needed if check.name in excluded]


def with_unchecked(report: Report, request: CheckRequest) -> Report:
    """The report with the excluded checks under `skipped`, and the verdict of `on_skipped` on the rest of that list."""
    excluded = _excluded(request)
    listed = {result.check_name for result in report.results} | {item.name for item in report.skipped}
    left_out = [name for name in _check_names(request.contract.datasets) if name in excluded - listed]
    unchecked = [item.name for item in report.skipped if item.name not in excluded]
    report = replace(report, skipped=[*report.skipped, *(Skipped(name, _EXCLUDED) for name in left_out)])
    if request.options.on_skipped == "allow" or request.only:
        return report
    return replace(report, results=[*report.results, _skipped_result(report.dataset, unchecked, request)])


def _skipped_result(dataset: str, unchecked: Sequence[str], request: CheckRequest) -> Result:
    severity: Severity = "blocking" if request.options.on_skipped == "fail" else "warning"
    status: Status = "pass" if not unchecked else "fail" if severity == "blocking" else "warn"
    named = ", ".join(unchecked[:_MAX_NAMED]) + (", …" if len(unchecked) > _MAX_NAMED else "")
    observed = f"{len(unchecked)} not checked: {named}" if unchecked else "0"
    name, expected = f"{dataset}.skipped", "nothing in the contract left unchecked"
    return Result(name, dataset, "schema", severity, status, observed, expected, None, len(unchecked), rule="skipped")


def _excluded(request: CheckRequest) -> set[str]:
    contract = request.contract
    if not request.options.excluded_globs:
        return set()
    # Naming something that is skipped anyway exempts it from `on_skipped`.
    skippable = [*(item.name for item in contract.skipped), *(dataset.name for dataset in contract.datasets[1:])]
    names = [*all_check_names(contract.datasets), *skippable]
    return _matching("exclude", request.options.excluded_globs, names, request)


def _check_names(datasets: Sequence[Dataset]) -> list[str]:
    return [schema_check_name(d) for d in datasets if d.properties] + [c.name for d in datasets for c in d.checks]


def _type_check_names(datasets: Sequence[Dataset]) -> list[str]:
    return [name for dataset in datasets for name in possible_names(dataset)]


def _matching(option: str, globs: Sequence[str], names: Collection[str], request: CheckRequest) -> set[str]:
    found = set()
    for glob in globs:
        # In a check's name, `[*]` is part of a path. To fnmatch it would be a set of characters.
        pattern = glob.replace("[*]", "[[][*]]")
        matched = [name for name in names if name == glob or fnmatchcase(name, glob) or fnmatchcase(name, pattern)]
        if not matched:
            raise UsageError(f"{option} {glob!r} matches no check of {request.contract.ref}. {suggest(glob, names)}")
        found.update(matched)
    return found
