"""PostgreSQL's SQL for JSON, arrays and composite types. All are read as jsonb, which has one shape for each."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.fields import Elements
from dq.sql.nested import JsonType, SubqueryNestedSql, element_alias
from dq.sql.paths import has_fields

if TYPE_CHECKING:
    from dq.backends.base.session import Session

_MEMBERS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_catalog.pg_type t
    JOIN pg_catalog.pg_attribute ON attrelid = typrelid
    WHERE t.oid = to_regtype(%s) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_NEVER_COMPOSITE = ("uuid", "inet", "cidr", "xml")


def with_members(session: Session, column: Column) -> Column:
    """The column with the fields of its composite type, or of its elements'."""
    type = column.type.removesuffix("[]")
    if type in _NEVER_COMPOSITE or session.dialect.column("", type).kind != "other":
        return column
    members = (session.dialect.column(*row) for row in session.query(_MEMBERS, (type,)).rows)
    return replace(column, members=tuple(with_members(session, member) for member in members))


class PostgresNestedSql(SubqueryNestedSql):
    json_type = "jsonb"

    def as_json(self, column: Column) -> Sql | None:
        if column.kind in ("json", "text"):
            return build.cast(column.sql, "jsonb")
        return build.call("to_jsonb", column.sql) if has_fields(column) else None

    def is_null(self, column: Column) -> Sql:
        # Not all json can be cast to jsonb, and writing a whole document out is slow.
        type = build.call("json_typeof" if column.type == "json" else "jsonb_typeof", column.sql)
        return exp.EQ(this=build.first_of([type, build.text("null")]), expression=build.text("null"))

    def json_member(self, json: Sql, key: str) -> Sql:
        return build.call("jsonb_extract_path", json, build.text(key))

    def json_elements(self, json: Sql) -> Sql:
        return json

    def json_is(self, json: Sql, type: JsonType) -> Sql:
        return exp.EQ(this=build.call("jsonb_typeof", json), expression=build.text(type))

    def json_text(self, json: Sql) -> Sql:
        return exp.Paren(this=exp.JSONBExtractScalar(this=json, expression=build.text("{}")))

    def comparable_json(self, json: Sql) -> Sql:
        return build.cast(build.call("jsonb_strip_nulls", json), exp.DType.TEXT)

    def size(self, list: Sql) -> Sql:
        return build.call("jsonb_array_length", list)

    def rows(self, elements: Elements) -> Sql:
        return exp.Table(this=build.call("jsonb_array_elements", elements.list), alias=element_alias(elements))
