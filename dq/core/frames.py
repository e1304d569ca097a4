"""Recognising pandas, Polars, Arrow and Spark frames, and converting all but Spark's to and from Arrow.

`import dq` and every DAG file import this module, so the frame libraries are imported only inside its functions.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from dq.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FrameKind = Literal["pandas", "polars", "arrow", "spark"]

_KINDS: dict[tuple[str, str], FrameKind] = {
    ("pandas", "DataFrame"): "pandas",
    ("polars", "DataFrame"): "polars",
    ("polars", "LazyFrame"): "polars",
    ("pyarrow", "Table"): "arrow",
    ("pyarrow", "RecordBatch"): "arrow",
    ("pyarrow", "RecordBatchReader"): "arrow",
    ("pyarrow", "Dataset"): "arrow",
    ("pyarrow", "Scanner"): "arrow",
    ("pyspark", "DataFrame"): "spark",
}
_EXACT_FLOAT_DIGITS = 15
# A reader gives its rows once. Without this, a publish after a check would find it empty.
_rows_of_readers: WeakKeyDictionary[Any, pa.Table] = WeakKeyDictionary()


def frame_kind(value: object) -> FrameKind | None:
    """The library that a frame belongs to, or None if the value is not a frame."""
    classes = ((base.__module__.partition(".")[0], base.__name__) for base in type(value).__mro__)
    return next((_KINDS[key] for key in classes if key in _KINDS), None)


def has_shape(value: object, *attributes: str) -> bool:
    """Whether the value defines these attributes. `hasattr` is also true for a frame's columns, and for any proxy."""
    return all(hasattr(type(value), name) or name in getattr(value, "__dict__", ()) for name in attributes)


def is_arrow_dataset(value: object) -> bool:
    return frame_kind(value) == "arrow" and has_shape(value, "scanner")


def refuse_spark_frame(value: object, use: str) -> None:
    """`use` is what would need the rows in this process, such as "be published"."""
    if frame_kind(value) == "spark":
        raise UsageError(
            f"A Spark DataFrame cannot {use}: its rows are on the cluster, and dq does not collect them. "
            "Write it with Spark and pass on the table or the path, or call its toArrow() if it is small."
        )


def collected(frame: Any) -> Any:
    """A lazy frame, a dataset or a reader as a frame in memory. Any other frame as it is."""
    kind = frame_kind(frame)
    if kind == "polars" and has_shape(frame, "collect"):
        return frame.collect()
    if kind == "arrow" and has_shape(frame, "read_all"):
        if frame not in _rows_of_readers:
            _rows_of_readers[frame] = frame.read_all()
        return _rows_of_readers[frame]
    return frame.to_table() if kind == "arrow" and has_shape(frame, "to_table") else frame


def to_arrow(frame: Any, *, exact: bool = False, structs: Collection[str] = ()) -> pa.Table:
    """A frame as DuckDB checks and loads it. `None`, `NaN`, `NaT` and `NA` all become NULL.

    Args:
        frame: Of any kind.
        exact: Whether to refuse a value that would not be stored as it is. A check can do with a likeness of it.
        structs: The columns, in lower case, whose dicts go into a struct, and so need not have all its keys.
    """
    import pyarrow as pa

    kind = frame_kind(frame)
    if kind == "pandas":
        table = _pandas_to_arrow(frame, exact, structs)
    else:
        table = _polars_to_arrow(frame, exact) if kind == "polars" else to_arrow_unchanged(frame)
    refuse_unusable_names(table.column_names)
    if exact:
        _refuse_fine_durations(table)
    return pa.table([_readable_by_duckdb(column) for column in table.columns], names=table.column_names)


def refuse_unusable_names(names: list[str]) -> None:
    repeated = [name for name, count in Counter(name.lower() for name in names).items() if count > 1]
    if repeated:
        raise UsageError(f"The frame has several columns called {repeated[0]!r}, ignoring case. Rename all but one.")
    if not names:
        raise UsageError("The frame has no columns, so there is nothing to check. Give it the contract's columns.")


