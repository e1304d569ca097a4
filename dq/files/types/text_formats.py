"""The formats of numbers, dates and booleans in text files, and the SQL that parses each one.

DuckDB's own casts are too lenient to decide a type: they read `007` as 7, round `1.5` to an integer and drop a time's
offset. So a value is cast only if it matches a pattern that rules out such changes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from dq.files.duckdb_sql import literal, literals
from dq.sql.date_formats import DateFormat
from dq.sql.dialect import Dialect
from dq.sql.logical_types import DeclaredType

Convention = tuple[str, str | bool]
"""An option of `dq.File` and the value that a format assumes for it, such as `("decimal", ",")`."""


@dataclass(frozen=True)
class TextFormat:
    family: str
    type: str
    pattern: str
    reading: str = "TRY_CAST(@ AS {type})"
    """SQL that parses the text `@`, which is known to match the pattern. NULL if it is invalid all the same."""
    convention: Convention | None = None
    usual: bool = False
    """Whether programs normally write values this way, so that it is assumed without evidence."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(f" *(?:{self.pattern}) *", re.ASCII)

    def value(self, text: str) -> str:
        """SQL that parses the expression `text`, and gives NULL where it is not in this format."""
        reading = self.reading.replace("{type}", self.type).replace("@", text)
        return f"CASE WHEN regexp_full_match({text}, {literal(self.regex.pattern)}) THEN {reading} END"


FAMILIES = {
    "integer": "number",
    "number": "number",
    "date": "temporal",
    "timestamp": "temporal",
    "time": "temporal",
    "boolean": "boolean",
    "array": "array",
    "object": "object",
}
"""For each logical type of a contract, the family of formats that can satisfy it."""


def text_formats(declared: str | None, date_format: str | None, *, also_iso: bool = False) -> list[TextFormat]:
    """The formats that a column of this logical type may have, narrowest first. A declared type allows more.

    With `also_iso`, ISO dates are read beside those in the contract's format.
    """
    family = FAMILIES.get(declared or "")
    if declared and not family:
        return []
    if isinstance(declared, DeclaredType) and declared.date_format and not date_format:
        stated = _from_contract(declared.date_format)
        return [_or_iso(stated) if also_iso else stated]
    every = [*_numbers(declared), *_dates_and_times(declared, date_format), *_others(declared)]
    return [text_format for text_format in every if family in (None, text_format.family)]


def with_fractions(formats: list[TextFormat]) -> list[TextFormat]:
    """The formats of numbers, such that whole ones become floats, or decimals if a float would lose digits."""
    plain, *others = formats
    whole = [replace(plain, type="DOUBLE", reading=_EXACT_FLOAT), replace(plain, type="DECIMAL(38, 18)")]
    return [*whole, *sorted(others, key=lambda each: each.type in ("BIGINT", "DECIMAL(38, 0)"))]


def empty(declared: str | None) -> TextFormat:
    """The format of a column with no values. No text matches it."""
    types = {"integer": "BIGINT", "number": "DOUBLE", "array": "VARCHAR[]", "object": "JSON"}
    own = declared.upper() if declared in ("date", "timestamp", "time", "boolean") else "VARCHAR"
    return TextFormat("empty", types.get(declared or "", own), r"[^\s\S]", "CAST(NULL AS {type})", usual=True)


def _digits(text: str) -> str:
    return f"trim(regexp_replace({text}, 'e.*|[^0-9]', '', 'g'), '0')"


_FLOAT = "TRY_CAST(@ AS DOUBLE)"
# A float keeps 15 digits. A longer number is read as a float only if no digit is lost, or it has an exponent.
_EXACT_FLOAT = (
    f"CASE WHEN strlen(@) <= 15 OR contains(lower(@), 'e') OR {_digits('@')} = {_digits(f'CAST({_FLOAT} AS VARCHAR)')}"
    f" THEN {_FLOAT} END"
)
_FLOAT_IN_RANGE = (
    f"CASE WHEN NOT contains(lower(@), 'e') OR isfinite({_FLOAT}) AND {_FLOAT} <> 0 THEN {_EXACT_FLOAT} END"
)
_DIGIT_SEPARATORS = "'’\u00a0\u202f\u2009"


