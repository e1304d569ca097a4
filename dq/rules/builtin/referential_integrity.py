from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from dq.rules.base import RowRule, either_column_or_columns
from dq.rules.measures import KeyLookup, Probe
from dq.rules.params import ColumnNames, DatasetName, Name, Names
from dq.rules.remote_keys import lacking_there
from dq.rules.roles import Role, Roles
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS
from dq.sql.dialect import Dialect
from dq.sql.fields import TableField


class ReferentialIntegrity(RowRule):
    """A row fails when its key is not in the other table. A key with a NULL part passes."""

    rule_name = "referentialIntegrity"
    dimension = "integrity"
    takes_column = "optional"
    parameter_roles: ClassVar[Roles] = {"columns": Role.COLUMNS}

    ref_dataset: DatasetName = Field(description="The other table.")
    ref_column: Name | None = Field(None, description="The key in the other table.")
    columns: ColumnNames | None = Field(None, description="A key of several columns, in this table.")
    ref_columns: Names | None = Field(None, description="A key of several columns, in the other table.")

    @property
    def _their_key(self) -> tuple[str, ...]:
        return self.ref_columns or ((self.ref_column,) if self.ref_column else ())

    def judged_columns(self, column: str | None) -> tuple[str, ...]:
        key = either_column_or_columns(column, self.columns)
        if not self._their_key or (self.ref_column and self.ref_columns):
            raise ValueError("needs either refColumn, or refColumns for a key of several columns")
        if len(key) != len(self._their_key):
            raise ValueError(f"has {len(key)} columns but {len(self._their_key)} refColumns. List as many of each")
        return key

    def other_datasets(self) -> tuple[str, ...]:
        return (self.ref_dataset,)

    def requirement(self) -> str:
        return f"found in {self.ref_dataset}.{'+'.join(self._their_key)}"

    def probe(self, subject: Subject, fields: Sequence[TableField]) -> Probe:
        return replace(super().probe(subject, fields), lists_values=subject.remote(self.ref_dataset) is not None)

    def test(self, subject: Subject, fields: Sequence[TableField]) -> Sql | KeyLookup:
        if remote := subject.remote(self.ref_dataset):
            scope = subject.scope(self.where, new_only=True)
            return lacking_there(subject, fields, scope, remote, list(map(remote.subject.field, self._their_key)))
        other, source = subject.other(self.ref_dataset)
        theirs = [subject.field(name, other) for name in self._their_key]
        pairs = [_comparable(ours, their, subject.dialect) for ours, their in zip(fields, theirs, strict=True)]
        listed = build.select(KeyLookup.parts([their for _, their in pairs]), source)
        return KeyLookup([ours for ours, _ in pairs], listed, bad_if_found=False)


def _comparable(ours: TableField, theirs: TableField, dialect: Dialect) -> tuple[Sql, Sql]:
    """Keys of different types are compared as text. Otherwise one engine would refuse and another would guess."""
    kinds = {ours.kind, theirs.kind}
    if ours.type == theirs.type or kinds == {"text"} or kinds <= NUMBERS or kinds <= MOMENTS:
        return dialect.key(ours), dialect.key(theirs)
    return dialect.exact(dialect.text(ours)), dialect.exact(dialect.text(theirs))
