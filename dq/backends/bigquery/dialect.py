"""BigQuery's SQL: its types, and the expressions that differ from other engines'."""

from __future__ import annotations

from decimal import Decimal
from typing import ClassVar

from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect
from dq.backends.bigquery.nested import BigQueryNestedSql
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Kind

_NUMERIC_DIGITS, _NUMERIC_SCALE = 29, 9


def decimal_type(digits: int, scale: int) -> str:
    return "NUMERIC" if digits <= _NUMERIC_DIGITS and scale <= _NUMERIC_SCALE else "BIGNUMERIC"


def _exact_decimal(value: Decimal) -> Sql:
    """An exact decimal. BigQuery reads a plain 0.1 as a float."""
    return build.cast(build.text(f"{value:f}"), decimal_type(value.adjusted() + 1, -int(value.as_tuple().exponent)))


class BigQueryDialect(WarehouseDialect):
    name = "bigquery"
    nested = BigQueryNestedSql()
    types: ClassVar[dict[Kind, str]] = {
        "text": "STRING",
        "integer": "INT64",
        "float": "FLOAT64",
        "boolean": "BOOL",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "DATETIME",
        "timestamptz": "TIMESTAMP",
        "binary": "BYTES",
    }

    def rewrite(self, node: Sql) -> Sql:
        if isinstance(node, exp.Literal) and isinstance(node.parent, exp.Mod) and node.is_number and not node.is_int:
            return _exact_decimal(Decimal(node.name))
        if isinstance(node, exp.Column) and not node.table and isinstance(node.this, exp.Identifier):
            # If a table and its column have the same name, the bare name means the whole row, which is never NULL.
            source = node.parent_select and node.parent_select.args.get("from_")
            if source and node.this.quoted and source.alias_or_name.lower() == node.name.lower():
                node.set("table", build.identifier(source.alias_or_name))
        return super().rewrite(node)

    def text(self, column: Column) -> Sql:
        return build.call("ST_ASTEXT", column.sql) if column.type == "GEOGRAPHY" else super().text(column)

    def json_text(self, column: Column) -> Sql:
        return build.when(build.not_null(column.sql), build.call("TO_JSON_STRING", column.sql))

    def hex(self, value: Sql) -> Sql:
        return build.call("TO_HEX", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("REGEXP_CONTAINS", text, build.text(pattern))

    def percentile(self, value: Sql, percent: int) -> Sql:
        percentiles = build.call("APPROX_QUANTILES", value, build.number(100))
        return exp.Bracket(this=percentiles, expressions=[build.number(percent)], offset=0, safe=True)

    def is_nan(self, value: Sql) -> Sql:
        return build.call("IS_NAN", value)

    def summable(self, column: Column) -> Sql:
        return build.cast(column.sql, "BIGNUMERIC") if column.kind == "integer" else column.sql

    def number(self, value: Decimal, like: Column) -> Sql:
        is_exact = like.kind == "decimal" or (like.kind == "integer" and abs(value) >= 2**63)
        return _exact_decimal(value) if is_exact else super().number(value, like)
