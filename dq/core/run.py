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
    former_index: int | None = None
    """The index that this write had when release 0.1.0 made it. Its report and held rows are stored under that."""
    partition_key: str | None = None
    partition_date: datetime | None = None
    """In the timetable's zone. It stands in for the logical date, which a partitioned run lacks."""
    on_schedule: bool = False
    """Whether the task runs at the times of its DAG's schedule. Only then are the next two set."""
    started_at: datetime | None = None
    """When the DAG run started."""
    next_run_at: datetime | None = None
    """The first scheduled time after that; None once the schedule has ended."""
    dag_version_id: str | None = None

    @property
    def interval(self) -> tuple[datetime, datetime] | None:
        """The data interval, unless it is absent or empty."""
        start = self.data_interval_start
        end = self.data_interval_end
        return (start, end) if start and end and start < end else None

    @property
    def data_date(self) -> datetime | None:
        """The time that the run's data is for."""
        return self.logical_date or self.partition_date

    def clock(self) -> datetime:
        """The moment that ages are measured from."""
        if self.partition_date and not self.logical_date:
            return in_utc(self.partition_date)
        return in_utc(self.data_interval_end if self.backfill and self.data_interval_end else now())

    def moments(self) -> dict[str, str]:
        """The run's dates as text, by the names of their fields."""
        moments = {
            "logical_date": self.data_date,
            "data_interval_start": self.data_interval_start,
            "data_interval_end": self.data_interval_end,
        }
        return {name: moment.isoformat() for name, moment in moments.items() if moment}

    def tokens(self) -> dict[str, str]:
        """The values of `{{ ds }}` and the other templates that this run has."""
        others = {"ds": self.data_date and self.data_date.date().isoformat(), "partition_key": self.partition_key}
        return self.moments() | {name: value for name, value in others.items() if value}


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
