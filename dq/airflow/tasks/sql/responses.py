"""What raw SQL hands to the next task."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping
from datetime import time
from typing import Any
from uuid import UUID

from sqlalchemy.engine import Row
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData

from dq.backends.base.session import Rows
from dq.core.frames import frame_kind

log = logging.getLogger(__name__)


def _as_frame(result: Any) -> Any:
    import pandas as pd

    rows = [[cell if isinstance(cell, float) else _plain(cell) for cell in row] for row in result]
    frame = pd.DataFrame(rows, columns=list(result.keys()))
    for position, cells in enumerate(zip(*rows, strict=True)):
        # Beside a NULL, pandas makes floats of integers.
        if frame.dtypes.iloc[position].kind == "f" and any(type(cell) is int and abs(cell) > 2**53 for cell in cells):
            frame.isetitem(position, pd.array(cells, dtype=object))
    return frame


FORMATS: dict[str, Callable[[Any], Any]] = {"list": lambda result: result.fetchall(), "pandas_dataframe": _as_frame}


class _Result(IteratorResult):  # type: ignore[type-arg]
    """What the Astro SDK gives a handler: `fetchall`, `scalar`, `mappings`, `rowcount` and the rest."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(SimpleResultMetaData(rows.names), iter(rows.rows))
        self.rowcount = rows.affected if rows.affected >= 0 else len(rows.rows)


def respond(rows: Rows, handler: Callable[[Any], Any], size: int) -> Any:
    """What the handler makes of the rows, in values that XCom can store. A list or a frame is cut to `size` rows."""
    response = _plain(handler(_Result(rows)))
    if (isinstance(response, list) or frame_kind(response)) and 0 <= size < len(response):
        log.warning("Only the first %d rows are returned (response_size, or run_raw_sql_response_size).", size)
        return response[:size]
    return response


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Row | list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes | memoryview):
        return value.hex()
    is_beyond_json = isinstance(value, float) and not math.isfinite(value)
    return str(value) if is_beyond_json or isinstance(value, time | UUID) else value
