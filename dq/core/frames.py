"""Recognising pandas, Polars and Arrow frames, and converting them to and from Arrow.

`import dq` and every DAG file import this module, so the frame libraries are imported only inside its functions.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from dq.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FrameKind = Literal["pandas", "polars", "arrow"]

_KINDS: dict[tuple[str, str], FrameKind] = {
    ("pandas", "DataFrame"): "pandas",
    ("polars", "DataFrame"): "polars",
    ("polars", "LazyFrame"): "polars",
    ("pyarrow", "Table"): "arrow",
    ("pyarrow", "RecordBatch"): "arrow",
}
_EXACT_FLOAT_DIGITS = 15


def frame_kind(value: object) -> FrameKind | None:
    """The library that a frame belongs to, or None if the value is not a frame."""
    classes = ((base.__module__.partition(".")[0], base.__name__) for base in type(value).__mro__)
    return next((_KINDS[key] for key in classes if key in _KINDS), None)


def has_shape(value: object, *attributes: str) -> bool:
    """Whether the value defines these attributes. `hasattr` is also true for a frame's columns, and for any proxy."""
    return all(hasattr(type(value), name) or name in getattr(value, "__dict__", ()) for name in attributes)


def to_arrow(frame: Any) -> pa.Table:
    """A frame as DuckDB checks and loads it. `None`, `NaN`, `NaT` and `NA` all become NULL."""
    import pyarrow as pa

    table = _pandas_to_arrow(frame) if frame_kind(frame) == "pandas" else to_arrow_unchanged(frame)
    repeated = [name for name, count in Counter(name.lower() for name in table.column_names).items() if count > 1]
    if repeated:
        raise UsageError(f"The frame has several columns called {repeated[0]!r}, ignoring case. Rename all but one.")
    if not table.num_columns:
        raise UsageError("The frame has no columns, so there is nothing to check. Give it the contract's columns.")
    return pa.table([_readable_by_duckdb(column) for column in table.columns], names=table.column_names)


def to_frame(table: pa.Table, library: str = "pandas") -> Any:
    """The rows of a file or a table, as a frame for the user's code.

    In pandas, decimal columns and integer columns with a NULL become floats, unless that would change a value.
    """
    if library == "polars":
        return from_arrow_unchanged(table, library)
    import pandas as pd

    series = [_arrow_to_series(column) for column in table.columns]
    return pd.concat(series, axis=1, keys=table.column_names) if series else pd.DataFrame()


def to_arrow_unchanged(frame: Any) -> pa.Table:
    """A frame with its index, types and NaNs kept, so that `from_arrow_unchanged` gives the same frame back."""
    import pyarrow as pa

    kind = frame_kind(frame)
    if kind == "polars":
        return frame.lazy().collect().to_arrow()
    if kind != "pandas":
        return pa.table(frame)
    try:
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise UsageError(
            f"The frame cannot be passed on as Parquet: {'; '.join(map(str, error.args))}. "
            "Give each column a name of its own and values of one type, as with astype('string')."
        ) from None


def from_arrow_unchanged(table: pa.Table, kind: str) -> Any:
    """An Arrow table as a frame of this kind, by that library's own conversion."""
    if kind == "polars":
        import polars

        return polars.from_arrow(table)
    return table.to_pandas() if kind == "pandas" else table


def _pandas_to_arrow(frame: Any) -> pa.Table:
    import pyarrow as pa

    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name).to_series()) for name in named_levels), *frame.items()]
    return pa.table([_series_to_arrow(series) for _, series in columns], names=[str(name) for name, _ in columns])


def _series_to_arrow(series: Any) -> Any:
    import pyarrow as pa

    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        array = None
    if array is None or (isinstance(array.type, pa.ExtensionType) and array.type.extension_name.startswith("pandas")):
        values = [None if missing else value for value, missing in zip(series, series.isna(), strict=True)]
        if {type(value) for value in values} - {type(None)} in ({dict}, {list}):
            return _as_json(values)
        # Columns of mixed types, periods and the like are checked as text.
        return pa.array([None if value is None else str(value) for value in values])
    # pandas types an all-null column as float, which says nothing about the type it was meant to have.
    return pa.nulls(len(array)) if series.dtype == "float64" and array.null_count == len(array) else array


def _as_json(values: list[Any]) -> pa.Array:
    """For objects or lists whose fields differ in type from row to row, so that rules can still read into them."""
    import pyarrow as pa

    texts = pa.array([None if value is None else json.dumps(_plain(value), default=str) for value in values])
    # Before pyarrow 19 there is no JSON type. Paths lead into text too.
    return texts.cast(pa.json_()) if hasattr(pa, "json_") else texts


def _plain(value: Any) -> Any:
    import pandas as pd

    value = value.tolist() if type(value).__module__ == "numpy" else value
    if isinstance(value, dict):
        return {str(key): _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    return None if pd.isna(value) is True else value


def _readable_by_duckdb(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if pa.types.is_floating(column.type) and pc.any(nan := pc.is_nan(column)).as_py():
        return pc.if_else(nan, None, column)
    return column


def _arrow_to_series(column: pa.ChunkedArray) -> pd.Series:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    series: pd.Series = column.to_pandas()
    if pa.types.is_integer(column.type) and column.null_count and series.abs().max() >= 10**_EXACT_FLOAT_DIGITS:
        nullable = pd.Int64Dtype() if pa.types.is_signed_integer(column.type) else pd.UInt64Dtype()
        series = column.to_pandas(types_mapper={column.type: nullable}.get)
    elif pa.types.is_decimal(column.type):
        largest = pc.max(pc.abs(column)).as_py() or 0
        if column.type.scale == 0 and largest < 2**63:
            return _arrow_to_series(column.cast(pa.int64()))
        if largest < 10 ** (_EXACT_FLOAT_DIGITS - column.type.scale) or all(map(_fits_a_float, series.dropna())):
            series = series.astype("float64")
    return series


def _fits_a_float(value: Decimal) -> bool:
    return Decimal(repr(float(value))) == value
