"""Splitting a frame into its good and its bad rows, in the caller's own kind of frame."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from dq.backends.base.backend import AttachedData
from dq.backends.duckdb.session import DuckDBSession
from dq.core.frames import frame_kind, to_arrow
from dq.core.names import TableName, unused
from dq.quarantine.failed_checks import FAILED_CHECKS, any_set, flags_for
from dq.rules.measures import BadRows
from dq.rules.subject import Subject
from dq.sql import build

_NUMBERED = "dq_numbered"


def split_frame(
    session: DuckDBSession, subject: Subject, bad_rows: Mapping[str, BadRows], frame: Any
) -> tuple[Any, Any]:
    """`(good, bad)`, in the frame's order. `bad` gains `dq_failed_checks`, the names joined by commas."""
    table = to_arrow(frame)
    positions, names = _bad_positions(session, subject, bad_rows, table)
    is_bad = np.zeros(table.num_rows, dtype=bool)
    is_bad[positions] = True
    kind = frame_kind(frame)
    if kind == "pandas":
        return frame.loc[~is_bad], frame.loc[is_bad].assign(**{FAILED_CHECKS: names.to_pandas().array})
    if kind == "polars":
        import polars as pl

        failed = pl.Series(FAILED_CHECKS, names)
        return frame.filter(pl.Series(~is_bad)), frame.filter(pl.Series(is_bad)).with_columns(failed)
    bad = frame.filter(is_bad)
    kept = bad.select([name for name in bad.schema.names if name != FAILED_CHECKS])
    return frame.filter(~is_bad), kept.append_column(FAILED_CHECKS, names)


def _bad_positions(
    session: DuckDBSession, subject: Subject, bad_rows: Mapping[str, BadRows], table: pa.Table
) -> tuple[Any, pa.Array]:
    if not bad_rows:
        return [], pa.array([], pa.string())
    counter = unused("dq_position", table.column_names)
    session.attach(_NUMBERED, AttachedData(table.append_column(counter, pa.array(np.arange(table.num_rows)))))
    flags = flags_for(subject.relation, list(bad_rows.values()))
    names = [build.when(build.not_null(f), build.text(name)) for f, name in zip(flags.values, bad_rows, strict=True)]
    position, source = build.column(counter), build.table(TableName(_NUMBERED), subject.alias)
    marked = build.select(
        [position, build.call("concat_ws", build.text(", "), *names)], source, any_set(flags.values), joins=flags.joins
    )
    sql = session.dialect.render(marked.order_by(position))
    found = session.watched(lambda: pa.table(session.connection.sql(sql)))
    return found.column(0).to_numpy(), found.column(1).combine_chunks().cast(pa.string())
