"""A DELETE's WHERE as a `replace_where`, if it will choose the same rows in another session and a little later."""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.writes.existing_sql.parameters import MarkedSql
from dq.writes.existing_sql.unstageable import Unstageable

_PLAIN = {
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Paren, exp.Tuple, exp.Var),
    *(exp.And, exp.Or, exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In, exp.Is),
    *(exp.Like, exp.Neg, exp.Add, exp.Sub, exp.Mod, exp.Cast, exp.DataType, exp.DataTypeParam, exp.Interval),
    *(exp.Date, exp.TsOrDsToDate, exp.DateTrunc, exp.TimestampTrunc, exp.Extract),
}


def plain_condition(delete: exp.Delete, source: MarkedSql) -> Sql:
    """With its parameters as literals, and its columns without the table's name."""

    def plain(node: Sql) -> Sql:
        if source.is_parameter(node):
            return _literal(source.value_of(node))
        if isinstance(node, exp.Column) and node.table:
            if node.db or node.table.lower() != delete.this.alias_or_name.lower():
                raise Unstageable("its DELETE reads more than the table's own columns")
            return exp.Column(this=node.this.copy())
        return node

    condition: Sql = delete.args["where"].this.transform(plain)
    if any(type(node) not in _PLAIN or node.args.get("field") for node in condition.walk()):
        raise Unstageable("its DELETE does more than compare columns with fixed values")
    return condition


def _literal(value: Any) -> Sql:
    if type(value) is int:
        return exp.Paren(this=build.number(value)) if value < 0 else build.number(value)
    if isinstance(value, str):
        return build.text(value)
    if isinstance(value, datetime):
        return build.cast(
            build.text(value.isoformat(" ")), exp.DType.TIMESTAMPTZ if value.tzinfo else exp.DType.TIMESTAMP
        )
    if isinstance(value, date):
        return build.cast(build.text(value.isoformat()), exp.DType.DATE)
    raise Unstageable("a parameter of its DELETE is not text, an integer, a date or a time")
