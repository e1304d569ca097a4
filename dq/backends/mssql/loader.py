"""Loading files and frames into SQL Server."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from dq.backends.base.driver_loader import SpellingLoader
from dq.backends.base.writer import ColumnSpec
from dq.core.names import TableName
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column

_LONGEST_TEXT, _LONGEST_KEY = 4000, 450


class SqlServerLoader(SpellingLoader):
    def from_hex(self, text: Sql) -> Sql:
        return build.call("CONVERT", build.raw_type("VARBINARY(MAX)"), text, build.number(2))

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        super()._create(table, columns, [replace(spec, type=self._unicode(spec)) for spec in given])

    @staticmethod
    def _unicode(spec: ColumnSpec) -> str:
        """VARCHAR turns what its code page lacks into `?`, and a MAX type cannot be a key."""
        if not (text := re.fullmatch(r"n?((?:var)?char)\((\w+)\)|n?text", spec.type, re.IGNORECASE)):
            return spec.type
        if text[2] and text[2].isdecimal() and int(text[2]) <= _LONGEST_TEXT:
            return f"N{text[1].upper()}({text[2]})"
        return f"NVARCHAR({_LONGEST_KEY if spec.primary_key or spec.unique else 'MAX'})"