def _numbers(declared: str | None) -> Iterator[TextFormat]:
    # Without a declared type, 007 may be an id, +4930123 a telephone number and 12E3 a product code.
    sign, zeros = ("[-+]?", "0*") if declared else ("-?", "")
    power = r"(?:[1-9]\d?|[12]\d\d|0\d{0,2})"
    exponent = f"(?:[eE][-+]?{power})?" if declared else f"(?:(?:e[-+]?|E[-+]){power})?"

    def integer(max_digits: int) -> str:
        return rf"{zeros}(?:0|[1-9]\d{{0,{max_digits - 1}}})"

    point: Convention = ("decimal", ".")
    yield TextFormat("number", "BIGINT", sign + integer(19), usual=True)
    if declared == "integer":
        yield TextFormat("number", "BIGINT", rf"{sign}{integer(19)}(?:\.0{{1,2}})?", usual=True)
    yield TextFormat("number", "DECIMAL(38, 0)", sign + integer(38), usual=True)
    floats = rf"{sign}(?:{integer(99)}(?:\.\d+)?|\.\d+){exponent}|-?\d\.\d+E{power}|[-+]?(?i:nan|inf|infinity)"
    yield TextFormat("number", "DOUBLE", floats, _EXACT_FLOAT, point, usual=True)
    # The largest and the smallest floats need a slower test, which most columns are spared.
    yield TextFormat("number", "DOUBLE", rf"{floats}|-?\d(?:\.\d+)?e[-+]?3[0-2]\d", _FLOAT_IN_RANGE, point, usual=True)
    for scale in (18, 28, 9):
        pattern = rf"{sign}{integer(38 - scale)}(?:\.\d{{1,{scale}}}0*)?"
        yield TextFormat("number", f"DECIMAL(38, {scale})", pattern, convention=point, usual=True)

    # Without a declared type, 123 456 789 may be a telephone number and 192.168.100.200 an address.
    gaps, groups = (f" {_DIGIT_SEPARATORS}", "+") if declared else (_DIGIT_SEPARATORS, "{1,2}")
    for mark, group in ((".", r"(?:,\d{3})+"), (",", rf"(?:\.\d{{3}}){groups}")):
        # India groups digits in twos. A minus may be typographic, trailing, or brackets as in accounting.
        grouped = rf"{integer(38)}|[1-9]\d{{0,2}}(?:{group}|(?:[{gaps}]\d{{3}})+)"
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
        digits = f"replace(regexp_replace(@, '[^0-9{mark}eE+-]|-\\s*$|^\\s*[-+]', '', 'g'), ',', '.')"
        plain = f"(CASE WHEN regexp_matches(@, '^ *[-−(]|- *$') THEN '-' ELSE '' END || {digits})"
        forms = [
            ("BIGINT", grouped, "TRY_CAST(@ AS BIGINT)"),
            ("DOUBLE", rf"(?:{grouped})(?:[{mark}]\d+)?{exponent}", _EXACT_FLOAT),
        ]
        for type, number, reading in forms:
            pattern = rf"(?:{sign}|−)(?:{number})|\((?:{number})\)|(?:{number})-"
            yield TextFormat("number", type, pattern, reading.replace("@", plain), ("decimal", mark))


