"""Which values of held rows are masked. It follows the contract as it is now."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from dq.checks.masking import sensitive_columns
from dq.contracts.broken_versions import broken_versions
from dq.contracts.contract import Contract, load_newest_valid
from dq.core.errors import ContractError
from dq.core.names import TableName
from dq.core.report import Row
from dq.core.secrets import MASK
from dq.quarantine.origin import Origin
from dq.quarantine.table import HeldBatch, QuarantineTable
from dq.sql.columns import Column, Relation


def masked_columns(contract_id: str | None, columns: Sequence[Column], origin: Origin | None = None) -> frozenset[str]:
    """A column that was sensitive when its rows were held stays so, unless the contract now lists it as not."""
    contracts = [load_newest_valid(contract_id) if contract_id else None]
    if origin and origin.contract_path and not contracts[0]:
        with suppress(ContractError):
            contracts.append(Contract.load(Path(origin.contract_path)))
    datasets = [dataset for contract in contracts if contract for dataset in contract.datasets]
    relation = Relation(TableName(""), tuple(columns))
    unloaded = [version.marks for version in broken_versions(contract_id or "")]
    masked = {name for dataset in (*datasets, *unloaded) for name in sensitive_columns(dataset, relation)}
    if origin:
        own = (dataset for dataset in datasets if dataset.name == origin.dataset)
        listed = {declared.column.casefold() for dataset in own for declared in dataset.properties}
        unlisted = {name.casefold() for name in origin.sensitive} - listed
        masked |= {column.name for column in columns if column.name.casefold() in unlisted}
    return frozenset(masked)


def masked_in(table: QuarantineTable, batches: Iterable[HeldBatch]) -> frozenset[str]:
    """The columns that are masked in the rows of any of these writes."""
    return frozenset(name for b in batches for name in masked_columns(b.contract_id, table.data_columns, b.origin))


def masked_again(samples: Sequence[Row], contract_id: str | None) -> list[Row]:
    """For the store's samples, which were masked as the contract was then."""
    names = {name for row in samples for name in row}
    masked = masked_columns(contract_id, [Column(name, "TEXT", "text") for name in names])
    return [{name: MASK if name in masked and v is not None else v for name, v in row.items()} for row in samples]
