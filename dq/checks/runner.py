"""Running a contract: which checks, on which tables, into one report."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.checks.request import Evaluation, Job
from dq.checks.results import unmeasured
from dq.checks.schema_check import schema_check_name, unmeasured_schema
from dq.checks.table_run import TableRun
from dq.contracts.model import Check, Dataset
from dq.core.errors import BackendError, FileError, UsageError, suggest
from dq.core.names import TableName
from dq.core.report import Report, Result, Skipped, TableRef
from dq.core.run import in_utc
from dq.rules.subject import Subject
from dq.sql.columns import Relation
from dq.sql.errors import Unmeasurable


@dataclass(frozen=True)
class _Chosen:
    dataset: Dataset
    checks: list[Check]
    with_schema: bool

    def errors(self, job: Job, message: str) -> list[Result]:
        schema = [unmeasured_schema(self.dataset, message)] if self.with_schema else []
        return schema + [unmeasured(c, self.dataset, job.options.unstated_severity, message) for c in self.checks]


def run_contract(backend: Backend, job: Job) -> Evaluation:
    """Check in a read-only session. A warehouse that cannot be reached gives a report of errors."""
    try:
        with backend.reading() as session:
            return evaluate(session, job)
    except (BackendError, FileError) as error:
        return Evaluation(unreadable(backend, job, str(error)))


def unreadable(backend: Backend, job: Job, message: str) -> Report:
    """The report of a run whose table could not be found."""
    return _finished(_blank_report(backend, job), [r for chosen in _choose(job) for r in chosen.errors(job, message)])


def evaluate(session: Session, job: Job) -> Evaluation:
    """Check in a session that is open already."""
    started = time.perf_counter()
    report = _blank_report(session.backend, job)
    results: list[Result] = []
    own: TableRun | None = None
    for chosen in _choose(job):
        try:
            run = TableRun(job, chosen.dataset, chosen.checks, _subject(session, job, chosen.dataset, report))
        except (Unmeasurable, BackendError) as error:
            results += chosen.errors(job, str(error))
            continue
        results += run.results(session, with_schema=chosen.with_schema)
        report.skipped.extend(run.skipped)
        own = run if chosen.dataset is job.own_dataset else own
    report = replace(_finished(report, results), duration_ms=round(1000 * (time.perf_counter() - started)))
    if own is None:
        return Evaluation(report)
    report = replace(report, row_count=own.row_count, table=_place(session, own.subject.relation))
    return Evaluation(report, own.subject, own.bad_rows, own.sensitive, own.row_hints)


def explain(session: Session, job: Job) -> Iterator[str]:
    """The statements that a run on clean data sends, after reading the catalog."""
    report = _blank_report(session.backend, job)
    for chosen in _choose(job):
        run = TableRun(job, chosen.dataset, chosen.checks, _subject(session, job, chosen.dataset, report))
        yield from (f"-- Not run: {' '.join(line.split())}" for line in run.left_out())
        yield from (
            session.dialect.render(statement.first_sql(), pretty=True) + ";" for statement in run.plan.statements()
        )


def _choose(job: Job) -> list[_Chosen]:
    datasets = [dataset for dataset in job.contract.datasets if _is_run(job, dataset)]
    globs = job.options.globs
    names = [schema_check_name(d) for d in datasets if d.properties] + [c.name for d in datasets for c in d.checks]
    wanted = set(names if globs is None else ())
    for glob in globs or ([] if globs is None else [""]):
        matched = [name for name in names if name == glob or fnmatchcase(name, glob)]
        if not matched:
            raise UsageError(f"select {glob!r} matches no check of {job.contract.ref}. {suggest(glob, names)}")
        wanted.update(matched)
    chosen = (
        _Chosen(d, [c for c in d.checks if c.name in wanted], bool(d.properties) and schema_check_name(d) in wanted)
        for d in datasets
    )
    return [item for item in chosen if item.checks or item.with_schema]


def _is_run(job: Job, dataset: Dataset) -> bool:
    return job.table is None or dataset is job.own_dataset or job.stand_in(dataset.name, dataset.table) is not None


def _blank_report(backend: Backend, job: Job) -> Report:
    contract, own = job.contract, job.own_dataset
    others = [Skipped(d.name, f"Only {own.name} was given to check.") for d in contract.datasets if not _is_run(job, d)]
    return Report(
        contract.id,
        contract.version,
        own.name,
        results=[],
        skipped=[*contract.skipped, *others],
        owner=contract.owner,
        contract_checksum=contract.checksum,
        backend=backend.description,
        scope=job.options.where,
        select=job.options.globs or [],
        as_of=in_utc(job.options.as_of or job.run.clock()),
    )


def _finished(report: Report, results: list[Result]) -> Report:
    message = "Nothing was checked. Give the contract a rule that dq can run, or declare its columns."
    nothing = Result(f"{report.dataset}.contract", report.dataset, "schema", "blocking", "error", message, "a check")
    return replace(report, results=results or [nothing])


def _subject(session: Session, job: Job, dataset: Dataset, report: Report) -> Subject:
    is_own = dataset is job.own_dataset
    relation = _table(
        session, dataset.table, (job.table if is_own else None) or job.stand_in(dataset.name, dataset.table)
    )

    @cache
    def find_table(name: str) -> Relation:
        physical = next((other.table for other in job.contract.datasets if other.name == name), name)
        try:
            return _table(session, physical, job.stand_in(name, physical), beside=relation.name)
        except BackendError as error:
            raise Unmeasurable(str(error)) from None

    place = _place(session, relation)
    subject = Subject(
        relation,
        session.dialect,
        names=(dataset.name, dataset.table),
        find_table=find_table,
        as_of=report.as_of,
        run=job.run,
        declared={declared.name: declared.column for declared in dataset.properties},
        where=job.options.where,
        existing=job.existing if is_own else None,
        history=lambda: job.history(replace(report, dataset=dataset.name, table=place)),
        untrusted=job.untrusted,
        tuned=job.tuned,
    )
    subject.new_rows = job.new_rows(session, subject) if is_own and job.new_rows else None
    if subject.new_rows is not None and job.tuned:
        session.prefer_indexes()
    return subject


def _place(session: Session, relation: Relation) -> TableRef | None:
    return None if session.backend.is_attached(relation.name) else session.backend.ref(relation.name)


def _table(session: Session, name: str, given: TableName | None, beside: TableName | None = None) -> Relation:
    found = session.find(given) if given else session.find_named(name)
    if not found and not given and beside and not TableName.parse(name).schema:
        # A pipeline's tables all go to its default schema, which need not be the connection's own.
        found = session.find(replace(beside, name=TableName.parse(name).name))
    if found:
        return found
    hint = "For a frame or a file, pass it as tables={name: frame}." if session.backend.is_scratch else ""
    raise Unmeasurable(f"There is no table {given or name} in {session.backend.description}. {hint}".strip())
