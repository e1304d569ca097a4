"""A contract's values as SQL that compares exactly with a column of any type."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timezone
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from sqlglot import exp

from dq.core import limits
from dq.core.options import flag
from dq.rules.params import to_instant, to_moment, to_number
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS, Column
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable

Comparison = type[exp.LT | exp.LTE | exp.GT | exp.GTE]

_EXACT = Context(prec=3 * limits.NUMBER_DIGITS)


def as_number(column: Column, dialect: Dialect) -> Sql:
    """Text is cast, so that a value that is no number gives an error and not a verdict."""
    if column.kind in NUMBERS:
        return dialect.numeric(column)
    if column.kind in ("text", "null"):
        return dialect.double(column.sql)
    raise Unmeasurable(f"{column.name} is {column.type}, not a number. Mend the column's type or the rule.")


def as_moment(column: Column, dialect: Dialect, *, zoned: bool = True) -> tuple[Sql, bool]:
    """The column as a date or timestamp, and whether that has a zone."""
    if column.kind in MOMENTS:
        return column.sql, column.kind == "timestamptz"
    if column.kind in ("text", "null"):
        return dialect.to_timestamp(column.sql, zoned=zoned), zoned
    raise Unmeasurable(f"{column.name} is {column.type}, not a date or timestamp. Mend the column's type or the rule.")


def is_nan(column: Column, dialect: Dialect) -> Sql | None:
    """None where the column cannot hold one."""
    possible = column.kind == "text" or dialect.may_hold_nan(column)
    return dialect.is_nan(as_number(column, dialect)) if possible else None


def compared(column: Column, comparison: Comparison, bound: Decimal | date | time, dialect: Dialect) -> Sql:
    if isinstance(bound, Decimal):
        if column.scale is not None:
            # At the column's own scale the verdict is the same, and no engine widens the column or goes by floats.
            bound = _rounded(bound, column.scale, ROUND_CEILING if comparison in (exp.LT, exp.GTE) else ROUND_FLOOR)
        return comparison(this=as_number(column, dialect), expression=dialect.number(bound, column))
    if isinstance(bound, time):
        if column.kind not in ("time", "null"):
            raise Unmeasurable(f"{column.name} is {column.type}, but the bound {bound} is a time of day.")
        return comparison(this=column.sql, expression=dialect.time(bound))
    value, zoned = as_moment(column, dialect)
    return comparison(this=value, expression=_moment(bound, column, zoned, dialect))


def among(column: Column, values: Iterable[str | None], dialect: Dialect) -> Sql:
    """Whether the column's value is in the list. An entry that its type cannot hold matches nothing."""
    typed = [value for value in dict.fromkeys(values) if value is not None]
    if column.kind in NUMBERS | MOMENTS | {"boolean"}:
        return build.one_of(dialect.numeric(column), list(_of_kind(typed, column, dialect)))
    return build.one_of(dialect.exact(dialect.text(column)), [build.text(value) for value in typed])


def _of_kind(values: Iterable[str], column: Column, dialect: Dialect) -> Iterator[Sql]:
    for value in values:
        with suppress(ValueError):
            if column.kind == "boolean":
                yield dialect.boolean(flag(value))
            elif column.kind in MOMENTS:
                yield _moment(to_moment(value), column, column.kind == "timestamptz", dialect)
            elif column.scale is None:
                yield dialect.number(to_number(value), column)
            elif (stated := to_number(value)) == (number := _rounded(stated, column.scale, ROUND_FLOOR)):
                yield dialect.number(number, column)


def _moment(value: date, column: Column, zoned: bool, dialect: Dialect) -> Sql:
    if column.kind == "date" and not isinstance(value, datetime):
        return dialect.date(value)
    return dialect.timestamp(to_instant(value).replace(tzinfo=timezone.utc if zoned else None))


def _rounded(number: Decimal, scale: int, rounding: str) -> Decimal:
    if -int(number.as_tuple().exponent) <= scale:
        return number
    return number.quantize(Decimal(1).scaleb(-scale), rounding, _EXACT)
