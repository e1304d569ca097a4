"""Which columns look personal, by their names, their comments or their first values. No value leaves this module."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence

from sqlglot import exp

from dq.backends.base.session import Session
from dq.checks import profile
from dq.checks.profile_names import is_identifier, is_named, words_of
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NESTED, Column, Relation

_FIRST_ROWS = 500
_ENOUGH_VALUES = 20
_FIRST_CHARACTERS = 2000

_PEOPLE = (
    "customer|client|user|person|people|employee|staff|member|patient|student|contact|passenger|guest|subscriber"
    "|recipient|sender|author|holder|owner|manager|driver|applicant|candidate|buyer|payer|lead"
)
_PERSONAL_NAMES = (
    "e mail|mail|phone|telephone|tel|mobile|fax|msisdn",
    f"(first|last|middle|given|family|full|sur|fore|maiden|nick|display|legal|f|l|{_PEOPLE}) name",
    "address|addr|street|zip|zip code|post code|postal code|ip",
    "birth|birth day|birth date|dob|born|gender|ethnicity|religion|nationality|diagnosis|salary",
    "ssn|social security|passport|(national|tax|tax payer) (id|number|no)|drivers licen[cs]e",
    "iban|credit card|cvv|(card|cc|account) (number|num|no)",
    "password|passwd|secret|api key|(access|refresh|auth) token",
)
# `email_status` and `phone_type` are about the personal column beside them.
_ABOUT_ANOTHER = frozenset({"status", "type", "kind", "count", "verified", "enabled", "at"})
_PERSONAL_COMMENT = re.compile(r"(?<!not )(?<!non-)(?<!no )\b(pii|phi|personal data|sensitive)\b", re.IGNORECASE)

_EMAIL = re.compile(r"\w@[\w-]+\.[\w.-]*[^\W\d_]{2}")
_KEY_IN_JSON = re.compile(r'"(\w{1,64})"\s*:')
_CARD = re.compile(r"[2-6](?:[ -]?\d){13,18}")
_OTHER_FORMS = re.compile(
    r"\+\d(?:[ ()-]{0,2}\d){7,14}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # a phone number
    r"|\d{3}-\d\d-\d{4}"  # a US social security number
    r"|[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}"  # an IBAN
    r"|(?:\d{1,3}\.){3}\d{1,3}(?:/\d+)?|(?i:(?:[\da-f]{0,4}:){3,7}[\da-f]{1,4})"  # an IP address
)


def personal_columns(session: Session, table: Relation, comments: Mapping[str, str | None]) -> set[str]:
    named = {
        column.name
        for column in table.columns
        if _is_personal_column(column, table.name.name) or _PERSONAL_COMMENT.search(comments.get(column.name) or "")
    }
    readable = [c for c in table.columns if c.name not in named and _may_have_personal_values(c)]
    values = _first_values(session, table, readable)
    return named | {column.name for column in readable if _are_personal(column, values[column.name])}


def is_personal_name(name: str) -> bool:
    return is_named(name, *_PERSONAL_NAMES) and words_of(name)[-1] not in _ABOUT_ANOTHER


def is_personal_value(text: str) -> bool:
    return bool(_EMAIL.search(text) or _OTHER_FORMS.fullmatch(text.strip())) or _is_card_number(text.strip())


def _is_personal_column(column: Column, table: str) -> bool:
    if column.kind == "boolean" or (is_identifier(column.name) and is_named(column.name, "address id")):
        return False
    return is_personal_name(column.name) or (words_of(column.name) == ["name"] and is_named(table, _PEOPLE))


def _may_have_personal_values(column: Column) -> bool:
    is_long_number = column.kind == "integer" or column.scale == 0
    return column.kind in NESTED | {"text", "other"} or is_long_number


def _are_personal(column: Column, values: Collection[str]) -> bool:
    """An e-mail address is unmistakable. A code may have one of the other forms by chance, so most values must."""
    if any(map(_EMAIL.search, values)):
        return True
    if any(map(is_personal_name, {key for value in values for key in _KEY_IN_JSON.findall(value)})):
        return True
    is_personal: Callable[[str], bool] = _is_card_number if column.family == "number" else is_personal_value
    return 2 * sum(map(is_personal, values)) > len(values)


def _is_card_number(text: str) -> bool:
    """By Luhn's checksum."""
    if not _CARD.fullmatch(text):
        return False
    digits = [int(digit) for digit in reversed(text) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _first_values(session: Session, table: Relation, columns: Sequence[Column]) -> dict[str, set[str]]:
    """A column that is mostly empty in the first rows is searched further."""
    dialect, whole = session.dialect, build.table(table.name)
    head = build.derived(build.select([exp.Star()], whole, limit=profile.SAMPLE_ROWS), "dq_head")
    found: dict[str, set[str]] = {}

    def text(column: Column) -> Sql:
        return dialect.start_of(dialect.text(column), _FIRST_CHARACTERS)

    for start in range(0, len(columns), dialect.planner.max_columns):
        part = columns[start : start + dialect.planner.max_columns]
        rows = session.query(build.select(map(text, part), whole, limit=_FIRST_ROWS)).rows
        for number, column in enumerate(part):
            values = [row[number] for row in rows if row[number]]
            if len(values) < _ENOUGH_VALUES and len(rows) == _FIRST_ROWS:
                is_filled = exp.NEQ(this=text(column), expression=build.text(""))
                further = session.query(build.select([text(column)], head, is_filled, limit=_FIRST_ROWS))
                values = [value for (value,) in further.rows]
            found[column.name] = set(values)
    return found
