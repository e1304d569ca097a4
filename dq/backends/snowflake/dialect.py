"""Snowflake's SQL: its types, and the expressions that differ from other engines'."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import Decimal
from typing import ClassVar

from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect
from dq.backends.snowflake.nested import SnowflakeNestedSql
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_REGEX = regex.Flavour(
    escape=lambda code: f"\\x{code:02X}" if code < 0x80 else chr(code),
    start="^",
    end="$",
    group="(",
    lookaround=False,
    ascii_boundaries=True,
)


class SnowflakeDialect(WarehouseDialect):
    name = "snowflake"
    nested = SnowflakeNestedSql()
    types: ClassVar[dict[Kind, str]] = {
        "text": "VARCHAR",
        "integer": "NUMBER(38, 0)",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP_TZ",
        "binary": "BINARY",
        "json": "VARIANT",
    }

    def stored_name(self, name: str) -> str:
        return name.upper() if _PLAIN_NAME.fullmatch(name) else name

    def rewrite(self, node: Sql) -> Sql:
        if node.parent is None:
            self._fold_aliases(node)
        if isinstance(node, exp.Identifier) and node.name.startswith("dq_") and not isinstance(node.parent, exp.Table):
            # Upper case, so that users can name dq's own columns, such as a quarantine table's, without quotes.
            node.set("this", node.name.upper())
        return super().rewrite(node)

    def column(self, name: str, type: str, *, never_null: bool = False) -> Column:
        column = super().column(name, type, never_null=never_null)
        return replace(column, kind="integer") if column.scale == 0 else column

    def json_text(self, column: Column) -> Sql:
        return build.call("TO_JSON", column.sql)

    def hex(self, value: Sql) -> Sql:
        return build.call("HEX_ENCODE", value)

    def summable(self, column: Column) -> Sql:
        if column.scale is None:
            return super().summable(column)
        return build.cast(column.sql, f"NUMBER(38, {column.scale})")

    def random(self) -> Sql:
        # RANDOM() alone is a 64-bit integer.
        return build.call("UNIFORM", self.double(build.number(0)), self.double(build.number(1)), build.call("RANDOM"))

    def matches(self, text: Sql, pattern: str) -> Sql:
        # REGEXP_LIKE matches the whole value.
        anywhere = f".*({regex.rewritten(pattern, _REGEX)}).*"
        return build.call("REGEXP_LIKE", text, build.text(anywhere), build.text("s"))

    def percentile(self, value: Sql, percent: int) -> Sql:
        percentile = build.call("PERCENTILE_DISC", build.number(Decimal(percent) / 100))
        return exp.WithinGroup(this=percentile, expression=exp.Order(expressions=[value]))

    def is_nan(self, value: Sql) -> Sql:
        return exp.EQ(this=value, expression=self.double(build.text("NaN")))

    def _fold_aliases(self, tree: Sql) -> None:
        """Upper-case table aliases. An alias is the contract's name for a table, which users' SQL writes unquoted."""
        aliases = [alias.this for alias in tree.find_all(exp.TableAlias) if not isinstance(alias.parent, exp.CTE)]
        unaliased = {table.name for table in tree.find_all(exp.Table) if not table.alias}
        folded = {alias.name for alias in aliases if alias} - unaliased
        for name in (*aliases, *(column.args.get("table") for column in tree.find_all(exp.Column))):
            if name and name.name in folded:
                name.set("this", self.stored_name(name.name))
