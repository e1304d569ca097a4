"""The arguments of `dq.publish` that mean the same in a task and in a script."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dq.airflow.contracts.bound_contract import Guard, guard_of
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError, suggest
from dq.core.table import Table, as_table, contract_address

ON_RERUN = ("refuse", "add", "skip")


@dataclass(frozen=True)
class Publication:
    contract: Any
    check_options: Mapping[str, Any]
    """Only those that were given. They go over the options that are bound to the target."""
    how: Mapping[str, Any]
    """Fields of `Write`."""

    @classmethod
    def of(
        cls, contract: Any, check_options: Mapping[str, Any], if_exists: str, keys: Sequence[str] | None, on_rerun: str
    ) -> Publication:
        CheckOptions(**check_options)
        choices = {"if_exists": (if_exists, ("replace", "append", "merge")), "on_rerun": (on_rerun, ON_RERUN)}
        for name, (value, allowed) in choices.items():
            if value not in allowed:
                raise UsageError(f"{name} cannot be {value!r}. {suggest(str(value), allowed)}")
        if (if_exists == "merge") != bool(keys):
            raise UsageError('if_exists="merge" and keys go together, as in if_exists="merge", keys=["id"].')
        how: dict[str, Any] = {"if_exists": if_exists, "on_rerun": on_rerun}
        if keys:
            how |= {"keys": (keys,) if isinstance(keys, str) else tuple(keys), "if_conflicts": "update"}
        return cls(contract, check_options, how)

    def bound(self, target: Any) -> Table:
        """The target, with the contract and the options that its rows must meet."""
        if not (table := as_table(target)):
            raise UsageError(f"The target of dq.publish must be a dq.Table, not {type(target).__name__}.")
        contracts = [each for each in (self.contract, table.contract) if each is not None]
        if len(addresses := set(map(contract_address, contracts))) > 1:
            raise UsageError(
                f"{table.name} would be published under {' and '.join(sorted(addresses))}, but a table is "
                "published under one contract. Keep one, and check the other with dq.check."
            )
        if contracts:
            options = replace(table.check_options or CheckOptions(), **self.check_options)
            return replace(table, contract=contracts[0], check_options=options)
        if unused := sorted(self.check_options.keys() - {"backend"}):
            raise UsageError(f"{unused[0]} needs a contract. Pass one to dq.publish, or bind one to {table.name}.")
        return table

    def backend_for(self, source: Any, target: Table) -> str | None:
        """For a target that names none."""
        guard = guard_of(target) or Guard(None, CheckOptions(**self.check_options))
        return (table.conn_id if (table := as_table(source)) else None) or guard.options.backend

    def __deepcopy__(self, _memo: object) -> Publication:
        return self
