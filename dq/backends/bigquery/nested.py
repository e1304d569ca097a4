"""BigQuery's SQL for structs, arrays and JSON."""

from __future__ import annotations

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.fields import Elements
from dq.sql.nested import JsonType, SubqueryNestedSql, quoted_key


class BigQueryNestedSql(SubqueryNestedSql):
    def as_json(self, column: Column) -> Sql | None:
        if column.kind == "text":
            return build.call("PARSE_JSON", column.sql)
        return column.sql if column.kind == "json" else None

    def json_member(self, json: Sql, key: str) -> Sql:
        return build.call("JSON_QUERY", json, quoted_key(key))

    def json_elements(self, json: Sql) -> Sql:
        return build.call("JSON_QUERY_ARRAY", json, build.text("$"))

    def json_is(self, json: Sql, type: JsonType) -> Sql:
        return exp.EQ(this=build.call("JSON_TYPE", json), expression=build.text(type))

    def json_text(self, json: Sql) -> Sql:
        is_nested = build.any_of([self.json_is(json, "object"), self.json_is(json, "array")])
        return build.when(
            is_nested, build.call("TO_JSON_STRING", json), build.call("JSON_VALUE", json, build.text("$"))
        )

    def comparable_json(self, json: Sql) -> Sql:
        only_members = exp.Kwarg(this=exp.var("include_arrays"), expression=exp.false())
        return build.call("TO_JSON_STRING", build.call("JSON_STRIP_NULLS", json, only_members))

    def size(self, list: Sql) -> Sql:
        return build.call("ARRAY_LENGTH", list)

    def rows(self, elements: Elements) -> Sql:
        return exp.Unnest(expressions=[elements.list], alias=exp.TableAlias(columns=[build.identifier(elements.name)]))
