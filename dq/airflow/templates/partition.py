"""The partition of a DAG run, which Airflow has had since 3.2. Such a run has no logical date, and so no `ds`."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime, timezone, tzinfo
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dq.airflow.compat import Context


def partition_key(context: Context) -> str | None:
    return getattr(context.get("dag_run"), "partition_key", None)


def partition_date(context: Context) -> datetime | None:
    """In the timetable's zone: Taipei's 2 March begins on 1 March in UTC."""
    if (key := partition_key(context)) is None:
        return None
    timetable = getattr(context.get("dag"), "timetable", None)
    zone = _zone(timetable)
    if stated := getattr(context.get("dag_run"), "partition_date", None):
        moment: datetime = stated.astimezone(zone or timezone.utc)
        # A timetable of Assets has no zone, but its key still shows the local date.
        local = None if zone else _from_key(key, None)
        if local and not local.tzinfo and abs(offset := local - moment.replace(tzinfo=None)).total_seconds() < 86_400:
            return local.replace(tzinfo=timezone(offset))
        return moment
    parsed = _from_key(key, getattr(timetable, "key_format", None))
    return parsed and (parsed if parsed.tzinfo else parsed.replace(tzinfo=zone or timezone.utc))


def with_partition_dates(context: Context) -> None:
    """Give templates and functions the variables that Airflow derives from a logical date."""
    if "ds" not in context and (moment := partition_date(context)):
        variables: Any = context
        variables.update(date_variables(moment))


def date_variables(moment: datetime) -> dict[str, Any]:
    return {
        "logical_date": moment,
        "ds": f"{moment:%Y-%m-%d}",
        "ds_nodash": f"{moment:%Y%m%d}",
        "ts": moment.isoformat(),
        "ts_nodash": f"{moment:%Y%m%dT%H%M%S}",
    }


def _zone(timetable: object) -> tzinfo | None:
    import pendulum

    zone = getattr(timetable, "timezone", None)
    return pendulum.timezone(zone) if isinstance(zone, str) else zone


def _from_key(key: str, key_format: str | None) -> datetime | None:
    with suppress(ValueError):
        if key_format:
            return datetime.strptime(key, key_format)
        # Python 3.11 would also read a plain number, such as 20260301, which may be an id.
        return datetime.fromisoformat(key) if key[4:5] == key[7:8] == "-" else None
    return None
