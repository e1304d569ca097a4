"""Trino's SQL for rows, arrays, maps and JSON."""

from __future__ import annotations

from sqlglot import exp

from dq.backends.base.nested import LambdaNestedSql
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.fields import Elements
from dq.sql.nested import element_alias, for_each


class TrinoNestedSql(LambdaNestedSql):
    correlates_fields = False

    def as_json(self, column: Column) -> Sql | None:
        if column.kind == "text":
            return build.call("json_parse", column.sql)
        return column.sql if column.kind == "json" else None

    def written(self, json: Sql) -> Sql:
        return build.call("json_format", json)

    def json_member(self, json: Sql, key: str) -> Sql:
        return self.map_value(exp.TryCast(this=json, to=build.raw_type("MAP(VARCHAR, JSON)")), key)

    def json_elements(self, json: Sql) -> Sql:
        return exp.TryCast(this=json, to=build.raw_type("ARRAY(JSON)"))

    def json_text(self, json: Sql) -> Sql:
        other = build.call("nullif", self.written(json), build.text("null"))
        return build.call("coalesce", build.call("json_extract_scalar", json, build.text("$")), other)

    def map_value(self, map: Sql, key: str) -> Sql:
        return build.call("element_at", map, build.text(key))

    def any_element(self, elements: Elements, condition: Sql) -> Sql:
        return build.call("any_match", elements.list, for_each(elements, condition))

    def size(self, list: Sql) -> Sql:
        return build.call("cardinality", list)

    def row_for_each(self, elements: Elements) -> exp.Join:
        # UNNEST spreads a row into columns, so each element is wrapped in one.
        wrapped = build.call("transform", elements.list, for_each(elements, build.call("ROW", elements.each)))
        return exp.Join(this=exp.Table(this=build.call("UNNEST", wrapped), alias=element_alias(elements)), kind="CROSS")
