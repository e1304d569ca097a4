"""Loading files and frames into SQL Server."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from dq.backends.base.driver_loader import LiteralLoader
from dq.backends.base.writer import ColumnSpec
from dq.core.names import TableName
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column

_MAX_TEXT_LENGTH, _MAX_KEY_LENGTH = 4000, 450


class SqlServerLoader(LiteralLoader):
    def from_hex(self, text: Sql) -> Sql:
        return build.call("CONVERT", build.raw_type("VARBINARY(MAX)"), text, build.number(2))

    def _create(self, table: TableName, columns: Sequence[Column], given: Sequence[ColumnSpec]) -> None:
        super()._create(table, columns, [replace(spec, type=self._unicode(spec)) for spec in given])

    @staticmethod
    def _unicode(spec: ColumnSpec) -> str:
        """A text type as NVARCHAR, because VARCHAR stores `?` for some characters. A key cannot be a MAX type."""
        if not (text := re.fullmatch(r"n?((?:var)?char)\((\w+)\)|n?text", spec.type, re.IGNORECASE)):
            return spec.type
        if text[2] and text[2].isdecimal() and int(text[2]) <= _MAX_TEXT_LENGTH:
            return f"N{text[1].upper()}({text[2]})"
        return f"NVARCHAR({_MAX_KEY_LENGTH if spec.primary_key or spec.unique else 'MAX'})"
