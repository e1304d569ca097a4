"""What only the rows can tell of a path into JSON: that it leads somewhere. A struct's type tells it beforehand."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from dq.checks.plan import Plan, Slot
from dq.rules.base import Rule
from dq.rules.elements import has_other_than, in_any_element
from dq.rules.measures import Measure, Verdict
from dq.rules.subject import Subject
from dq.sql import build, paths
from dq.sql.build import Sql
from dq.sql.errors import Unmeasurable
from dq.sql.fields import EACH, TableField, may_be_path


@dataclass(frozen=True)
class _Key:
    """An undeclared key, and the counts of the rows and of those that have it."""

    path: str
    rows: Slot
    with_key: Slot
    is_needed: bool
    """For a rule on the whole table. A row rule only warns, since the rows that had the key may have been held."""


@dataclass
class Guards:
    """The counts without which one check's verdict does not stand."""

    misread: list[tuple[Slot, str]] = field(default_factory=list)
    """Rows that it cannot judge, and what to say of them."""
    keys: list[_Key] = field(default_factory=list)

    def refuse_misread_rows(self) -> None:
        for slot, problem in self.misread:
            if rows := _count(slot):
                raise Unmeasurable(f"In {rows:,} {'row' if rows == 1 else 'rows'}, {problem}")

    def unless_vacuous(self, passed: Verdict) -> Verdict:
        """A pass on a key that no row has is no pass."""
        for key in self.keys:
            if _count(key.rows) and not _count(key.with_key):
                fix = "Fix the path, or declare the field if it may be absent."
                problem = f"No row has {key.path}, so nothing was verified. {fix}"
                if key.is_needed:
                    raise Unmeasurable(problem)
                return replace(passed, outcome="warn", observed=problem)
        return passed


class PathGuards:
    """Adds the counts to the plan's shared scan, each once."""

    def __init__(self, subject: Subject, plan: Plan) -> None:
        self._subject, self._plan, self._dialect = subject, plan, subject.dialect
        self._conditions: dict[Hashable, Sql] = {}

    def of(self, rule: Rule, judged: Sequence[TableField]) -> Guards:
        guards = Guards()
        for each in (*judged, *self._other_fields(rule)):
            if each.path.steps:
                guards.misread += self._wrong_kinds(rule, each)
                guards.keys += self._undeclared_key(rule, each)
        for each in rule.untyped_fields(self._subject):
            numbers = self._counted(("number", each.name), partial(self._has_number, each), self._scope(rule))
            fix = "Declare the logicalType of that field, or CAST it."
            guards.misread.append((numbers, f"{each.name} is a number, which would be compared as text. {fix}"))
        return guards

    def _other_fields(self, rule: Rule) -> Iterator[TableField]:
        for name in filter(may_be_path, rule.other_fields()):
            with suppress(Unmeasurable):  # Not every quoted name in an expression is a field.
                yield self._subject.field(name, in_lists=True)

    def _wrong_kinds(self, rule: Rule, read: TableField) -> Iterator[tuple[Slot, str]]:
        if rule.counts_nulls and not read.lists:
            return  # Such a row is a bad one.
        column = self._subject.column(read.path.column)
        for container, wanted in paths.json_containers(column, read.path.steps, self._dialect):
            # If that is declared, `type` finds such rows, and they can be held.
            if self._subject.logical_type(container) != wanted:
                is_other = partial(has_other_than, wanted, container, self._dialect)
                fix = f"Fix the path, or give {container.name} `logicalType: {wanted}` to make them bad rows."
                slot = self._counted((wanted, container.name), is_other, self._scope(rule))
                yield slot, f"{container.name} is not an {wanted}, so {read.name} cannot be read. {fix}"

    def _undeclared_key(self, rule: Rule, read: TableField) -> Iterator[_Key]:
        """The path's last key. A row that has it has the others too."""
        subject, steps = self._subject, read.path.steps
        while steps and steps[-1] is EACH:
            steps = steps[:-1]
        column = subject.column(read.path.column)
        member = paths.follow(column, steps, self._dialect, declared=True)
        is_declared = any(each.path.casefold() == member.name.casefold() for each in subject.declared_fields.values())
        if is_declared or not paths.has_free_key(member, self._dialect):
            return
        # Text outside the rule's `where` need not be JSON.
        scope = subject.scope(rule.where if column.kind == "text" else None, new_only=rule.level != "table")
        value = member.sql if member.json is None else member.json
        yield _Key(
            member.name,
            self._plan.add(Measure(scope=scope)),
            self._counted(("key", member.name), lambda: self._anywhere(member, build.not_null(value)), scope),
            is_needed=rule.level != "row",
        )

    def _has_number(self, read: TableField) -> Sql:
        return (
            build.never()
            if read.json is None
            else self._anywhere(read, self._dialect.nested.json_is(read.json, "number"))
        )

    def _anywhere(self, read: TableField, condition: Sql) -> Sql:
        return in_any_element([read], condition, self._dialect)

    def _scope(self, rule: Rule) -> Sql | None:
        return self._subject.scope(rule.where, new_only=rule.level != "table")

    def _counted(self, name: Hashable, condition: Callable[[], Sql], scope: Sql | None) -> Slot:
        if name not in self._conditions:
            self._conditions[name] = condition()
        return self._plan.add(Measure(when=self._conditions[name], scope=scope))


def _count(slot: Slot) -> int:
    if slot.error:
        raise Unmeasurable(slot.error)
    return int(str(slot.values.get(()) or 0))
