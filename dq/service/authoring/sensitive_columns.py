"""Which columns of a table are sensitive, when it is looked at under no contract or under a draft."""

from __future__ import annotations

import re
from functools import cached_property

from dq.backends.base.session import Session
from dq.checks.masking import marked_in, sensitive_columns
from dq.contracts import folder
from dq.contracts.contract import Contract, load_newest_valid
from dq.core.errors import StoreError
from dq.core.names import TableName
from dq.quarantine.masking import masked_columns
from dq.quarantine.table import DQ_COLUMNS, NEVER_SHOWN, QuarantineTable
from dq.sql.columns import Relation

# Their names do not say whose rows they have, or they have digests of whole rows.
_MASKED_WHOLE = re.compile(r"_dq_(stage|writes)_", re.IGNORECASE)
_COPIES = re.compile(r"^_tmp_|__quarantine|__refused_|__good_", re.IGNORECASE)
_PLAIN_BOOKKEEPING = set(DQ_COLUMNS) - set(NEVER_SHOWN)


class SensitiveColumns:
    """All names are case folded. A broken version of a contract unmasks nothing."""

    def __init__(self, session: Session, contracts: list[Contract] | None = None) -> None:
        """`contracts` are those of `marking_contracts`, for a caller that has many sessions."""
        self._session = session
        if contracts is not None:
            self._contracts = contracts

    def of(self, table: Relation) -> frozenset[str]:
        names = frozenset(column.name.casefold() for column in table.columns)
        if _MASKED_WHOLE.match(table.name.name):
            return names
        if not _COPIES.search(table.name.name):
            return self._by_contracts(table)
        # A long name is cut, and a copy may be in another schema, so every contract counts.
        found = self._when_held(table).union(*(_marked(contract, table) for contract in self._contracts))
        bookkeeping = {name for name in names if name.startswith("dq_")} - _PLAIN_BOOKKEEPING
        return found | bookkeeping if found else found

    def read_by(self, contract: Contract) -> frozenset[str]:
        """Of the contract's tables, and of any whose name occurs in one of its rules."""
        rules = [check.rule for check in contract.checks if check.rule]
        texts = [text for rule in rules for text in (*rule.written_sql(), *rule.other_datasets()) if text]
        written = " ".join(texts).casefold()
        tables = [self._session.find_named(dataset.table) for dataset in contract.datasets]
        tables += [
            self._session.find(t) for t in (self._session.tables() if texts else ()) if t.name.casefold() in written
        ]
        # A table in another catalog is not listed.
        named = (
            c for c in self._contracts if any(TableName.parse(d.table).name.casefold() in written for d in c.datasets)
        )
        return frozenset().union(*map(self.of, filter(None, tables)), *map(marked_in, named))

    @cached_property
    def _contracts(self) -> list[Contract]:
        return marking_contracts()

    def _by_contracts(self, table: Relation) -> frozenset[str]:
        """Those that describe the table, and those that it was written or checked under."""
        datasets = (dataset for contract in self._contracts for dataset in contract.datasets)
        described = (dataset for dataset in datasets if table.name.could_be(TableName.parse(dataset.table)))
        found = frozenset(name.casefold() for dataset in described for name in sensitive_columns(dataset, table))
        others = {contract.id: more for contract in self._contracts if (more := _marked(contract, table) - found)}
        if not others:
            return found

        from dq.store.checked_tables import contracts_run_on

        try:
            return found.union(*(others[id] for id in contracts_run_on(table.name, others)))
        except StoreError:
            return found.union(*others.values())

    def _when_held(self, table: Relation) -> frozenset[str]:
        """A quarantine table remembers them, also for a contract that is not in the folder."""
        held = QuarantineTable(self._session, table.name)
        batches = held.batches() if held.relation else ()
        masked = (masked_columns(batch.contract_id, table.columns, batch.origin) for batch in batches)
        return frozenset(name.casefold() for names in masked for name in names)


def marking_contracts() -> list[Contract]:
    """The folder's contracts that mark any column as sensitive."""
    loaded = map(load_newest_valid, {file.id for file in folder.all_files()})
    return [contract for contract in loaded if contract and marked_in(contract)]


def _marked(contract: Contract, table: Relation) -> frozenset[str]:
    """The table's columns that would be sensitive as any of the contract's datasets."""
    return frozenset(name.casefold() for dataset in contract.datasets for name in sensitive_columns(dataset, table))
