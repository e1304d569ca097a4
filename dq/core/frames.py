"""Telling frames and other libraries' objects from other values, without importing those libraries."""

from __future__ import annotations

from typing import Literal

FrameKind = Literal["pandas", "polars", "arrow"]

_KINDS: dict[tuple[str, str], FrameKind] = {
    ("pandas", "DataFrame"): "pandas",
    ("polars", "DataFrame"): "polars",
    ("polars", "LazyFrame"): "polars",
    ("pyarrow", "Table"): "arrow",
    ("pyarrow", "RecordBatch"): "arrow",
}


def frame_kind(value: object) -> FrameKind | None:
    classes = ((base.__module__.partition(".")[0], base.__name__) for base in type(value).__mro__)
    return next((_KINDS[key] for key in classes if key in _KINDS), None)


def has_shape(value: object, *attributes: str) -> bool:
    """`hasattr` would not do: a frame answers for each of its columns, and a proxy for anything."""
    return all(hasattr(type(value), name) or name in getattr(value, "__dict__", ()) for name in attributes)
