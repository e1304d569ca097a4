"""The ways in which numbers, dates and flags are spelled in text files, and the SQL that reads each one.

DuckDB's own casts are too forgiving to decide this: they take `007` for 7, round `1.5` to a whole
number and drop a time's offset. So a value is cast only once it matches a pattern that rules such changes out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from dq.files.sql import literal, literals

Convention = tuple[str, str | bool]
"""An option of `dq.File`, and the value of it that a spelling assumes."""


@dataclass(frozen=True)
class Spelling:
    family: str
    type: str
    pattern: str
    reading: str = "TRY_CAST(@ AS {type})"
    """SQL for the value of the text `@`, which matches the pattern; NULL if it has none."""
    convention: Convention | None = None
    usual: bool = False
    """Whether this is how programs write values, so that it needs no evidence."""

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(f" *(?:{self.pattern}) *", re.ASCII)

    def value(self, text: str) -> str:
        """SQL for the value of the expression `text`, which is NULL where that is not spelled this way."""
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
"""From a contract's logical type to the family of spellings that can meet it."""


def spellings(declared: str | None, date_format: str | None) -> list[Spelling]:
    """What a column of this logical type may be, the narrowest first. Knowing the type admits more spellings."""
    family = FAMILIES.get(declared or "")
    if declared and not family:
        return []
    every = [*_numbers(declared), *_moments(declared, date_format), *_others(declared)]
    return [spelling for spelling in every if family in (None, spelling.family)]


def empty(declared: str | None) -> Spelling:
    """The spelling of a column with no values, which no text matches."""
    types = {"integer": "BIGINT", "number": "DOUBLE", "array": "VARCHAR[]", "object": "JSON"}
    own = declared.upper() if declared in ("date", "timestamp", "time", "boolean") else "VARCHAR"
    return Spelling("empty", types.get(declared or "", own), r"[^\s\S]", "CAST(NULL AS {type})", usual=True)


def _digits(text: str) -> str:
    return f"trim(regexp_replace({text}, 'e.*|[^0-9]', '', 'g'), '0')"


_FLOAT = "TRY_CAST(@ AS DOUBLE)"
# A float keeps 15 digits. A longer number is one only if it reads back the same, or was written as one.
_EXACT_FLOAT = (
    f"CASE WHEN strlen(@) <= 15 OR contains(lower(@), 'e') OR {_digits('@')} = {_digits(f'CAST({_FLOAT} AS VARCHAR)')}"
    f" THEN {_FLOAT} END"
)
_GAPS = "'’\u00a0\u202f\u2009"


def _numbers(declared: str | None) -> Iterator[Spelling]:
    # With no type to go by, 007 is an id, +4930123 a telephone number and 12E3 a product code.
    sign, zeros = ("[-+]?", "0*") if declared else ("-?", "")
    power = r"(?:[1-9]\d?|[12]\d\d|0\d{0,2})"
    exponent = f"(?:[eE][-+]?{power})?" if declared else f"(?:(?:e[-+]?|E[-+]){power})?"

    def whole(most: int) -> str:
        return rf"{zeros}(?:0|[1-9]\d{{0,{most - 1}}})"

    point: Convention = ("decimal", ".")
    yield Spelling("number", "BIGINT", sign + whole(19), usual=True)
    if declared == "integer":
        yield Spelling("number", "BIGINT", rf"{sign}{whole(19)}(?:\.0{{1,2}})?", usual=True)
    yield Spelling("number", "DECIMAL(38, 0)", sign + whole(38), usual=True)
    floats = rf"{sign}(?:{whole(99)}(?:\.\d+)?|\.\d+){exponent}|-?\d\.\d+E{power}|[-+]?(?i:nan|inf|infinity)"
    yield Spelling("number", "DOUBLE", floats, _EXACT_FLOAT, point, usual=True)
    for scale in (18, 28, 9):
        pattern = rf"{sign}{whole(38 - scale)}(?:\.\d{{1,{scale}}}0*)?"
        yield Spelling("number", f"DECIMAL(38, {scale})", pattern, convention=point, usual=True)

    # With no type to go by, 123 456 789 is a telephone number and 192.168.100.200 an address.
    gaps, groups = (f" {_GAPS}", "+") if declared else (_GAPS, "{1,2}")
    for mark, group in ((".", r"(?:,\d{3})+"), (",", rf"(?:\.\d{{3}}){groups}")):
        # Groups of two are India's. Signs may be typographic, trailing or an accountant's brackets.
        grouped = rf"{whole(38)}|[1-9]\d{{0,2}}(?:{group}|(?:[{gaps}]\d{{3}})+)"
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
        digits = f"replace(regexp_replace(@, '[^0-9{mark}eE+-]|-\\s*$|^\\s*[-+]', '', 'g'), ',', '.')"
        plain = f"(CASE WHEN regexp_matches(@, '^ *[-−(]|- *$') THEN '-' ELSE '' END || {digits})"
        forms = [
            ("BIGINT", grouped, "TRY_CAST(@ AS BIGINT)"),
            ("DOUBLE", rf"(?:{grouped})(?:[{mark}]\d+)?{exponent}", _EXACT_FLOAT),
        ]
        for type, number, reading in forms:
            pattern = rf"(?:{sign}|−)(?:{number})|\((?:{number})\)|(?:{number})-"
            yield Spelling("number", type, pattern, reading.replace("@", plain), ("decimal", mark))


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


