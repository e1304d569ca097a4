"""Making a `Check` from a rule's name and its parameters as they were written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dq.contracts.model import Check, Property
from dq.contracts.parse.notes import Entry, check_name
from dq.contracts.parse.yaml_text import inherited_from, line_of
from dq.rules import registry
from dq.rules.base import Rule
from dq.rules.builtin.type import OfType
from dq.sql.columns import physical_name


def strict_check(dataset: str, rule: str | type[Rule], params: Entry, column: str | None, **fields: Any) -> Check:
    """Raises `BadRule` unless the rule is understood."""
    built = registry.build(rule, params, column)
    fields.setdefault("dimension", built.dimension)
    fields |= _place(fields.get("entry"))
    name = check_name(dataset, built.name or "+".join(built.judged_columns(column)) or column, built.rule_name)
    return Check(fields.pop("name", name), built.rule_name, built, column, params, **fields)


def lenient_check(dataset: str, rule: str | type[Rule], params: Entry, column: str | None, **fields: Any) -> Check:
    """A rule that is not understood becomes a check that ends in `error`."""
    try:
        return strict_check(dataset, rule, params, column, **fields)
    except registry.BadRule as error:
        rule_name = rule if isinstance(rule, str) else rule.rule_name
        return broken_check(dataset, rule_name, str(error), column, params=params, **fields)


def broken_check(dataset: str, rule_name: str, problem: str, column: str | None, **fields: Any) -> Check:
    name = fields.pop("name", check_name(dataset, column, rule_name))
    return Check(name, rule_name, None, column, problem=problem, **_place(fields.get("entry")), **fields)


def _place(entry: Entry | None) -> dict[str, Any]:
    return {"line": line_of(entry), "inherited_from": inherited_from(entry)}


def deduplicated(checks: Iterable[Check], columns: Sequence[Property], taken: Counter[str]) -> Iterator[Check]:
    """The checks in the file's order, each with a unique name. A stated check replaces the same implied one."""
    declared = {column.name: column.column for column in columns}

    def subject(check: Check) -> tuple[str, frozenset[str]]:
        return check.rule_name, frozenset(physical_name(name, declared) for name in check.columns)

    # Shorthand comes last, so that it takes no name from a rule whose history is stored under it.
    ordered = sorted(
        (_with_declared_type(check, columns, declared) for check in checks),
        key=lambda check: (check.origin == "shorthand", not check.inherited_from, check.line),
    )
    covered = {subject(check) for check in ordered if check.origin != "implied" and check.rule}
    for check in ordered:
        if check.origin == "implied":
            if subject(check) in covered:
                continue
            covered.add(subject(check))
        taken[check.name] += 1
        yield check if taken[check.name] == 1 else replace(check, name=f"{check.name}.{taken[check.name]}")


def _with_declared_type(check: Check, columns: Sequence[Property], declared: Mapping[str, str]) -> Check:
    """A `type` rule that states no type takes its column's."""
    rule = check.rule
    if not isinstance(rule, OfType) or rule.logical_type or rule.format:
        return check
    each = next((each for each in columns if each.column == physical_name(check.column or "", declared)), None)
    if each is None or not (each.logical_type or each.format):
        return replace(check, rule=None, problem=f"No type is declared for {check.column}. Add a logicalType.")
    return replace(check, rule=rule.model_copy(update={"logical_type": each.logical_type, "format": each.format}))
