"""Marking each row of a table with the checks that it broke, for quarantine and `dq.split`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from dq.rules.measures import BadRows, KeyLookup
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Relation


@dataclass(frozen=True)
class Flags:
    """For `build.select([..., *flags.values], subject.source, joins=flags.joins)`, which has each row once."""

    values: list[Sql]
    """One for each check: 1 where the row broke it, else NULL."""
    joins: list[exp.Join]


def any_set(flags: Iterable[Sql]) -> Sql:
    """TRUE for a bad row and FALSE for a good one; never NULL."""
    tests = list(map(build.not_null, flags))
    return build.any_of(tests) if tests else build.never()


def flags_for(table: Relation, checks: Sequence[BadRows]) -> Flags:
    """Keys are looked up by joins: a subquery inside CASE would be run once for each row."""
    values, joins = [], []
    for index, bad_rows in enumerate(checks):
        condition = bad_rows.test
        if isinstance(condition, KeyLookup):
            listed = condition.listed if condition.listed.args.get("group") else condition.listed.distinct()
            names = [column.name for column in table.columns]
            keys, same, found = replace(condition, listed=listed).as_source(f"dq_keys_{index}", names)
            joins.append(exp.Join(this=keys, side="LEFT", on=same))
            condition = condition.bad_given(exp.Paren(this=build.not_null(found)))
        values.append(build.when(bad_rows.scope, build.when(condition, build.number(1))))
    return Flags(values, joins)
