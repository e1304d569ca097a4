"""Databricks's SQL: its types, and the expressions that differ from other engines'."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import ClassVar

from dq.backends.base.dialect import WarehouseDialect, braced_escape
from dq.backends.databricks.nested import DatabricksNestedSql
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind

_REGEX = regex.Flavour(escape=braced_escape)


class DatabricksDialect(WarehouseDialect):
    name = "databricks"
    nested = DatabricksNestedSql()
    types: ClassVar[dict[Kind, str]] = {
        "text": "STRING",
        "integer": "BIGINT",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP",
        "binary": "BINARY",
    }

    def rewrite(self, node: Sql) -> Sql:
        if node.is_string and "${" in node.name:
            # Spark substitutes ${name} before it parses a statement, even inside quotes.
            return build.concatenated(*map(build.text, re.split(r"(?<=\$)(?=\{)", node.name)))
        return super().rewrite(node)

    def text(self, column: Column) -> Sql:
        return self.float_as_text(column.sql) if column.kind == "float" else super().text(column)

    def uncollated(self, text: Sql) -> Sql:
        return build.call("collate", text, build.text("UTF8_BINARY"))

    def json_text(self, column: Column) -> Sql:
        return build.call("to_json", column.sql)

    def hex(self, value: Sql) -> Sql:
        return build.call("hex", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        # Java may start a match in the middle of a surrogate pair. The prefix makes it advance by whole characters.
        sought = f"\\A(?s:.)*?(?:{regex.rewritten(pattern, _REGEX)})"
        return build.call("regexp_like", text, build.text(sought))

    def percentile(self, value: Sql, percent: int) -> Sql:
        return build.call("percentile_approx", value, build.number(Decimal(percent) / 100))

    def is_nan(self, value: Sql) -> Sql:
        return build.call("isnan", value)
