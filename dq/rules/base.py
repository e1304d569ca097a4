"""What every rule is: an immutable model of its parameters that builds the SQL of its check."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, ClassVar, Literal, cast

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from sqlglot import exp

from dq.core.errors import DqError
from dq.core.names import TableName
from dq.rules import elements
from dq.rules.measures import BadRows, KeyLookup, Measure, Outcome, Probe, Values, Verdict
from dq.rules.params import TOKEN, Amount, ColumnNames, Name, Percent, Scope
from dq.rules.roles import TOLERANCES, Role, Roles
from dq.rules.subject import Subject
from dq.sql import guard
from dq.sql.build import Sql
from dq.sql.fields import TableField

Level = Literal["row", "table", "run"]
"""What a rule gives a verdict on: each row, the table as a whole, or this run beside earlier ones."""


class _DefaultLevel:
    """Hidden on the class, where pydantic would take it for the default of a plugin's own parameter `level`."""

    def __init__(self, level: Level) -> None:
        self._level = level

    def __get__(self, rule: Rule | None, owner: type) -> Level:
        if rule is None:
            raise AttributeError("level")
        return self._level


class Params(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True
    )

    parameter_roles: ClassVar[Roles] = {}
    """How two versions compare. Each class lists its own parameters, and inherits the roles of the rest."""

    @classmethod
    def role_of(cls, parameter: str) -> Role:
        """The role of the parameter that a contract calls by this name."""
        for base in cls.__mro__:
            declared: Roles = vars(base).get("parameter_roles", {})
            for name, role in declared.items():
                if cls.model_fields[name].alias == parameter:
                    return role
        return Role.UNKNOWN

    def implied_bounds(self) -> Mapping[Role, Decimal]:
        """The bounds that apply because none is stated."""
        return {}


class Rule(Params):
    """A subclass's docstring and fields are shown in the editor and in the manual."""

    rule_name: ClassVar[str]
    dimension: ClassVar[str] = "validity"
    takes_column: ClassVar[Literal["required", "optional", "never"]] = "required"
    level: ClassVar[Level] = cast(Level, _DefaultLevel("table"))
    """A rule whose level depends on its parameters makes this a property."""
    compares_keys: ClassVar[bool] = False
    """Whether it looks for duplicate keys, so that a row which stays in the target can make a new row bad."""
    counts_nulls: ClassVar[bool] = False
    """Whether its bad rows are exactly those where the column is NULL."""
    parameter_roles: ClassVar[Roles] = {"name": Role.LABEL}

    name: Name | None = Field(None, description="A label for the check's name, in place of its column.")
    where: Scope | None = Field(None, description="A SQL condition: only these rows are checked.")
    group_by: ColumnNames | None = Field(None, description="Columns to group by: each group gets its own verdict.")

    def judged_columns(self, column: str | None) -> tuple[str, ...]:
        """The columns that the rule checks when it is put on `column`. Raises ValueError if that is not valid."""
        if column is None and self.takes_column == "required":
            raise ValueError("needs a column. Add `property: <column>`")
        return (column,) if column and self.takes_column != "never" else ()

    def other_datasets(self) -> tuple[str, ...]:
        """The tables that its parameters name."""
        return ()

    def written_sql(self) -> tuple[str | None, ...]:
        """The SQL that the user wrote in its parameters. When a shared statement times out, this is run apart."""
        return (self.where,)

    def tables_read(self) -> list[TableName]:
        """The tables that its parameters name, and those in its SQL as far as that can be parsed."""
        tables = [TableName.parse(name) for name in self.other_datasets()]
        for sql in filter(None, self.written_sql()):
            with suppress(DqError):
                tables += map(_name_of, _tables_in(sql))
        return tables

    def reads_other_rows(self, own: Sequence[TableName]) -> bool:
        """Whether a row's verdict looks up other rows of its own table, whose names are `own`.

        Holding some rows can then make others bad, such as the children of a held parent.
        """
        if any(name.could_be(TableName.parse(other)) for other in self.other_datasets() for name in own):
            return True
        return any(_selects_from(text, own) for text in self.written_sql() if text)

    @property
    def keeps_one_row(self) -> bool:
        """Whether one row of each repeated key passes."""
        return False

    @property
    def judges_the_count(self) -> bool:
        """Whether it can pass with some bad rows. Holding other rows may then push their share over the bound."""
        return self.tolerates_bad_rows

    @property
    def tolerates_bad_rows(self) -> bool:
        return any(self.role_of(name) in TOLERANCES for name in self.effective_parameters())

    @property
    def checks_elements(self) -> bool:
        """Whether its column may be a path through a list, such as `lines[*].qty`."""
        return False

    def other_fields(self) -> tuple[str, ...]:
        """The columns and paths that it reads beside those that it judges, as far as its parameters show them."""
        return tuple(self.group_by or ())

    def untyped_fields(self, subject: Subject) -> Sequence[TableField]:
        """The JSON values that it reads as text for want of a type, so that a number would be misjudged."""
        return ()

    def effective_parameters(self) -> dict[str, Any]:
        """The parameters that have a value, stated or by default, under their names in a contract."""
        values = {field.alias or name: getattr(self, name) for name, field in type(self).model_fields.items()}
        sql = self.written_sql()
        return {
            name: value.strip() if isinstance(value, str) and value in sql else value
            for name, value in values.items()
            if value is not None
        }

    @abstractmethod
    def expected(self) -> str:
        """What a pass means, in a few words."""

    @abstractmethod
    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        """What to measure. Raises `Unmeasurable` if the table or the engine does not allow it."""

    def groups(self, subject: Subject) -> tuple[Sql, ...]:
        return tuple(subject.dialect.key(subject.field(name)) for name in self.group_by or ())

    def per_group(self, subject: Subject, measures: Mapping[str, Measure]) -> Mapping[str, Measure]:
        groups = self.groups(subject)
        return {name: replace(measure, group_by=groups) for name, measure in measures.items()} if groups else measures


