"""Marking each row of a table with the checks that it broke, for quarantine and `dq.split`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from dq.core.names import unused
from dq.rules.probe import BadRows, KeyLookup
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation


@dataclass(frozen=True)
class Flags:
    """For `build.select([..., *flags.values], subject.source, joins=flags.joins)`, which has each row once."""

    values: list[Sql]
    """One for each check: 1 where the row broke it, else NULL."""
    joins: list[exp.Join]

    def any(self) -> Sql:
        """TRUE for a bad row and FALSE for a good one; never NULL."""
        return build.any_of(map(build.not_null, self.values)) if self.values else build.never()


def flags_for(table: Relation, checks: Sequence[BadRows]) -> Flags:
    """Keys are looked up by joins: a subquery inside CASE would be run once for each row."""
    values, joins = [], []
    for index, bad_rows in enumerate(checks):
        condition = bad_rows.test
        if isinstance(condition, KeyLookup):
            alias = f"dq_keys_{index}"
            listed, names = _keys_once(condition, [column.name for column in table.columns])
            theirs = [build.column(name, alias) for name in names]
            same = (exp.EQ(this=one, expression=other) for one, other in zip(theirs, condition.key, strict=True))
            joins.append(exp.Join(this=build.derived(listed, alias), side="LEFT", on=build.all_of(same)))
            condition = condition.bad_given(exp.Paren(this=build.not_null(build.column(names[0], alias))))
        values.append(build.when(bad_rows.scope, build.when(condition, build.number(1))))
    return Flags(values, joins)


def _keys_once(lookup: KeyLookup, taken: Sequence[str]) -> tuple[exp.Select, list[str]]:
    """A query for each listed key, and its names for the key's parts. No column of it is named like the table's."""
    listed = lookup.listed if lookup.listed.args.get("group") else lookup.listed.distinct()
    parts = [lookup.part(index) for index in range(len(lookup.key))]
    if all(unused(name, taken) == name for name in listed.named_selects):
        return listed, parts
    names = [unused(part, taken) for part in parts]
    return build.select(map(build.named, map(build.column, parts), names), build.derived(listed, "dq_listed")), names
