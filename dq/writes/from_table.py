"""Filling a stage from a table of the same warehouse."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from dq.backends.lookup import require_table
from dq.core.errors import UsageError, suggest
from dq.core.table import Table
from dq.sql import build
from dq.writes.stage import Fill, Stage


def from_table(source: Table, columns: Sequence[str] | Mapping[str, str] | None = None) -> Fill:
    """With all its columns, those listed, or each under the target's name for it."""

    def fill(stage: Stage) -> None:
        table = require_table(stage.session, source)
        names = [column.name for column in table.columns]
        renamed = columns if columns and isinstance(columns, Mapping) else {name: name for name in columns or names}
        values = []
        for name, new_name in renamed.items():
            if not (column := table.find(name)):
                raise UsageError(f"{table.name} has no column {name!r}. {suggest(name, names)}")
            values.append(build.named(column.sql, new_name))
        stage.create_as(build.select(values, build.table(table.name)))

    return fill