class Tolerances(Params):
    parameter_roles: ClassVar[Roles] = {
        "warn_if_greater_than": Role.WARN_TOLERANCE,
        "fail_if_greater_than": Role.FAIL_TOLERANCE,
        "warn_if_percent_greater_than": Role.WARN_TOLERANCE,
        "fail_if_percent_greater_than": Role.FAIL_TOLERANCE,
    }

    warn_if_greater_than: Amount | None = Field(None, description="Warn above this many bad rows.")
    fail_if_greater_than: Amount | None = Field(None, description="Fail above this many bad rows.")
    warn_if_percent_greater_than: Percent | None = Field(None, description="Warn above this percentage of bad rows.")
    fail_if_percent_greater_than: Percent | None = Field(None, description="Fail above this percentage of bad rows.")

    def _limits(self) -> list[tuple[Outcome, Decimal, bool]]:
        limits: list[tuple[Outcome, Decimal | None, bool]] = [
            ("fail", self.fail_if_greater_than, False),
            ("fail", self.fail_if_percent_greater_than, True),
            ("warn", self.warn_if_greater_than, False),
            ("warn", self.warn_if_percent_greater_than, True),
        ]
        return [(outcome, limit, is_percent) for outcome, limit, is_percent in limits if limit is not None]

    @property
    def has_tolerance(self) -> bool:
        return bool(self._limits())

    def outcome(self, failed: int, scanned: int) -> Outcome:
        if not self.has_tolerance:
            return "breach" if failed else "pass"
        for outcome, limit, is_percent in self._limits():
            if failed > Fraction(limit) * (Fraction(scanned, 100) if is_percent else 1):
                return outcome
        return "pass"

    def with_tolerances(self, expected: str) -> str:
        stated = [
            f"{outcome} over {limit:f}{'%' if is_percent else ''}" for outcome, limit, is_percent in self._limits()
        ]
        return f"{expected} ({', '.join(stated)})" if stated else expected


class RowRule(Tolerances, Rule):
    """A rule that checks each row. A row passes if its test is NULL: finding NULLs is left to `notNull`."""

    level: ClassVar[Level] = cast(Level, _DefaultLevel("row"))
    compares_values: ClassVar[bool] = True
    """Whether `test` is built once for each type that a value inside JSON may have. If not, it gets its text."""
    parameter_roles: ClassVar[Roles] = {"where": Role.ROW_FILTER}

    @property
    def checks_elements(self) -> bool:
        return True

    @abstractmethod
    def requirement(self) -> str:
        """What each row must be, in a few words, such as `not NULL`."""

    @abstractmethod
    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql | KeyLookup:
        """TRUE for a bad row, or for a bad element if a field is in a list."""

    def extra_measures(
        self, subject: Subject, fields: Sequence[TableField], bad_rows: BadRows
    ) -> Mapping[str, Measure]:
        """More measures for `verdict` to read. One named `failed` replaces the usual count of bad rows."""
        return {}

    def expected(self) -> str:
        return self.with_tolerances(self.requirement())

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        scope = subject.scope(self.where, new_only=True)
        bad_rows = BadRows(self.row_test(subject, fields, scope), scope)
        measures = {
            "scanned": Measure(scope=bad_rows.scope),
            "failed": Measure(when=bad_rows.test, scope=bad_rows.scope),
            **self.extra_measures(subject, fields, bad_rows),
        }
        return Probe(self.per_group(subject, measures), self.verdict, bad_rows)

    def row_test(self, subject: Subject, fields: Sequence[TableField], scope: Sql | None) -> Sql | KeyLookup:
        if self.compares_values and len(fields) == 1:
            test = elements.typed_test(fields[0], lambda typed: self.test(subject, [typed]), subject.dialect)
        else:
            test = self.test(subject, fields)
        return elements.row_test(subject, fields, test, scope)

    def verdict(self, values: Values) -> Verdict:
        failed, scanned = int(values["failed"] or 0), int(values["scanned"])
        return Verdict(self.outcome(failed, scanned), str(failed), scanned, failed)


def _selects_from(sql: str, names: Sequence[TableName]) -> bool:
    """Where the parsed SQL cannot tell, any mention of a name counts: one check too many only costs time."""
    mentioned = any(name.name.casefold() in sql.casefold() for name in names)
    try:
        tables = _tables_in(sql)
    except DqError:
        return mentioned
    if mentioned and not all(isinstance(table.this, exp.Identifier) for table in tables):
        return True  # A table function, such as DuckDB's query_table('orders').
    return any(name.could_be(_name_of(table)) for table in tables for name in names)


def _tables_in(sql: str) -> list[exp.Table]:
    return list(guard.parse_any(TOKEN.sub("0", sql)).find_all(exp.Table))


def _name_of(table: exp.Table) -> TableName:
    return TableName(table.name, table.db or None, table.catalog or None)


def either_column_or_columns(column: str | None, columns: Sequence[str] | None) -> tuple[str, ...]:
    if columns and column and column not in columns:
        raise ValueError(f"is on the column {column!r}, which its `columns` leave out. Keep one of the two")
    if not (columns or column):
        raise ValueError("needs a column. Add `property: <column>`, or `columns` for a key of several")
    return tuple(columns or [column or ""])
