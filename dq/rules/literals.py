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
from dq.sql.date_formats import DateFormat
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField

Comparison = type[exp.LT | exp.LTE | exp.GT | exp.GTE]

_EXACT = Context(prec=3 * limits.NUMBER_DIGITS)
# Past this a float is taken as infinite: its square would overflow in a deviation.
_MAX_FINITE = "1e150"


def as_number(field: Column, dialect: Dialect) -> Sql:
    """Text is cast, so that a value that is not a number gives an error and not a verdict."""
    if field.kind in NUMBERS:
        return dialect.numeric(field)
    if field.kind in ("text", "null"):
        return dialect.double(field.sql)
    raise Unmeasurable(f"{field.name} is {field.type}, not a number. Fix the column's type or the rule.")


def as_moment(field: Column, dialect: Dialect, *, zoned: bool = True) -> tuple[Sql, bool]:
    """The field as a date or timestamp, and whether that has a zone."""
    if field.kind in MOMENTS:
        return field.sql, field.kind == "timestamptz"
    if field.kind in ("text", "null"):
        return dialect.to_timestamp(_as_iso(field, dialect), zoned=zoned), zoned
    raise Unmeasurable(f"{field.name} is {field.type}, not a date or timestamp. Fix the column's type or the rule.")


def _as_iso(field: Column, dialect: Dialect) -> Sql:
    """Text that is not in its declared format is NULL here, and breaks `type`."""
    stated = field.date_format if isinstance(field, TableField) else None
    if not (stated and (format := DateFormat.parse(stated))):
        return field.sql
    return build.when(dialect.matches(field.sql, f"^ *{format.pattern} *$"), format.as_iso(field.sql, dialect))


def is_nan(field: Column, dialect: Dialect) -> Sql | None:
    """None if the field's type has no NaN."""
    possible = field.kind == "text" or dialect.may_hold_nan(field)
    return dialect.is_nan(as_number(field, dialect)) if possible else None


def is_finite(double: Sql, dialect: Dialect) -> Sql:
    return exp.LT(this=exp.Abs(this=double), expression=dialect.double(build.text(_MAX_FINITE)))


def compared(field: Column, comparison: Comparison, bound: Decimal | date | time, dialect: Dialect) -> Sql:
    if isinstance(bound, Decimal):
        if field.scale is not None:
            # At the column's own scale the verdict is the same, and no engine widens the column or compares floats.
            bound = _rounded(bound, field.scale, ROUND_CEILING if comparison in (exp.LT, exp.GTE) else ROUND_FLOOR)
        return comparison(this=as_number(field, dialect), expression=dialect.number(bound, field))
    if isinstance(bound, time):
        if field.kind not in ("time", "null"):
            raise Unmeasurable(f"{field.name} is {field.type}, but the bound {bound} is a time of day.")
        return comparison(this=field.sql, expression=dialect.time(bound))
    value, zoned = as_moment(field, dialect)
    return comparison(this=value, expression=_moment(bound, field, zoned, dialect))


def among(field: Column, values: Iterable[str | None], dialect: Dialect) -> Sql:
    """Whether the field's value is in the list. An entry that does not fit its type matches nothing."""
    typed = [value for value in dict.fromkeys(values) if value is not None]
    if field.kind == "boolean" and isinstance(field, TableField) and field.path.steps:
        typed = [value for value in typed if not value.strip().isdecimal()]  # In JSON, true is not 1.
    if field.kind in NUMBERS | MOMENTS | {"boolean"}:
        return build.one_of(dialect.numeric(field), list(_of_kind(typed, field, dialect)))
    return build.one_of(dialect.exact(dialect.text(field)), [build.text(value) for value in typed])


def _of_kind(values: Iterable[str], field: Column, dialect: Dialect) -> Iterator[Sql]:
    for value in values:
        with suppress(ValueError):
            if field.kind == "boolean":
                yield dialect.boolean(flag(value))
            elif field.kind in MOMENTS:
                yield _moment(to_moment(value), field, field.kind == "timestamptz", dialect)
            elif field.scale is None:
                yield dialect.number(to_number(value), field)
            elif (stated := to_number(value)) == (number := _rounded(stated, field.scale, ROUND_FLOOR)):
                yield dialect.number(number, field)


def _moment(value: date, field: Column, zoned: bool, dialect: Dialect) -> Sql:
    if field.kind == "date" and not isinstance(value, datetime):
        return dialect.date(value)
    return dialect.timestamp(to_instant(value).replace(tzinfo=timezone.utc if zoned else None))


def _rounded(number: Decimal, scale: int, rounding: str) -> Decimal:
    if -int(number.as_tuple().exponent) <= scale:
        return number
    return number.quantize(Decimal(1).scaleb(-scale), rounding, _EXACT)
