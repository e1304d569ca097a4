"""The types of rules' parameters. Numbers may arrive as the text that was typed, so no digit is lost to a float."""

from __future__ import annotations

import re
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, TypeAdapter, WithJsonSchema

from dq.core import limits
from dq.core.run import in_utc
from dq.sql import guard, regex

TOKEN = re.compile(r"\{\{\s*([A-Za-z_][^{}]*?)\s*\}\}")
"""A template variable such as `{{ ds }}`."""

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# As PostgreSQL prints an offset, and as YAML allows one.
_LOOSE_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? *([+-]\d\d):?(\d\d)?$")
_TIME = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


def as_typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def to_number(value: object) -> Decimal:
    text = str(value).strip()
    try:
        number = Decimal(int(text, 0)) if text.startswith(("0x", "0o")) else Decimal(text)
    except (InvalidOperation, ValueError):
        raise ValueError(f"must be a number such as 1250.5, not {text[:40]!r}") from None
    if not number.is_finite() or max(abs(number.adjusted()), len(text)) > limits.NUMBER_DIGITS:
        raise ValueError(f"must be a finite number of at most {limits.NUMBER_DIGITS} digits")
    return number


def to_moment(value: object) -> date | datetime:
    text = str(value).strip()
    try:
        if _DATE.fullmatch(text):
            return date.fromisoformat(text)
        if _DATE.match(text):
            text = _LOOSE_OFFSET.sub(lambda end: f"{end[1] or ''}{end[2]}:{end[3] or '00'}", text)
            return TypeAdapter(datetime).validate_python(text)
    except ValueError:
        pass
    raise ValueError(f"must be a date or timestamp such as 2026-01-31 or 2026-01-31T12:00:00Z, not {text[:40]!r}")


def to_instant(value: date) -> datetime:
    """In UTC, where a date is its midnight."""
    return in_utc(value if isinstance(value, datetime) else datetime.combine(value, time()))


def _to_bound(value: object) -> Decimal | date | datetime | time:
    text = str(value).strip()
    if _TIME.fullmatch(text):
        return TypeAdapter(time).validate_python(text)
    try:
        return to_moment(text) if _DATE.match(text) else to_number(text)
    except ValueError:
        raise ValueError(f"must be a number, or a date or timestamp such as 2026-01-31, not {text[:40]!r}") from None


def _within(minimum: int, maximum: int | None = None) -> AfterValidator:
    def check(number: Decimal) -> Decimal:
        if number < minimum or (maximum is not None and number > maximum):
            raise ValueError(
                f"must be {minimum} or more" if maximum is None else f"must be from {minimum} to {maximum}"
            )
        return number

    return AfterValidator(check)


def _condition(text: str) -> str:
    guard.as_condition(guard.parse_any(text))
    return text


def _scope(text: str) -> str:
    _condition(TOKEN.sub("0", text))
    return text


def _pattern(text: str) -> str:
    try:
        regex.compiled(text)
    except ValueError as reason:
        raise ValueError(
            f"is not a regex in RE2's syntax, which has no lookaround or backreference: {reason}"
        ) from None
    return text


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _value(value: object) -> str | None:
    if isinstance(value, dict | list):
        raise ValueError(
            "must be a list of single values; put quotes around one that has a comma, a colon or a bracket"
        )
    return None if value is None else as_typed(value)


def _schema(**schema: Any) -> WithJsonSchema:
    return WithJsonSchema(schema)


# `format` tells the editor which kind of field to show.
Number = Annotated[Decimal, PlainValidator(to_number), _schema(type="number")]
Amount = Annotated[Number, _within(0), _schema(type="number", minimum=0)]
Percent = Annotated[Number, _within(0, 100), _schema(type="number", minimum=0, maximum=100)]
Bound = Annotated[Decimal | datetime | date | time, PlainValidator(_to_bound), _schema(type=["number", "string"])]
Moment = Annotated[datetime | date, PlainValidator(to_moment), _schema(type="string")]
Value = Annotated[str | None, PlainValidator(_value), _schema(type=["string", "number", "boolean", "null"])]
Name = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], Field(min_length=1), BeforeValidator(listed)]
ColumnName = Annotated[Name, _schema(type="string", format="column")]
ColumnNames = Annotated[Names, _schema(type="array", items={"type": "string", "format": "column"}, minItems=1)]
DatasetName = Annotated[Name, _schema(type="string", format="dataset")]
Condition = Annotated[str, AfterValidator(_condition), _schema(type="string", format="sql")]
Scope = Annotated[str, AfterValidator(_scope), _schema(type="string", format="sql")]
Regex = Annotated[str, AfterValidator(_pattern), _schema(type="string", format="regex")]
