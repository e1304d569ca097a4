from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field
from sqlglot import exp

from dq.rules import literals
from dq.rules.base import RowRule, either_column_or_columns
from dq.rules.measures import BadRows, KeyLookup, Measure, Probe
from dq.rules.params import ColumnNames
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column

COPIES = "dq_copies"


class Unique(RowRule):
    """A row fails when another has the same key; every such row counts. A key with a NULL part passes."""

    rule_name = "unique"
    dimension = "uniqueness"
    takes_column = "optional"
    compares_keys = True
    parameter_roles: ClassVar[Roles] = {"columns": Role.COLUMNS, "across": Role.LENIENT_BY_DEFAULT}

    columns: ColumnNames | None = Field(None, description="A key of several columns.")
    across: Literal["scope", "table"] = Field("scope", description="What the rows in `where` are compared with.")

    def judged_columns(self, column: str | None) -> tuple[str, ...]:
        return either_column_or_columns(column, self.columns)

    def requirement(self) -> str:
        return "no repeated key"

    def test(self, subject: Subject, columns: Sequence[Column]) -> KeyLookup:
        judged = subject.scope(self.where, new_only=True)
        if not subject.tuned or self._judges_all_it_compares(subject):
            return repeated_keys(subject, columns, self._compared_with(subject))
        # Only the keys of the judged rows matter, and an index can find their twins without grouping the table.
        key = [subject.dialect.key(column) for column in columns]
        among = KeyLookup(key, build.select(KeyLookup.parts(key), subject.source, judged), bad_if_found=True)
        return repeated_keys(subject, columns, self._compared_with(subject), among)

    def probe(self, subject: Subject, columns: Sequence[Column]) -> Probe:
        probe = super().probe(subject, columns)
        if not probe.measures["failed"].examples:
            return probe

        def with_these_keys(keys: Sequence[Sequence[Any]]) -> Sql:
            if not columns[1:]:
                return literals.among(columns[0], [str(part) for (part,) in keys], subject.dialect)
            return build.any_of(
                build.all_of(
                    literals.among(c, [str(part)], subject.dialect) for c, part in zip(columns, key, strict=True)
                )
                for key in keys
            )

        return replace(probe, some_bad_rows=with_these_keys)

    def extra_measures(self, subject: Subject, columns: Sequence[Column], bad_rows: BadRows) -> Mapping[str, Measure]:
        names = {column.name for column in columns}
        if subject.tuned and subject.existing is None and any(key <= names for key in subject.relation.unique_keys):
            return {"failed": Measure(when=build.never(), scope=bad_rows.scope)}
        if self.group_by or not self._judges_all_it_compares(subject):
            return {}
        # One pass: the copies of each repeated key add up to the bad rows, with no join back to the table.
        repeats = build.derived(self.test(subject, columns).listed, "dq_keys")
        copies = Measure("sum", build.column(COPIES), source=repeats)
        if not subject.tuned:
            return {"failed": copies}
        screen = _collisions(subject, columns, bad_rows.scope)
        return {"failed": replace(copies, alone=True, screen=screen, examples=_examples(subject, columns))}

    def _compared_with(self, subject: Subject) -> Sql | None:
        return subject.scope(self.where) if self.across == "scope" else None

    def _judges_all_it_compares(self, subject: Subject) -> bool:
        return subject.scope(self.where, new_only=True) is self._compared_with(subject) and subject.existing is None


def repeated_keys(
    subject: Subject, columns: Sequence[Column], scope: Sql | None, among: KeyLookup | None = None
) -> KeyLookup:
    key = [subject.dialect.key(column) for column in columns]
    listed = subject.select(
        [*KeyLookup.parts(key), build.named(build.count_rows(), COPIES)],
        BadRows(among or _complete(columns), scope),
        subject.whole(),
        group_by=key,
        having=exp.GT(this=build.count_rows(), expression=build.number(1)),
    )
    return KeyLookup(key, listed, bad_if_found=True)


def _examples(subject: Subject, columns: Sequence[Column]) -> tuple[Sql, ...]:
    """The listed key's parts, if SQL can spell them again. A date comes as text, since a driver may choke on one BC."""
    if not all(_is_spelt_exactly(column, subject) for column in columns):
        return ()
    parts = (replace(column, name=KeyLookup.part(index)) for index, column in enumerate(columns))
    return tuple(subject.dialect.text(part) if part.kind == "date" else part.sql for part in parts)


def _is_spelt_exactly(column: Column, subject: Subject) -> bool:
    """Whether its values come back from Python as the very same values. A char(n) comes back padded."""
    plain_text = column.kind == "text" and subject.dialect.text(column) is column.sql
    return plain_text or column.kind in ("integer", "decimal", "date")


def _complete(columns: Sequence[Column]) -> Sql:
    return build.all_of(build.not_null(column.sql) for column in columns)


def _collisions(subject: Subject, columns: Sequence[Column], scope: Sql | None) -> Sql | None:
    """Where no two rows share a fingerprint, no two share a key."""
    if (fingerprint := subject.dialect.fingerprint(columns)) is None:
        return None
    distinct = exp.Count(this=exp.Distinct(expressions=[fingerprint]))
    return subject.select([exp.Sub(this=build.count_rows(), expression=distinct)], BadRows(_complete(columns), scope))
