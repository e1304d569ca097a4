"""PyIceberg 0.12 turns a NULL list or map of structs into an empty one, both when it reads and when it writes.

It has no way to give it another projection, so its own is corrected, for the whole process.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import pyarrow as pa
from pyiceberg.io.pyarrow import ArrowProjectionVisitor


@cache
def keep_null_lists() -> None:
    for name in ("list", "map"):
        setattr(ArrowProjectionVisitor, name, _keeping_nulls(getattr(ArrowProjectionVisitor, name)))


def _keeping_nulls(project: Callable[..., pa.Array | None]) -> Callable[..., pa.Array | None]:
    @wraps(project)
    def corrected(visitor: Any, type: Any, source: pa.Array | None, *parts: pa.Array | None) -> pa.Array | None:
        result = project(visitor, type, source, *parts)
        if source is None or result is None or result.null_count == source.null_count:
            return result
        positions = pa.array(range(len(source)), mask=source.is_null().to_numpy(zero_copy_only=False))
        return result.take(positions)

    return corrected
