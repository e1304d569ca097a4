"""PostgreSQL's SQL: its types, and the expressions that differ from other engines'."""

from __future__ import annotations

import re
from collections.abc import Sequence

from sqlglot import exp

from dq.sql import build, regex, shapes
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.dialect import Dialect

_MAX_TRIMS = 6
_REGEX = regex.Flavour(
    escape=lambda code: f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}", start="^", end="$", max_repeats=255
)


class PostgresDialect(Dialect):
    name = "postgres"

    def count_if(self, condition: Sql) -> Sql:
        return exp.Filter(this=build.count_rows(), expression=exp.Where(this=condition))

    def in_empty_list(self, *, negated: bool) -> str:
        # PostgreSQL would give a query's bare NULL the type text, which cannot be compared with other types.
        return "<> ALL('{}')" if negated else "= ANY('{}')"

    def text(self, column: Column) -> Sql:
        # A cast drops the blanks that pad a char(n).
        padded = column.type.startswith(("character(", "bpchar"))
        return build.cast(column.sql, exp.DType.TEXT) if padded else super().text(column)

    def numeric(self, column: Column) -> Sql:
        return build.cast(column.sql, exp.DType.DECIMAL) if column.type == "money" else column.sql

    def exact(self, text: Sql) -> Sql:
        return exp.Collate(this=text, expression=build.identifier("C"))

    def key(self, column: Column) -> Sql:
        # json has no equality. Other columns stay as they are, so that their indexes serve.
        if column.type == "json" or (column.loose and column.kind == "text"):
            return self.exact(self.text(column))
        return self.numeric(column)

    def matches(self, text: Sql, pattern: str) -> Sql:
        return exp.RegexpLike(this=self.exact(text), expression=build.text(regex.rewritten(pattern, _REGEX)))

    def quickly_matches(self, text: Sql, pattern: str) -> Sql:
        """PostgreSQL builds a regex's automaton anew for each row; trimming bytes takes a quarter of that time."""
        runs = shapes.runs_of(pattern)
        if not runs or sum(len(run.allowed) > 1 for run in runs) > _MAX_TRIMS:
            return self.matches(text, pattern)
        least, last = sum(run.least for run in runs), runs[-1]
        size = build.call("octet_length", text)
        tests: list[Sql] = [exp.GTE(this=size, expression=build.number(least))]
        if last.most is not None:
            tests.append(exp.LTE(this=size, expression=build.number(least - last.least + last.most)))
        like, position = "", 1
        for run in runs:
            literal = len(run.allowed) == 1 and run.least == run.most
            like += (re.sub(r"[\\%_]", r"\\\g<0>", run.allowed) if literal else "_") * run.least
            if not literal:
                tests.append(_holds_only(text, run.allowed, position, None if run is last else run.least))
            position += run.least
        if like.strip("_") or "\\" in like:
            tests.append(exp.Like(this=self.exact(text), expression=build.text(like + "%")))
        return build.all_of(tests)

    def fingerprint(self, key: Sequence[Column]) -> Sql | None:
        if key[1:] or key[0].kind not in ("text", "integer"):
            return None
        return (
            key[0].sql
            if key[0].kind == "integer"
            else build.call("hashtextextended", self.text(key[0]), build.number(0))
        )

    def is_nan(self, value: Sql) -> Sql:
        return exp.EQ(this=value, expression=build.text("NaN"))

    def may_hold_nan(self, column: Column) -> bool:
        return column.kind == "float" or column.type.startswith("numeric")


def _holds_only(text: Sql, allowed: str, position: int, length: int | None) -> Sql:
    span = [build.number(n) for n in (position, length) if n is not None]
    part = build.call("substr", build.call("textsend", text), *span)
    return exp.EQ(this=build.call("btrim", part, build.text("\\x" + allowed.encode().hex())), expression=build.text(""))
