"""Column types that behave alike on SQLite and PostgreSQL, whatever a user's data contains."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Dialect

from dq.core.run import in_utc

# SQLite numbers rows by itself only in a column declared INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Text(sa.TypeDecorator):  # type: ignore[type-arg]  # not generic on SQLAlchemy 1.4
    """Text in which NUL and lone surrogates, which databases refuse, are escaped."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


class Json(sa.TypeDecorator):  # type: ignore[type-arg]
    """JSON as text, since `jsonb` reorders a row's columns and refuses NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Moment(sa.TypeDecorator):  # type: ignore[type-arg]
    """An instant, always read back in UTC."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and in_utc(value)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and in_utc(value)
