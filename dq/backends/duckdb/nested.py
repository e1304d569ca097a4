"""DuckDB's SQL for structs, lists, maps and JSON."""

from __future__ import annotations

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.fields import Elements
from dq.sql.nested import JsonType, NestedSql, element_alias, for_each

_JSON_TYPES = {"number": ("BIGINT", "UBIGINT", "DOUBLE")}


def sorts_keys() -> bool:
    """Whether this DuckDB has json_normalize."""
    import duckdb

    return int(duckdb.__version__.partition(".")[0]) >= 2


class DuckDBNestedSql(NestedSql):
    def as_json(self, column: Column) -> Sql | None:
        if column.kind not in ("json", "text"):
            return None
        return column.sql if column.type == "JSON" else build.cast(column.sql, "JSON")

    def json_member(self, json: Sql, key: str) -> Sql:
        # A pointer, because in a JSONPath even a quoted * is a wildcard.
        return build.call("json_extract", json, build.text("/" + key.replace("~", "~0").replace("/", "~1")))

    def json_elements(self, json: Sql) -> Sql:
        return build.call("json_extract", json, build.text("$[*]"))

    def json_is(self, json: Sql, type: JsonType) -> Sql:
        names = _JSON_TYPES.get(type, (type.upper(),))
        return build.one_of(build.call("json_type", json), [build.text(name) for name in names])

    def json_text(self, json: Sql) -> Sql:
        return build.call("json_extract_string", json, build.text("$"))

    def comparable_json(self, json: Sql) -> Sql:
        if not sorts_keys():
            return self._comparable_if_flat(json)
        return build.cast(build.call("json_normalize", build.call("json_strip_nulls", json)), exp.DType.TEXT)

    def _comparable_if_flat(self, json: Sql) -> Sql:
        members = build.cast(build.call("json_merge_patch", build.text("{}"), json), "MAP(VARCHAR, JSON)")
        in_order = build.cast(build.call("list_sort", build.call("map_entries", members)), exp.DType.TEXT)
        text = build.when(self.json_is(json, "object"), in_order, build.cast(json, exp.DType.TEXT))
        structure = build.cast(build.call("json_structure", json), exp.DType.TEXT)
        refusal = build.call("error", build.text("Comparing JSON objects inside others needs DuckDB 2. Upgrade it."))
        return build.when(exp.Like(this=structure, expression=build.text("_%{%")), refusal, text)

    def struct_member(self, struct: Sql, name: str) -> Sql:
        # With a dot, a table of the column's name would be meant.
        return build.call("struct_extract", struct, build.text(name))

    def map_value(self, map: Sql, key: str) -> Sql:
        return build.call("map_extract_value", map, build.text(key))

    def any_element(self, elements: Elements, condition: Sql) -> Sql:
        verdicts = build.call("list_transform", elements.list, for_each(elements, condition, keyword=True))
        return build.call("list_contains", verdicts, exp.true())

    def size(self, list: Sql) -> Sql:
        return build.call("len", list)

    def has_duplicates(self, elements: Elements, key: Sql) -> Sql:
        keys = build.call("list_transform", elements.list, for_each(elements, key, keyword=True))
        return exp.LT(this=build.call("list_unique", keys), expression=build.call("list_count", keys))

    def row_for_each(self, elements: Elements) -> exp.Join:
        rows = exp.Table(this=build.call("unnest", elements.list), alias=element_alias(elements))
        return exp.Join(this=rows, kind="CROSS")
