"""MySQL's SQL for JSON."""

from __future__ import annotations

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.fields import Elements
from dq.sql.nested import JsonType, SubqueryNestedSql, quoted_key, within_row

_JSON_TYPES = {"number": ("INTEGER", "UNSIGNED INTEGER", "DOUBLE", "DECIMAL")}
_STRING = r'"(?:[^"\\]|\\.)*+"'


class MySQLNestedSql(SubqueryNestedSql):
    def as_json(self, column: Column) -> Sql | None:
        if column.kind == "text":
            return build.cast(column.sql, "JSON")
        return column.sql if column.kind == "json" else None

    def json_member(self, json: Sql, key: str) -> Sql:
        return build.call("JSON_EXTRACT", json, quoted_key(key))

    def json_elements(self, json: Sql) -> Sql:
        return json

    def json_is(self, json: Sql, type: JsonType) -> Sql:
        names = _JSON_TYPES.get(type, (type.upper(),))
        return build.one_of(build.call("JSON_TYPE", json), [build.text(name) for name in names])

    def json_text(self, json: Sql) -> Sql:
        has_value = exp.NEQ(this=build.call("JSON_TYPE", json), expression=build.text("NULL"))
        return build.when(has_value, build.call("JSON_UNQUOTE", json))

    def comparable_json(self, json: Sql) -> Sql:
        # Its keys are sorted already. Null members go, and then the comma that one left before a brace.
        text: Sql = build.cast(json, "CHAR")
        for pattern in (f"{_STRING}: null(?:, )?", r", (?=\})"):
            text = build.call("REGEXP_REPLACE", text, build.text(f"{pattern}|({_STRING})"), build.text("$1"))
        return text

    def any_element(self, elements: Elements, condition: Sql) -> Sql:
        # EXISTS would be turned into a semi-join, in which JSON_TABLE can lose sight of its row.
        count = within_row(build.select([build.count_rows()], self.rows(elements), condition))
        return exp.GT(this=exp.Subquery(this=count), expression=build.number(0))

    def size(self, list: Sql) -> Sql:
        return build.call("JSON_LENGTH", list)

    def rows(self, elements: Elements) -> Sql:
        element = exp.JSONColumnDef(
            this=build.identifier(elements.name), kind=build.raw_type("JSON"), path=build.text("$")
        )
        table = exp.JSONTable(this=elements.list, path=build.text("$[*]"), schema=exp.JSONSchema(expressions=[element]))
        return exp.Table(this=table, alias=exp.TableAlias(this=build.identifier(f"{elements.name}_list")))
