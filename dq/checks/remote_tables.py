"""The tables in `tables=` that are on other connections. Each is read on its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.backends.lookup import require_table
from dq.checks.executor import Executor
from dq.checks.plan import Plan, Slot
from dq.checks.request import CheckRequest, RemoteTable, ResolvedTable
from dq.contracts.model import Dataset
from dq.core.errors import BackendError
from dq.core.names import TableName
from dq.core.table import Metadata, Table
from dq.rules.measures import Measure, Skip
from dq.rules.subject import OnAnotherConnection, Remote, Subject
from dq.sql.build import Sql
from dq.sql.columns import Relation
from dq.sql.errors import Unmeasurable


class RemoteTables:
    """For one dataset's checks. Without `reads_rows`, only the catalogs are read."""

    def __init__(
        self, session: Session, request: CheckRequest, table: ResolvedTable, as_of: datetime, *, reads_rows: bool
    ) -> None:
        self._session: Session | None = session
        self._backend = session.backend
        self._request = request
        self._table = table
        self._as_of = as_of
        self._reads_rows = reads_rows
        self._found: dict[str, Remote] = {}
        self._plans: dict[str, tuple[Backend, Plan, list[Slot]]] = {}

    def refuse(self, name: str) -> None:
        """For a rule that would look for this table on its own connection, and might find another of its name."""
        if given := self._given(name):
            raise OnAnotherConnection(name, given.backend.description)

    def find(self, name: str) -> Remote | None:
        if name not in self._found and (given := self._given(name)):
            subject = self._subject(name, given)
            self._found[name] = Remote(subject, partial(self._query, given.backend), self._query_here)
            self._plans[name] = given.backend, Plan(subject), []
        return self._found.get(name)

    def add(self, name: str, measure: Measure) -> Slot:
        _, plan, slots = self._plans[name]
        slots.append(plan.add(measure))
        return slots[-1]

    def fill(self) -> None:
        """Give each added slot its values or its error."""
        # A rule may be asked for its bad rows again, after the check's session has ended.
        self._session = None
        for backend, plan, slots in self._plans.values():
            try:
                if slots:
                    with backend.reading() as session:
                        Executor(session, plan).fill()
            except BackendError as error:
                for slot in slots:
                    slot.error = str(error)

    def _given(self, name: str) -> RemoteTable | None:
        dataset = self._dataset(name)
        return self._table.on_another_connection(name, *((dataset.name, dataset.table) if dataset else ()))

    def _dataset(self, name: str) -> Dataset | None:
        return next((d for d in self._request.contract.datasets if name in (d.name, d.table)), None)

    def _subject(self, name: str, given: RemoteTable) -> Subject:
        @cache
        def find_table(other: str) -> Relation:
            named = self._given(other)
            if named and named.backend.address != given.backend.address:
                raise OnAnotherConnection(other, named.backend.description)
            with _reading(given.backend) as session:
                return require_table(session, named.table if named else Table(other))

        columns = (self._dataset(name) or self._request.own_dataset).properties
        relation = find_table(name)
        # A rule names its column as the contract does, and the other table may have either name.
        declared = {column.name: column.column for column in columns if relation.find(column.column)}
        request = self._request
        return Subject(
            relation,
            given.backend.dialect,
            (name,),
            find_table,
            self._as_of,
            request.run,
            declared,
            tuned=request.tuned,
        )

    def _query(self, backend: Backend, queries: Iterable[Sql]) -> Sequence[Sequence[Any]]:
        with _reading(backend) as session:
            return [row for query in queries for row in session.query(query).rows]

    def _query_here(self, query: Sql) -> Sequence[Sequence[Any]]:
        if not self._reads_rows:
            raise Skip("Its SQL lists the keys that the other connection lacks, so it depends on the rows.")
        if self._session is None:
            return self._query(self._backend, [query])
        try:
            return self._session.query(query).rows
        except BackendError as error:
            raise Unmeasurable(str(error)) from None


@contextmanager
def at_home(
    session: Session, request: CheckRequest, table: ResolvedTable, dataset: Dataset
) -> Iterator[tuple[Session, ResolvedTable]]:
    """A session on the connection that has this dataset, and the given tables as they are seen from there."""
    home = None if dataset is request.own_dataset else table.on_another_connection(dataset.name, dataset.table)
    if home is None:
        yield session, table
        return
    here = {**table.others, **({request.own_dataset.name: table.name} if table.name else {})}
    given = {name: RemoteTable(session.backend, _as_table(place)) for name, place in here.items()} | dict(table.remote)
    beside = {name: other for name, other in given.items() if other.backend.address == home.backend.address}
    with home.backend.reading() as there:
        others = {name: require_table(there, other.table).name for name, other in beside.items()}
        remote = {name: other for name, other in given.items() if name not in beside}
        yield there, replace(table, others=others, remote=remote)


def _as_table(name: TableName) -> Table:
    return Table(name.name, metadata=Metadata(name.schema, name.catalog))


@contextmanager
def _reading(backend: Backend) -> Iterator[Session]:
    try:
        with backend.reading() as session:
            yield session
    except BackendError as error:
        raise Unmeasurable(str(error)) from None
