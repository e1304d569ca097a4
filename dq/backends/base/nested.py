"""What Trino and Spark share in reading nested values: functions over arrays, Java's regexes, and JSON as text."""

from __future__ import annotations

from abc import ABC, abstractmethod

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.fields import Elements
from dq.sql.nested import JsonType, NestedSql, for_each

_FIRST_CHARACTERS = {"object": "{", "array": "[", "number": "-0123456789", "boolean": "tf"}
_STRING = r'"(?:[^"\\]|\\.)*+"'


class LambdaNestedSql(NestedSql, ABC):
    @abstractmethod
    def written(self, json: Sql) -> Sql:
        """The value as JSON text, with no spaces and with its keys sorted."""

    def json_is(self, json: Sql, type: JsonType) -> Sql:
        first = build.call("substr", self.written(json), build.number(1), build.number(1))
        return build.one_of(first, [build.text(character) for character in _FIRST_CHARACTERS[type]])

    def comparable_json(self, json: Sql) -> Sql:
        text = self.written(json)
        # Null members go, and then the comma that one left before a brace. Strings are matched only to be kept.
        for pattern in (f"{_STRING}:null,?", r",(?=\})"):
            text = build.call("regexp_replace", text, build.text(f"{pattern}|({_STRING})"), build.text("$1"))
        return text

    def has_duplicates(self, elements: Elements, key: Sql) -> Sql:
        keys = build.call("transform", elements.list, for_each(elements, key))
        keys = build.call("filter", keys, for_each(elements, build.not_null(elements.each)))
        return exp.LT(this=self.size(build.call("array_distinct", keys)), expression=self.size(keys))