def _moments(declared: str | None, date_format: str | None) -> Iterator[Spelling]:
    if date_format:
        timed = "TIMESTAMP" if re.search("%-?[HIMSTXc]", date_format) else "DATE"
        yield _formatted("TIMESTAMPTZ" if "%z" in date_format else timed, ".+", [date_format])
    # Warehouses keep microseconds, so only a column known to be a time may lose the digits after them.
    seconds = r":\d\d(?:\.\d+)?" if declared else r":\d\d(?:\.\d{1,6}0*)?"
    clock = rf"[T ]\d\d:\d\d(?:{seconds})?"
    if declared != "timestamp":
        yield Spelling("temporal", "DATE", _ISO_DAY, usual=True)
    yield Spelling("temporal", "TIMESTAMP", f"{_ISO_DAY}(?:{clock})?", usual=True)
    zone = r"(?:Z| UTC|[-+]\d\d(?::?\d\d)?)"
    yield Spelling("temporal", "TIMESTAMPTZ", rf"{_ISO_DAY}[T ]\d\d:\d\d{seconds}{zone}", usual=True)
    # DuckDB wants seconds before an offset, and no space.
    regular = r"regexp_replace(regexp_replace(@, ' ([-+Z])', '\1'), '([T ]\d\d:\d\d)([-+Z ])', '\1:00\2')"
    yield Spelling("temporal", "TIMESTAMPTZ", f"{_ISO_DAY}{clock} ?{zone}", f"TRY_CAST({regular} AS TIMESTAMPTZ)")
    yield Spelling(
        "temporal",
        "TIME",
        rf"\d\d?:\d\d(?:{seconds})?" if declared else rf"(?:[01]\d|2[0-3]):\d\d{seconds}",
        usual=True,
    )
    for day, formats, convention in [*_DAYS, *([(r"\d{8}", ["%Y%m%d"], None)] if declared else [])]:
        yield replace(_formatted("DATE", f"{day}|{_ISO_DAY}", [*formats, "%Y-%m-%d"]), convention=convention)
        timed_formats = [date + time for date in formats for time in _CLOCK_FORMATS]
        yield replace(_formatted("TIMESTAMP", f"{day}(?:{_CLOCK})?", timed_formats), convention=convention)


def _formatted(type: str, pattern: str, formats: list[str]) -> Spelling:
    # chr(64) keeps an @ in the user's format from being taken for the place of the text.
    listed = literals(formats).replace("@", "' || chr(64) || '")
    return Spelling("temporal", type, pattern, f"CAST(try_strptime(trim(@), {listed}) AS {{type}})")


def _others(declared: str | None) -> Iterator[Spelling]:
    yield Spelling("boolean", "BOOLEAN", "(?i:true|false)", "contains(lower(@), 't')", usual=True)
    if declared:
        truth = "lower(trim(@)) IN ('true', 't', 'yes', 'y', '1')"
        yield Spelling("boolean", "BOOLEAN", "(?i:true|false|yes|no|[tfyn01])", truth, usual=True)
        yield Spelling("object", "JSON", r"(?s:\{.*\})", usual=True)
        yield Spelling("array", "VARCHAR[]", r"(?s:\[.*\])", "TRY_CAST(TRY_CAST(@ AS JSON) AS VARCHAR[])", usual=True)
