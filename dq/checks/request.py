"""What the engine is asked to do, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from dq.backends.base.session import Session
from dq.checks.row_hints import RowHint
from dq.contracts.contract import Contract
from dq.contracts.model import Dataset
from dq.core.check_options import CheckOptions
from dq.core.names import TableName, matching
from dq.core.report import Report
from dq.core.run import RunContext
from dq.metrics.baselines import EarlierRun
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql.build import Sql


@dataclass(frozen=True)
class Job:
    contract: Contract
    options: CheckOptions = field(default_factory=CheckOptions)
    run: RunContext = field(default_factory=RunContext)
    table: TableName | None = None
    """The table that stands for one of the contract's datasets. With None, each is checked under its own name."""
    dataset: Dataset | None = None
    """Which one `table` stands for; the contract's own if None. The others are listed as not checked."""
    stand_ins: Mapping[str, TableName] = field(default_factory=dict)
    """Tables for the other datasets, by their names in the contract."""
    existing: Sql | None = None
    """For a batch that joins a table: a query for that table's other rows, with the batch's columns in order."""
    new_rows: Callable[[Session, Subject], Sql | None] | None = None
    """For an incremental run: which rows the row rules judge."""
    history: Callable[[Report], Sequence[EarlierRun]] = lambda report: ()
    """The runs that came before the one that this report, still without results, describes."""
    only: Literal["rows", "table"] | None = None
    """Run only the checks of this level, and `schema`."""
    untrusted: bool = False
    """The contract came over the API, so its SQL may only read tables with common functions."""
    position: str | None = None
    """The pseudo-column that tells the rows of `table` apart, if its bad rows will be set apart."""
    samples: bool = True
    tuned: bool = True
    """False runs the plain plan, which the tuned one must agree with."""
    progress: Callable[[str], None] = lambda step: None

    @property
    def own_dataset(self) -> Dataset:
        return self.dataset or self.contract.datasets[0]

    def stand_in(self, *names: str) -> TableName | None:
        found = (match for name in names for match in matching(name, self.stand_ins))
        return next((self.stand_ins[name] for name in found), None)


@dataclass(frozen=True)
class Evaluation:
    report: Report
    subject: Subject | None = None
    """The job's own table; None if it could not be read."""
    bad_rows: Mapping[str, BadRows] = field(default_factory=dict)
    """By check name, for that table's row checks that ended in `fail`: the rows that quarantine holds."""
    sensitive: frozenset[str] = frozenset()
    """That table's columns whose values must be masked."""
    row_hints: Mapping[str, RowHint] = field(default_factory=dict)
    """For some of `bad_rows`, a quicker way to them."""


def dataset_for(contract: Contract, table: str) -> Dataset:
    """The contract's dataset of that table's name, else its own."""
    wanted = TableName(table)
    named = (d for d in contract.datasets if any(wanted.could_be(TableName.parse(n)) for n in (d.table, d.name)))
    return next(named, contract.datasets[0])