_ISO_DAY = r"\d{4}-\d\d-\d\d"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}"
_CLOCK = r" \d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [AaPp][Mm])?"
_CLOCK_FORMATS = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p")
_DAYS: list[tuple[str, list[str], Convention | None]] = [
    (r"\d{4}[-/.]\d\d?[-/.]\d\d?", ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"], None),
    (r"\d\d?\.\d\d?\.\d{4}", ["%d.%m.%Y"], None),
    (r"\d\d?[-/]\d\d?[-/]\d{4}", ["%d/%m/%Y", "%d-%m-%Y"], ("day_first", True)),
    (r"\d\d?[-/]\d\d?[-/]\d{4}", ["%m/%d/%Y", "%m-%d-%Y"], ("day_first", False)),
    (rf"\d\d?[- ]{_MONTH}[- ]\d{{4}}", ["%d %b %Y", "%d %B %Y", "%d-%b-%Y"], None),
    (rf"{_MONTH} \d\d?,? \d{{4}}", ["%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"], None),
]


def _dates_and_times(declared: str | None, date_format: str | None) -> Iterator[TextFormat]:
    if date_format:
        timed = "TIMESTAMP" if re.search("%-?[HIMSTXc]", date_format) else "DATE"
        yield _formatted("TIMESTAMPTZ" if "%z" in date_format else timed, ".+", [date_format])
    # Warehouses keep only microseconds. Finer digits may be dropped only if the column is declared as a time.
    seconds = r":\d\d(?:\.\d+)?" if declared else r":\d\d(?:\.\d{1,6}0*)?"
    clock = rf"[T ]\d\d:\d\d(?:{seconds})?"
    if declared != "timestamp":
        yield TextFormat("temporal", "DATE", _ISO_DAY, usual=True)
    yield TextFormat("temporal", "TIMESTAMP", f"{_ISO_DAY}(?:{clock})?", usual=True)
    zone = r"(?:Z| UTC|[-+]\d\d(?::?\d\d)?)"
    yield TextFormat("temporal", "TIMESTAMPTZ", rf"{_ISO_DAY}[T ]\d\d:\d\d{seconds}{zone}", usual=True)
    # DuckDB wants seconds before an offset, and no space.
    regular = r"regexp_replace(regexp_replace(@, ' ([-+Z])', '\1'), '([T ]\d\d:\d\d)([-+Z ])', '\1:00\2')"
    yield TextFormat("temporal", "TIMESTAMPTZ", f"{_ISO_DAY}{clock} ?{zone}", f"TRY_CAST({regular} AS TIMESTAMPTZ)")
    yield TextFormat(
        "temporal",
        "TIME",
        rf"\d\d?:\d\d(?:{seconds})?" if declared else rf"(?:[01]\d|2[0-3]):\d\d{seconds}",
        usual=True,
    )
    for day, formats, convention in [*_DAYS, *([(r"\d{8}", ["%Y%m%d"], None)] if declared else [])]:
        yield replace(_formatted("DATE", f"{day}|{_ISO_DAY}", [*formats, "%Y-%m-%d"]), convention=convention)
        timed_formats = [date + time for date in formats for time in _CLOCK_FORMATS]
        yield replace(_formatted("TIMESTAMP", f"{day}(?:{_CLOCK})?", timed_formats), convention=convention)


def _from_contract(stated: DateFormat) -> TextFormat:
    moment = "TIMESTAMPTZ" if stated.has_zone else "TIMESTAMP" if stated.has_time else "DATE"
    iso = stated.as_iso(exp.var("dq_text"), Dialect()).sql("duckdb").replace("@", "' || chr(64) || '")
    reading = f"TRY_CAST({iso.replace('dq_text', '@')} AS {{type}})"
    return TextFormat("temporal", moment if stated.has_date else "TIME", stated.pattern, reading, usual=True)


def _or_iso(stated: TextFormat) -> TextFormat:
    clock = r"\d\d:\d\d:\d\d(?:\.\d{1,6})?"
    iso = {"DATE": _ISO_DAY, "TIME": clock}.get(stated.type, f"{_ISO_DAY}(?: {clock})?")
    reading = f"CASE WHEN regexp_full_match(@, {literal(iso)}) THEN TRY_CAST(@ AS {{type}}) ELSE {stated.reading} END"
    return replace(stated, pattern=f"{stated.pattern}|{iso}", reading=reading)


def _formatted(type: str, pattern: str, formats: list[str]) -> TextFormat:
    # chr(64) keeps an @ in the user's format from being mistaken for the placeholder.
    listed = literals(formats).replace("@", "' || chr(64) || '")
    return TextFormat("temporal", type, pattern, f"CAST(try_strptime(trim(@), {listed}) AS {{type}})")


def _others(declared: str | None) -> Iterator[TextFormat]:
    yield TextFormat("boolean", "BOOLEAN", "(?i:true|false)", "contains(lower(@), 't')", usual=True)
    if declared:
        truth = "lower(trim(@)) IN ('true', 't', 'yes', 'y', '1')"
        yield TextFormat("boolean", "BOOLEAN", "(?i:true|false|yes|no|[tfyn01])", truth, usual=True)
        yield TextFormat("object", "JSON", r"(?s:\{.*\})", usual=True)
        yield TextFormat("array", "VARCHAR[]", r"(?s:\[.*\])", "TRY_CAST(TRY_CAST(@ AS JSON) AS VARCHAR[])", usual=True)
