"""Snowflake's SQL for VARIANT, OBJECT and ARRAY. All are read as VARIANT."""

from __future__ import annotations

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NESTED, Column
from dq.sql.fields import Elements
from dq.sql.nested import JsonType, NestedSql, for_each

_JSON_TYPES = {"number": ("INTEGER", "DECIMAL", "DOUBLE")}
_FLATTENED = ("seq", "key", "path", "index", "value", "this")


class SnowflakeNestedSql(NestedSql):
    json_type = "VARIANT"

    def as_json(self, column: Column) -> Sql | None:
        if column.kind == "text":
            return build.call("PARSE_JSON", column.sql)
        return build.cast(column.sql, "VARIANT") if column.kind in NESTED else None

    def json_member(self, json: Sql, key: str) -> Sql:
        return build.call("GET", json, build.text(key))

    def json_elements(self, json: Sql) -> Sql:
        return build.cast(json, "ARRAY")

    def json_is(self, json: Sql, type: JsonType) -> Sql:
        names = _JSON_TYPES.get(type, (type.upper(),))
        return build.one_of(build.call("TYPEOF", json), [build.text(name) for name in names])

    def json_text(self, json: Sql) -> Sql:
        return build.cast(json, "VARCHAR")

    def any_element(self, elements: Elements, condition: Sql) -> Sql:
        found = build.call("FILTER", elements.list, for_each(elements, condition))
        return exp.GT(this=self.size(found), expression=build.number(0))

    def size(self, list: Sql) -> Sql:
        return build.call("ARRAY_SIZE", list)

    def row_for_each(self, elements: Elements) -> exp.Join:
        names = [elements.name if part == "value" else f"{elements.name}_{part}" for part in _FLATTENED]
        alias = exp.TableAlias(this=build.identifier(f"{elements.name}_list"), columns=[*map(build.identifier, names)])
        flattened = build.call("FLATTEN", exp.Kwarg(this=exp.var("INPUT"), expression=elements.list))
        return exp.Join(this=exp.Lateral(this=flattened, alias=alias))
