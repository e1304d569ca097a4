"""The age of a date or timestamp, measured from the run's clock."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator
from sqlglot import exp

from dq.rules import literals
from dq.rules.measures import Measure, Values
from dq.rules.params import to_moment
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField

DAY = timedelta(days=1)
_LONGEST = 1000 * 365 * DAY
_SECONDS = {
    "second": (1, "s sec secs"),
    "minute": (60, "m min mins"),
    "hour": (3600, "h hr hrs"),
    "day": (86_400, "d"),
    "week": (7 * 86_400, "w wk"),
    "month": (30 * 86_400, "mo"),
    "year": (365 * 86_400, "y yr yrs"),
}
UNITS = {word: unit for unit, (_, short) in _SECONDS.items() for word in (unit, f"{unit}s", *short.split())}


def unit_named(word: object) -> object:
    return UNITS.get(str(word).lower(), word)


def span(count: Decimal, unit: str) -> timedelta:
    seconds = count * _SECONDS[unit][0]
    if seconds > _LONGEST.total_seconds():
        raise ValueError("spans more than 1,000 years. Check its value and unit")
    return timedelta(microseconds=int(seconds * 1_000_000))


def span_text(count: Decimal, unit: str) -> str:
    return f"{count:f} {unit}{'' if count == 1 else 's'}"


def age_text(age: timedelta) -> str:
    minutes, seconds = divmod(int(abs(age).total_seconds()), 60)
    parts = {"d": minutes // 1440, "h": minutes // 60 % 24, "m": minutes % 60, "s": seconds if minutes < 60 else 0}
    text = " ".join(f"{count}{unit}" for unit, count in parts.items() if count) or "0s"
    return f"{text} {'ahead' if age < timedelta(0) else 'old'}"


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"must be a zone's name such as Europe/Berlin, not {name[:40]!r}") from None
    return name


Zone = Annotated[str, AfterValidator(_zone)]


class Clock:
    """A timestamp is aged exactly and a DATE in whole days. Values without a zone are in `zone`, or UTC."""

    def __init__(self, subject: Subject, field: TableField, zone: str | None, as_of: date | None = None) -> None:
        self._dialect = subject.dialect
        self._zone: tzinfo = ZoneInfo(zone) if zone else timezone.utc
        self._whole_days = field.kind == "date"
        self.value, self._zoned = literals.as_moment(field, subject.dialect, zoned=zone is None)
        self._as_of = self._instant(as_of or subject.as_of)
        self._local_text = field.sql if zone and field.kind == "text" else None

    def measures(self, scope: Sql | None) -> dict[str, Measure]:
        """The counts that every rule on time needs. Pass their values to `scanned`."""
        measures = {"scanned": Measure(scope=scope)}
        if self._local_text is not None:
            ends = (exp.Like(this=self._local_text, expression=build.text(f"%:%{end}")) for end in ("Z", "+%", "-%"))
            measures["offsets"] = Measure(when=build.any_of(ends), scope=scope)
        return measures

    @staticmethod
    def scanned(values: Values) -> int:
        # The cast to a local time would silently drop such an offset.
        if values.get("offsets"):
            raise Unmeasurable(f"{values['offsets']} values are text with an offset of their own. Remove `timezone`.")
        return int(values["scanned"])

    def reached(self, age: timedelta) -> Sql:
        """TRUE for values that are at least this old."""
        if self._whole_days:
            return exp.LTE(this=self.value, expression=self._dialect.date(self._today + (-age // DAY) * DAY))
        return exp.LTE(this=self.value, expression=self._literal(self._as_of - age))

    def before(self, moment: datetime) -> Sql:
        """A DATE counts as its midnight."""
        return exp.LT(this=self.value, expression=self._literal(moment))

    def same_day_or_after(self, moment: datetime) -> Sql:
        """TRUE for values at or after the moment. A DATE counts if any part of its day does."""
        day = self._dialect.date(moment.astimezone(self._zone).date())
        return exp.GTE(this=self.value, expression=day if self._whole_days else self._literal(moment))

    def believable(self) -> Sql:
        """Leaves out values over a day in the future: one 9999-12-31 would keep a table fresh for ever."""
        return self.reached(-DAY)

    def age(self, value: date | str) -> timedelta:
        try:
            moment = to_moment(value) if isinstance(value, str) else value
            if self._whole_days:
                return self._today - date(moment.year, moment.month, moment.day)
            return self._as_of - self._instant(moment, timezone.utc if self._zoned else None)
        except (ValueError, OverflowError):
            # The value is not quoted, since its column may be sensitive.
            raise Unmeasurable(
                "A value from before the year 1, such as -infinity, has no age. Leave such rows out with `where`."
            ) from None

    @property
    def _today(self) -> date:
        return self._as_of.astimezone(self._zone).date()

    def _instant(self, value: date, zone: tzinfo | None = None) -> datetime:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment.replace(tzinfo=moment.tzinfo or zone or self._zone).astimezone(timezone.utc)

    def _literal(self, moment: datetime) -> Sql:
        return self._dialect.timestamp(moment if self._zoned else moment.astimezone(self._zone).replace(tzinfo=None))
