"""Trino's SQL: its types, and the expressions that differ from other engines'."""

from __future__ import annotations

from decimal import Decimal
from typing import ClassVar

from sqlglot import exp

from dq.backends.base.dialect import WarehouseDialect, braced_escape
from dq.backends.trino.nested import TrinoNestedSql
from dq.sql import build, regex
from dq.sql.build import Sql
from dq.sql.columns import NESTED, NUMBERS, Column, Kind

_REGEX = regex.Flavour(escape=braced_escape)


class TrinoDialect(WarehouseDialect):
    name = "trino"
    nested = TrinoNestedSql()
    types: ClassVar[dict[Kind, str]] = {
        "text": "VARCHAR",
        "integer": "BIGINT",
        "float": "DOUBLE",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME(6)",
        "timestamp": "TIMESTAMP(6)",
        "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
        "binary": "VARBINARY",
    }

    def stored_name(self, name: str) -> str:
        return name.lower()

    def text(self, column: Column) -> Sql:
        return self.float_as_text(column.sql) if column.kind == "float" else super().text(column)

    def json_text(self, column: Column) -> Sql:
        return build.call("json_format", self._as_json(column.sql, exp.DataType.build(column.type, dialect=self.name)))

    def _as_json(self, value: Sql, type: Sql, depth: int = 0) -> Sql:
        """Converts each field and element separately, because a cast to JSON fails on nested bytes, times and more."""
        parts, names = type.expressions, [build.identifier(f"dq_{name}{depth}") for name in ("key", "item")]
        key, item = (exp.Column(this=name) for name in names)
        if type.is_type("array"):
            each = exp.Lambda(this=self._as_json(item, parts[0], depth + 1), expressions=names[1:])
            plain: Sql = build.call("transform", value, each)
        elif type.is_type("map"):
            keys = exp.Lambda(this=self._part_text(key, parts[0], depth + 1), expressions=names)
            items = exp.Lambda(this=self._as_json(item, parts[1], depth + 1), expressions=names)
            plain = build.call("transform_values", build.call("transform_keys", value, keys), items)
        elif type.is_type("struct"):
            labels, fields = [], []
            for place, part in enumerate(parts):
                is_named = isinstance(part, exp.ColumnDef)
                field = exp.Bracket(this=value, expressions=[build.number(place + 1)], offset=1)
                labels.append(build.text(part.name if is_named else str(place + 1)))
                fields.append(self._as_json(field, part.args["kind"] if is_named else part, depth))
            plain = build.when(build.not_null(value), build.call("map", exp.array(*labels), exp.array(*fields)))
        else:
            is_native = self.column("", type.sql(self.name)).kind in NUMBERS | {"boolean", "json"}
            plain = value if is_native else self._part_text(value, type, depth)
        return build.cast(plain, "JSON")

    def _part_text(self, value: Sql, type: Sql, depth: int) -> Sql:
        kind = self.column("", type.sql(self.name)).kind
        if kind in NESTED:
            return build.call("json_format", self._as_json(value, type, depth))
        return self.hex(value) if kind == "binary" else self.as_text(value)

    def hex(self, value: Sql) -> Sql:
        return build.call("to_hex", value)

    def matches(self, text: Sql, pattern: str) -> Sql:
        return build.call("regexp_like", text, build.text(regex.rewritten(pattern, _REGEX)))

    def percentile(self, value: Sql, percent: int) -> Sql:
        return build.call("approx_percentile", value, build.number(Decimal(percent) / 100))

    def is_nan(self, value: Sql) -> Sql:
        return build.call("is_nan", value)

    def number(self, value: Decimal, like: Column) -> Sql:
        if like.kind != "float" and abs(value) >= 2**63 and value == value.to_integral_value():
            return build.cast(build.text(f"{value:f}"), "DECIMAL(38, 0)")
        return super().number(value, like)

    def to_timestamp(self, text: Sql, *, zoned: bool) -> Sql:
        if not isinstance(text, exp.Literal | exp.Null):
            text = build.call("regexp_replace", text, build.text(r"^(\S{10})T"), build.text("$1 "))
        return super().to_timestamp(text, zoned=zoned)
