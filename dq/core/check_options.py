"""The options of `dq.check` and `@dq.contract`, light enough to build and validate while a DAG is parsed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Any, Literal, get_args

from dq.core.errors import UsageError, suggest
from dq.core.report import Severity

Policy = Literal["fail", "warn", "quarantine"]
OnSkipped = Literal["allow", "warn", "fail"]

_PERCENTAGE = re.compile(r"(\d+(?:\.\d+)?) ?%")
_FOR_AIRFLOW_DQ = ("unstated_severity", "copy_only")


@dataclass(frozen=True)
class CheckOptions:
    backend: str | None = None
    on_fail: Policy = "fail"
    select: Sequence[str] | str | None = None
    where: str | None = None
    as_of: datetime | None = None
    record: bool = True
    max_held: int | str | None = None
    tables: Mapping[str, Any] | None = None
    incremental: str | None = None
    lookback: timedelta | float | None = None
    """How far before the high-water mark an incremental check starts, to catch late rows."""
    unstated_severity: Severity = "blocking"
    copy_only: bool = False
    """Quarantine as airflow-dq did: copy the bad rows of each check that fails or warns, and leave the table as is."""
    exclude: Sequence[str] | str | None = None
    on_skipped: OnSkipped = "allow"
    causes: bool | None = None

    def __post_init__(self) -> None:
        if self.on_fail not in get_args(Policy):
            raise UsageError(f"on_fail cannot be {self.on_fail!r}. {suggest(str(self.on_fail), get_args(Policy))}")
        if self.on_skipped not in get_args(OnSkipped):
            choices = suggest(str(self.on_skipped), get_args(OnSkipped))
            raise UsageError(f"on_skipped cannot be {self.on_skipped!r}. {choices}")
        if not isinstance(self.exclude or "", Sequence) or not all(isinstance(g, str) for g in self.excluded_globs):
            raise UsageError(f"exclude must be a glob over check names, or a list of them, not {self.exclude!r}.")
        if self.as_of is not None and not isinstance(self.as_of, datetime):
            raise UsageError(f"as_of must be a datetime, not {self.as_of!r}.")
        if not isinstance(self.causes, bool | None):
            raise UsageError(f"causes must be True or False, not {self.causes!r}.")
        if self.lookback is not None and not self.incremental:
            raise UsageError("lookback needs incremental, the column that it looks back along.")
        self.max_held_rows(0)

    @property
    def globs(self) -> list[str] | None:
        if self.select is None:
            return None
        return [self.select] if isinstance(self.select, str) else list(self.select)

    @property
    def excluded_globs(self) -> list[str]:
        return [self.exclude] if isinstance(self.exclude, str) else list(self.exclude or ())

    @property
    def is_partial(self) -> bool:
        """Whether checks are left out, so that a pass does not stand for the whole contract."""
        return self.select is not None or bool(self.excluded_globs)

    @property
    def wants_causes(self) -> bool:
        return self.record if self.causes is None else self.causes

    def selects(self, check_name: str) -> bool:
        def is_among(globs: Sequence[str]) -> bool:
            return any(check_name == glob or fnmatchcase(check_name, glob) for glob in globs)

        return (self.globs is None or is_among(self.globs)) and not is_among(self.excluded_globs)

    def max_held_rows(self, rows: int) -> int:
        """How many of `rows` quarantine may hold before the run fails instead."""
        limit = "10%" if self.max_held is None else str(self.max_held).strip()
        if limit.isdecimal():
            return int(limit)
        if (share := _PERCENTAGE.fullmatch(limit)) and Fraction(share[1]) <= 100:
            return int(rows * Fraction(share[1]) / 100)
        raise UsageError(f'max_held must be a count of rows or a share such as "10%", not {self.max_held!r}.')


def public_option_names() -> list[str]:
    return [option.name for option in fields(CheckOptions) if option.name not in _FOR_AIRFLOW_DQ]