def to_frame(table: pa.Table, library: str = "pandas") -> Any:
    """The rows of a file or a table, as a frame for the user's code.

    In pandas, decimal columns and integer columns with a NULL become floats, unless that would change a value.
    """
    import pandas as pd
    import pyarrow as pa

    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            columns.append(_readable_by_polars(column) if library == "polars" else _arrow_to_series(column))
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise UsageError(
                f"The column {name!r} has a value that a frame cannot store: {error}. Cast it to text in SQL first."
            ) from None
    if library == "polars":
        return from_arrow_unchanged(pa.table(columns, names=table.column_names), library)
    return pd.concat(columns, axis=1, keys=table.column_names) if columns else pd.DataFrame()


def json_columns(table: pa.Table) -> list[tuple[str, pa.ChunkedArray]]:
    """The name and the values of each column of JSON, or of lists of it."""
    import pyarrow as pa

    columns = zip(table.column_names, table.columns, strict=True)
    return [(name, column) for name, column in columns if isinstance(_items(column).type, pa.JsonType)]


def with_json_from(given: Collection[tuple[str, pa.ChunkedArray]], frame: Any) -> Any:
    """Polars gets JSON as plain text. A column is JSON again if it has the name of one `given`, and only its values."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not given or frame_kind(frame) != "polars":
        return frame
    table = to_arrow_unchanged(frame)
    for name, original in given:
        for position, field in enumerate(table.schema):
            texts = _items(table.column(position))
            if field.name.lower() != name.lower() or str(texts.type) not in ("string", "large_string"):
                continue
            known = _items(original).cast(pa.large_string()).combine_chunks()
            is_kept = pc.all(pc.is_in(texts.drop_null().cast(known.type), known), min_count=0).as_py()
            if is_kept and pa.types.is_nested(field.type) == pa.types.is_nested(original.type):
                table = table.set_column(position, field.name, table.column(position).cast(original.type))
    return table


def _items(column: pa.ChunkedArray) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    return pc.list_flatten(column) if isinstance(column.type, pa.ListType | pa.LargeListType) else column


def to_arrow_unchanged(frame: Any) -> pa.Table:
    """A frame with its index, types and NaNs kept, so that `from_arrow_unchanged` gives the same frame back."""
    import pyarrow as pa

    refuse_spark_frame(frame, "be loaded, exported or handed to another task")
    kind = frame_kind(frame)
    if kind == "polars":
        return _polars_to_arrow(frame, exact=True)
    if kind != "pandas":
        return pa.table(collected(frame))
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


def _pandas_to_arrow(frame: Any, exact: bool, structs: Collection[str]) -> pa.Table:
    import pyarrow as pa

    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name).to_series()) for name in named_levels), *frame.items()]
    arrays = []
    for name, series in columns:
        with _naming_column(name):
            arrays.append(_series_to_arrow(series, exact, str(name).lower() in structs))
    return pa.table(arrays, names=[str(name) for name, _ in columns])


def _polars_to_arrow(frame: Any, exact: bool) -> Any:
    """Polars would give Arrow the addresses of Python objects, and a 128-bit integer that it cannot read."""
    from dq.core.python_values import to_array

    frame = collected(frame)
    own_types = [name for name, type in frame.schema.items() if str(type) in ("Object", "Int128", "UInt128")]
    table = frame.with_columns(frame[name].is_null() for name in own_types).to_arrow()
    for name in own_types:
        with _naming_column(name):
            table = table.set_column(frame.columns.index(name), name, to_array(frame[name].to_list(), exact=exact))
    return table


@contextmanager
def _naming_column(name: object) -> Iterator[None]:
    from dq.core.python_values import Unstorable

    try:
        yield
    except (Unstorable, UnicodeError) as error:
        what = error if isinstance(error, Unstorable) else "text that is not valid Unicode"
        raise UsageError(f"The frame's column {name!r} has {what}. Convert it first.") from None


def _series_to_arrow(series: Any, exact: bool, fill_keys: bool) -> Any:
    import pyarrow as pa

    from dq.core.python_values import to_array

    if series.dtype == object:
        return to_array(series.to_numpy(), exact=exact, fill_keys=fill_keys)
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        array = None
    if array is None or (isinstance(array.type, pa.ExtensionType) and array.type.extension_name.startswith("pandas")):
        # Periods, categories of mixed types and the like are stored as text.
        return pa.array([None if missing else str(value) for value, missing in zip(series, series.isna(), strict=True)])
    # pandas types an all-null column as float, which says nothing about the type it was meant to have.
    return pa.nulls(len(array)) if series.dtype == "float64" and array.null_count == len(array) else array


def _refuse_fine_durations(table: pa.Table) -> None:
    """DuckDB would cut them to microseconds as it reads them."""
    import pyarrow as pa

    from dq.core.arrow_types import with_leaves

    for field, column in zip(table.schema, table.columns, strict=True):
        coarser = with_leaves(field.type, lambda leaf: pa.duration("us") if leaf == pa.duration("ns") else leaf)
        try:
            column.cast(coarser)
        except pa.ArrowInvalid:
            raise UsageError(
                f"The frame's column {field.name!r} has a duration with nanoseconds, which no table stores. "
                "Round it to microseconds first."
            ) from None


def _readable_by_duckdb(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow as pa
    import pyarrow.compute as pc

    from dq.core.arrow_types import with_leaves
    from dq.core.python_values import MAX_DECIMAL_DIGITS

    def readable(leaf: pa.DataType) -> pa.DataType:
        if pa.types.is_decimal256(leaf):
            return pa.decimal128(leaf.precision, leaf.scale) if leaf.precision <= MAX_DECIMAL_DIGITS else pa.string()
        return pa.float32() if pa.types.is_float16(leaf) else leaf

    column = column.cast(with_leaves(column.type, readable))
    if pa.types.is_floating(column.type) and pc.any(nan := pc.is_nan(column)).as_py():
        return pc.if_else(nan, None, column)
    return column


def _readable_by_polars(column: pa.ChunkedArray) -> Any:
    """Polars has no intervals, and its functions for JSON take plain text."""
    import pyarrow as pa

    from dq.core.arrow_types import with_leaves
    from dq.core.python_values import from_array

    def without_intervals(leaf: pa.DataType) -> pa.DataType:
        return pa.duration("us") if pa.types.is_interval(leaf) else leaf

    column = column.cast(with_leaves(column.type, lambda leaf: pa.string() if isinstance(leaf, pa.JsonType) else leaf))
    if (readable := with_leaves(column.type, without_intervals)) == column.type:
        return column
    try:
        return pa.chunked_array([pa.array(from_array(chunk), readable) for chunk in column.chunks], readable)
    except TypeError:
        raise ValueError("an interval with months") from None


def _arrow_to_series(column: pa.ChunkedArray) -> pd.Series:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    from dq.core.python_values import from_array

    if pa.types.is_nested(column.type) or isinstance(column.type, pa.JsonType):
        return pd.Series([cell for chunk in column.chunks for cell in from_array(chunk)], dtype=object)
    if pa.types.is_interval(column.type):
        spans = from_array(column.combine_chunks())
        has_months = any(isinstance(span, pd.DateOffset) for span in spans)
        return pd.Series(spans, dtype=object if has_months else "timedelta64[us]")
    if pa.types.is_timestamp(column.type):
        # An infinite timestamp is the largest that there is, which pandas would show as a real one.
        ends = pc.min_max(column.cast(pa.int64())).as_py().values()
        if any(abs(end or 0) >= 2**63 - 1 for end in ends):
            raise ValueError("an infinite timestamp")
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
