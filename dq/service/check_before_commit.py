"""Running someone's SQL in a transaction, which commits only if its tables then meet their contracts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from dq.backends.base.session import Session
from dq.checks.masking import masking_for
from dq.checks.runner import evaluate
from dq.contracts.contract import Contract
from dq.core import options, settings
from dq.core.check_options import CheckOptions
from dq.core.errors import CheckError, ContractViolation
from dq.core.names import TableName
from dq.core.report import Report
from dq.core.run import RunContext
from dq.core.table import Table
from dq.service.incremental import IncrementalRun
from dq.service.inputs import CheckInput, history
from dq.service.outcome import conclude, stops
from dq.writes.stage import table_lock

T = TypeVar("T")


@dataclass(frozen=True)
class TableCheck:
    locate: Callable[[Session], Table | None]
    """None stands for all the contract's datasets. It is asked again after the write, which may create the table."""
    contract: Contract
    options: CheckOptions
    run: RunContext
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class _Verdict:
    check: TableCheck
    report: Report
    incremental: IncrementalRun | None

    @property
    def stops(self) -> bool:
        return stops(self.report, self.check.options)

    def recorded(self, *, committed: bool) -> Report:
        """Raises if the report stops the run."""
        report = replace(self.report, published=committed, notes=[*self.report.notes, *self.check.notes])
        if not committed:
            note = "The write was rolled back, so it finds none of that write's rows."
            report = replace(report, results=[replace(r, sql_note=note) if r.sql else r for r in report.results])
        with masking_for(self.check.contract):
            report = conclude(report, None, self.check.options, self.check.run, "in_transaction").report
        if self.incremental and self.check.options.record and report.status != "fail":
            self.incremental.advance()
        return report


class _RollBack(Exception):
    pass


def check_before_commit(
    session: Session, write: Callable[[], T], checks: Sequence[TableCheck]
) -> tuple[T, list[Report]]:
    """`write` runs on the session's connection. Raises as `check` does, and then every table is as it was."""
    with ExitStack() as locks, suppress(_RollBack):
        _lock(session, checks, locks)
        with session.transaction():
            result = write()
            session.writer.fire_deferred_triggers()
            # The SQL may have changed the schema in which a name is looked for.
            _lock(session, checks, locks)
            with _checking(session) as reader:
                verdicts = [_verdict(reader, check) for check in checks]
            if any(verdict.stops for verdict in verdicts):
                raise _RollBack
            # Fails if a check's statement has spoilt the transaction. DuckDB's COMMIT would roll back without a word.
            session.query("SELECT 1")

    # A pass on rows that were then rolled back says nothing of the table, so it is not recorded.
    errors = []
    for verdict in (verdict for verdict in verdicts if verdict.stops):
        try:
            verdict.recorded(committed=False)
        except (ContractViolation, CheckError) as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return result, [verdict.recorded(committed=True) for verdict in verdicts]


def _lock(session: Session, checks: Sequence[TableCheck], locks: ExitStack) -> None:
    """Two writers that cannot see each other's rows could both pass a check of keys."""
    names = []
    for check in checks:
        if table := check.locate(session):
            names.append(TableName(table.name, table.metadata.schema))
        else:
            names += [found.name for each in check.contract.datasets if (found := session.find_named(each.table))]
    for name in sorted(names, key=str) or [TableName(checks[0].contract.dataset)]:
        locks.enter_context(table_lock(session, name))


@contextmanager
def _checking(session: Session) -> Iterator[Session]:
    if session.capabilities.sets_zone_in_transaction:
        session.use_utc()
    session.timeout_s = settings.get(options.STATEMENT_TIMEOUT_S)
    try:
        with session.reading_own_writes() as reader:
            yield reader
    finally:
        session.timeout_s = 0


def _verdict(session: Session, check: TableCheck) -> _Verdict:
    data = CheckInput.of(check.locate(session), check.contract, check.options, session.backend)
    request, table = data.request(check.run), data.resolve(session)
    incremental = IncrementalRun(request, data.value) if check.options.incremental else None
    report = evaluate(session, request, incremental.narrowed(session, table) if incremental else table, history).report
    return _Verdict(check, incremental.described(report) if incremental else report, incremental)
