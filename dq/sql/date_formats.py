"""Formats of dates and times as ODCS writes them, such as `dd/MM/yyyy`.

Each becomes a regex that matches only real dates, so that no engine has to try a cast that may raise an error.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from dq.sql import build
from dq.sql.build import Sql
from dq.sql.dialect import Dialect

ZONE = "(?:Z|[-+](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)"

_TOKEN = re.compile(r"'([^']*)'|(([A-Za-z])\3*)|([^'])")
_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_FOURTHS = "(?:0[48]|[2468][048]|[13579][26])"
_NUMBERS = {
    "day": range(1, 32),
    "month": range(1, 13),
    "hour": range(24),
    "clock hour": range(1, 13),
    "minute": range(60),
    "second": range(60),
}
_PARTS = {
    **dict.fromkeys(("yyyy", "YYYY", "uuuu", "yy", "YY", "uu"), "year"),
    **dict.fromkeys(("M", "MM", "MMM", "MMMM"), "month"),
    **dict.fromkeys(("d", "dd", "DD"), "day"),
    **dict.fromkeys(("H", "HH"), "hour"),
    **dict.fromkeys(("h", "hh"), "clock hour"),
    **dict.fromkeys(("m", "mm"), "minute"),
    **dict.fromkeys(("s", "ss"), "second"),
    **dict.fromkeys(("S" * digits for digits in range(1, 10)), "fraction"),
    **dict.fromkeys(("X", "XX", "XXX", "x", "xx", "xxx", "Z"), "zone"),
    "a": "half",
}
_REAL_DAYS: tuple[Mapping[str, tuple[int, ...]], ...] = (
    {"day": tuple(range(1, 29))},
    {"day": (29, 30), "month": (1, *range(3, 13))},
    {"day": (31,), "month": (1, 3, 5, 7, 8, 10, 12)},
    {"day": (29,), "month": (2,), "leap year": ()},
)


@dataclass(frozen=True)
class DateFormat:
    tokens: tuple[tuple[str, str], ...]
    """Each part's name and its letters, or "" and literal text."""

    @classmethod
    def parse(cls, text: str) -> DateFormat | None:
        """None unless it has a whole date, a time of day or both, and only letters that dq knows."""
        tokens = []
        for found in _TOKEN.finditer(text):
            letters = found[2]
            if letters and letters != "T" and letters not in _PARTS:
                return None
            tokens.append((_PARTS.get(letters, ""), letters or found[4] or found[1] or "'"))
        parts = [part for part, _ in tokens if part]
        of_date, of_time = {"year", "month", "day"} & set(parts), set(parts) - {"year", "month", "day"}
        is_whole = (
            len(of_date) in (0, 3)
            and ("clock hour" in parts) == ("half" in parts)
            and (not of_time or len(of_time & {"hour", "clock hour"}) == 1)
        )
        return cls(tuple(tokens)) if parts and is_whole and len(set(parts)) == len(parts) else None

    @cached_property
    def _letters(self) -> dict[str, str]:
        return {part: letters for part, letters in self.tokens if part}

    @property
    def has_date(self) -> bool:
        return "day" in self._letters

    @property
    def has_time(self) -> bool:
        return "hour" in self._letters or "clock hour" in self._letters

    @property
    def has_zone(self) -> bool:
        return "zone" in self._letters

    @cached_property
    def pattern(self) -> str:
        """A regex, not anchored."""
        choices = _REAL_DAYS if self.has_date else ({},)
        forms = ("".join(_pattern(part, letters, days) for part, letters in self.tokens) for days in choices)
        return f"(?:{'|'.join(forms)})"

    def as_iso(self, text: Sql, dialect: Dialect) -> Sql:
        """Text that is known to match `pattern`, in the order that every engine casts."""

        def read(wanted: str) -> Sql:
            if wanted not in self._letters:
                return build.text("00")
            pieces = ((part, _pattern(part, letters, {})) for part, letters in self.tokens)
            whole = "".join(f"({piece})" if part == wanted else piece for part, piece in pieces)
            return dialect.captured(text, f"^ *{whole} *$")

        pieces: list[Sql] = []
        if self.has_date:
            year = read("year") if len(self._letters["year"]) == 4 else _with_century(read("year"))
            month = read("month") if len(self._letters["month"]) < 3 else _month_number(read("month"))
            pieces += [year, build.text("-"), month, build.text("-"), read("day")]
        if self.has_time:
            hour = read("hour") if "hour" in self._letters else _hour_of_day(read("clock hour"), read("half"))
            pieces += [build.text(" ")] if pieces else []
            pieces += [hour, build.text(":"), read("minute"), build.text(":"), read("second")]
            pieces += [build.text("."), read("fraction")] if "fraction" in self._letters else []
            pieces += [read("zone")] if self.has_zone else []
        return build.concatenated(*pieces)


def _pattern(part: str, letters: str, days: Mapping[str, tuple[int, ...]]) -> str:
    if not part:
        return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", letters)
    if part == "year" and len(letters) == 2:
        return f"(?:00|{_FOURTHS})" if "leap year" in days else "[0-9]{2}"
    if part == "year":
        any_year = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
        return f"(?:[0-9]{{2}}{_FOURTHS}|{_FOURTHS}00)" if "leap year" in days else any_year
    if part not in _NUMBERS:
        return {"fraction": f"[0-9]{{{len(letters)}}}", "zone": ZONE, "half": "[AaPp][Mm]"}[part]
    numbers = days.get(part, _NUMBERS[part])
    if len(letters) > 2:
        names = (_MONTHS[number - 1][: 3 if len(letters) == 3 else None] for number in numbers)
        return f"(?:{'|'.join(''.join(f'[{c}{c.upper()}]' for c in name) for name in names)})"
    by_tens: dict[str, str] = {}
    for number in reversed(numbers):
        tens = "0?" if number < 10 and len(letters) == 1 else str(number // 10)
        by_tens[tens] = str(number % 10) + by_tens.get(tens, "")
    return f"(?:{'|'.join(f'{tens}[{units}]' for tens, units in by_tens.items())})"


def _with_century(year: Sql) -> Sql:
    """Two digits mean 2000 to 2099, as in Java, whose letters ODCS uses."""
    return build.concatenated(build.text("20"), year)


def _month_number(name: Sql) -> Sql:
    start = exp.Lower(this=exp.Substring(this=name, start=build.number(1), length=build.number(3)))
    numbers = [exp.If(this=build.text(month[:3]), true=build.text(f"{n:02}")) for n, month in enumerate(_MONTHS, 1)]
    return exp.Case(this=start, ifs=numbers)


def _hour_of_day(hour: Sql, half: Sql) -> Sql:
    is_afternoon = exp.EQ(this=exp.Lower(this=half), expression=build.text("pm"))
    since_twelve = exp.Mod(this=build.cast(hour, exp.DType.INT), expression=build.number(12))
    hours = exp.Add(this=since_twelve, expression=build.when(is_afternoon, build.number(12), build.number(0)))
    return build.cast(hours, exp.DType.TEXT)
