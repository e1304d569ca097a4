"""A contract for each table that matches a pattern, written into a folder. No file is ever overwritten."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Literal

from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.backends.table_patterns import tables_matching, tables_meant
from dq.contracts.contract import load_path
from dq.contracts.edit.draft import id_from
from dq.contracts.edit.editing import from_draft
from dq.contracts.folder import ContractFile
from dq.core.errors import BackendError, ContractError, UsageError
from dq.core.names import TableName
from dq.service.authoring.answers import Profile
from dq.service.authoring.profile import profile_of, suggested_draft
from dq.service.authoring.sensitive_columns import SensitiveColumns, marking_contracts
from dq.service.failures import cause_of


@dataclass(frozen=True)
class Onboarded:
    table: TableName
    outcome: Literal["written", "kept", "failed"]
    path: Path | None = None
    """The new file, or the one that was there."""
    profile: Profile | None = None
    error: str | None = None


class Onboarding:
    """The tables are listed at once, and profiled one by one as `run` is read."""

    def __init__(self, pattern: str, backend: str | None, output: Path) -> None:
        self._backend = resolve_backend(backend)
        self._output = output
        with self._backend.reading() as session:
            self.tables = tables_matching(session, pattern)
            if not self.tables:
                raise UsageError(f"No table matches {pattern} in {self._backend.description}.")
            try:
                output.mkdir(parents=True, exist_ok=True)
                # Some file systems ignore letter case.
                self._taken_ids = {path.name.casefold() for path in output.iterdir() if _is_in_use(path)}
            except OSError as error:
                raise UsageError(f"Contracts cannot be written to {output}: {error.strerror}.") from None
            self._existing = dict(self._contracts_in_output(session))
        self._marking = marking_contracts()

    def run(self) -> Iterator[Onboarded]:
        for table in self._backend.kept_open_for(self.tables):
            if table in self._existing:
                yield Onboarded(table, "kept", self._existing[table])
                continue
            try:
                found = self._profile(table)
                yield Onboarded(table, "written", self._write(table, found), found)
            except Exception as error:
                yield Onboarded(table, "failed", error=cause_of(error))

    def _contracts_in_output(self, session: Session) -> Iterator[tuple[TableName, Path]]:
        """A file that does not load is taken to be that of the table whose name it has."""
        for file in sorted(filter(None, map(ContractFile.at, self._output.glob("*/*")))):
            tables = [table for table in self.tables if file.id in _natural_ids(table)]
            with suppress(ContractError, BackendError):
                contract = load_path(file.path)
                datasets = () if contract.is_abstract else contract.datasets
                tables = [table for each in datasets for table in tables_meant(session, each.table, self.tables)]
            yield from ((table, file.path) for table in tables)

    def _profile(self, name: TableName) -> Profile:
        # A session of its own, so that no lock or snapshot is held for the whole run.
        with self._backend.reading() as session:
            table = session.find(name)
            if table is None or not table.columns:
                raise BackendError("It is gone, or has no column that this login may see.")
            known = SensitiveColumns(session, self._marking)
            return profile_of(session, table, str(name), known.of(table), why_marked=known.notes(table))

    def _write(self, table: TableName, found: Profile) -> Path:
        plain, with_schema = _natural_ids(table)
        ids = chain([plain, with_schema], (f"{with_schema[:190]}_{number}" for number in count(2)))
        id = next(id for id in ids if id.casefold() not in self._taken_ids)
        text = from_draft(suggested_draft(found).model_copy(update={"id": id})).text
        path = self._output / id / f"{id}.v1.yaml"
        path.parent.mkdir(exist_ok=True)
        file = path.open("x", encoding="utf-8")
        try:
            with file:
                file.write(text)
        except BaseException:
            path.unlink()  # The next run would keep half a contract.
            raise
        self._taken_ids.add(id.casefold())
        return path


def _natural_ids(table: TableName) -> tuple[str, str]:
    return id_from(table.name), id_from("_".join(table.parts))


def _is_in_use(path: Path) -> bool:
    return not path.is_dir() or any(path.iterdir())
