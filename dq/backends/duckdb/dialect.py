"""DuckDB's SQL: its types, and the expressions that differ from other engines'."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from dq.backends.duckdb.nested import DuckDBNestedSql
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, Column
from dq.sql.dialect import Dialect

_DECIMAL_DIGITS = 38


class DuckDBDialect(Dialect):
    name = "duckdb"
    nested = DuckDBNestedSql()

    def column(self, name: str, type: str, *, never_null: bool = False) -> Column:
        if type == '"NULL"':
            return Column(name, type, "null")
        # sqlglot knows neither a list of NULLs nor the type TIMESTAMPTZ_NS.
        if type.endswith("]"):
            return Column(name, type, "array", never_null=never_null)
        if type == "TIMESTAMPTZ_NS":
            return Column(name, type, "timestamptz", never_null=never_null)
        return super().column(name, type, never_null=never_null)

    def count_if(self, condition: Sql) -> Sql:
        if isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null):
            return exp.Sub(this=build.count_rows(), expression=exp.Count(this=condition.this))
        return build.call("count_if", condition)

    def number(self, value: Decimal, like: Column) -> Sql:
        # Such a number is larger than any value of the column, and casting it to the column's scale would overflow.
        too_wide = like.scale and value.adjusted() + like.scale >= _DECIMAL_DIGITS
        return self.double(build.text(str(value))) if too_wide else super().number(value, like)

    def text(self, column: Column) -> Sql:
        text = super().text(column)
        # Other engines write the float 12 as `12`, and pandas turns an integer column with a NULL into floats.
        return (
            build.call("regexp_replace", text, build.text(r"\.0$"), build.text("")) if column.kind == "float" else text
        )

    def held_text(self, column: Column) -> Sql:
        # A cast would write the strings '1' and '2' as [1, 2].
        is_strings = column.type == "VARCHAR[]"
        return build.cast(build.call("to_json", column.sql), exp.DType.TEXT) if is_strings else self.text(column)

    def exact(self, text: Sql) -> Sql:
        return exp.Collate(this=text, expression=build.identifier("binary"))

    def key(self, column: Column) -> Sql:
        return self.exact(column.sql) if column.kind == "text" else column.sql

    def fingerprint(self, key: Sequence[Column]) -> Sql | None:
        # Equal floats and intervals can differ in their bits.
        if not all(column.kind in {"text", "integer", "decimal", "other", *MOMENTS} for column in key):
            return None
        return build.call("hash", *map(self.key, key))

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("regexp_matches", text, build.text(pattern))

    def percentile(self, value: Sql, percent: int) -> Sql:
        # The values are held in memory once for each different aggregate, so all percentiles come from one.
        shares = exp.Array(expressions=[build.number(Decimal(each) / 100) for each in range(1, 100)])
        return build.call("list_extract", build.call("quantile_disc", value, shares), build.number(percent))

    def is_nan(self, value: Sql) -> Sql:
        return build.call("isnan", value)
