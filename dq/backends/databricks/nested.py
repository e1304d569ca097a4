"""Databricks's SQL for structs, arrays, maps and VARIANT."""

from __future__ import annotations

from sqlglot import exp

from dq.backends.base.nested import LambdaNestedSql
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.fields import Elements
from dq.sql.nested import element_alias, for_each


class DatabricksNestedSql(LambdaNestedSql):
    json_type = "VARIANT"

    def as_json(self, column: Column) -> Sql | None:
        if column.kind == "text":
            return build.call("parse_json", column.sql)
        return column.sql if column.kind == "json" else None

    def written(self, json: Sql) -> Sql:
        return build.call("to_json", json)

    def json_member(self, json: Sql, key: str) -> Sql:
        return self.map_value(_as(json, "map<string, variant>"), key)

    def json_elements(self, json: Sql) -> Sql:
        return _as(json, "array<variant>")

    def json_text(self, json: Sql) -> Sql:
        return _as(json, "string")

    def map_value(self, map: Sql, key: str) -> Sql:
        return build.call("try_element_at", map, build.text(key))

    def any_element(self, elements: Elements, condition: Sql) -> Sql:
        return build.call("exists", elements.list, for_each(elements, condition))

    def size(self, list: Sql) -> Sql:
        # `size` may give -1 for NULL.
        return build.call("array_size", list)

    def row_for_each(self, elements: Elements) -> exp.Join:
        rows = exp.Lateral(this=build.call("explode", elements.list), alias=element_alias(elements))
        return exp.Join(this=rows, kind="CROSS")


def _as(json: Sql, type: str) -> Sql:
    return build.call("try_variant_get", json, build.text("$"), build.text(type))
