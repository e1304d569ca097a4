"""The Airflow task that a check runs in, as plain values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

_clock_shifts = [timedelta(0)]


@dataclass(frozen=True)
class RunContext:
    """Every field is empty outside Airflow."""

    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int = -1
    try_number: int = 1
    logical_date: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    backfill: bool = False
    call_index: int = 0
    """Tells apart the checks of one contract that a single try of a task makes, in the order of their calls."""
    write_id: str | None = None
    """Of a write that is not known by its task's coordinates. Its tries share one report and its held rows."""

    @property
    def interval(self) -> tuple[datetime, datetime] | None:
        """The data interval, unless it is absent or empty."""
        start = self.data_interval_start
        end = self.data_interval_end
        return (start, end) if start and end and start < end else None

    def clock(self) -> datetime:
        """The moment that ages are measured from."""
        return in_utc(self.data_interval_end if self.backfill and self.data_interval_end else now())

    def tokens(self) -> dict[str, str]:
        """The values of `{{ ds }}` and the other date templates that this run has."""
        moments = {
            "logical_date": self.logical_date,
            "data_interval_start": self.data_interval_start,
            "data_interval_end": self.data_interval_end,
        }
        values = {name: moment.isoformat() for name, moment in moments.items() if moment}
        return values | ({"ds": self.logical_date.date().isoformat()} if self.logical_date else {})


def now() -> datetime:
    return datetime.now(timezone.utc) + _clock_shifts[-1]


@contextmanager
def clock_set_to(moment: datetime) -> Iterator[None]:
    """Move `now` for the whole process, so that the demo can run its past weeks for real."""
    _clock_shifts.append(in_utc(moment) - datetime.now(timezone.utc))
    try:
        yield
    finally:
        _clock_shifts.pop()


def in_utc(moment: datetime) -> datetime:
    """The same instant as a plain UTC datetime; one without a zone is UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(timezone.utc)
    return datetime.combine(moment.date(), moment.time(), timezone.utc)
