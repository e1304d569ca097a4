"""Keeping one file of a glob from deciding how another's numbers and dates are read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dq.files.format_reader import PATH, FormatReader
from dq.files.types.inference import FileColumn, Inference, ambiguity
from dq.files.types.text_formats import Convention

Fetch = Callable[[Callable[[str], str]], list[tuple[Any, ...]]]
"""Runs the query that is built around the reader's own."""


def refuse_borrowed_conventions(
    reader: FormatReader, inference: Inference, columns: Iterable[FileColumn], fetch: Fetch
) -> None:
    """A value such as 01/02/2024 must be settled by another in the same file."""
    all_assume_point = all(map(reader.assumes_decimal_point, reader.files))
    tested, tests = [], []
    for column in columns if len(reader.files) > 1 else ():
        own, other = column.text_format, inference.opposite(column)
        if own and own.convention and other and not (own.usual and all_assume_point):
            text = inference.text(column)
            tested.append((column, own.convention, own.usual))
            tests.append(f"min(CASE WHEN {own.value(text)} <> {other.value(text)} THEN {text} END)")
            tests.append(f"bool_or({own.value(text)} IS NOT NULL AND {other.value(text)} IS NULL)")
    if not tested:
        return
    rows = fetch(lambda source: f"SELECT {PATH}, {', '.join(tests)} FROM ({source}) GROUP BY 1")
    by_path: dict[str, Sequence[Any]] = {path: found for path, *found in rows}
    for local in reader.files:
        if not (found := by_path.get(str(local.path))):
            continue
        is_settled: dict[Convention, bool] = defaultdict(bool)
        for (_, convention, _), settles in zip(tested, found[1::2], strict=True):
            is_settled[convention] |= bool(settles)
        for (column, convention, usual), example in zip(tested, found[::2], strict=True):
            if example and not is_settled[convention] and not (usual and reader.assumes_decimal_point(local)):
                raise ambiguity(local.label, column, example, convention)
