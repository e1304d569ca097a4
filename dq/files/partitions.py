"""Hive-partitioned folders, in which `day=2024-01-31/` says what the rows below it have in the column `day`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

import duckdb
import pyarrow as pa
from sqlglot import exp

from dq.core.errors import DqError
from dq.core.file import File
from dq.files.duckdb_sql import identifier
from dq.files.header import loose_name
from dq.files.types.inference import FileColumn, Inference
from dq.sql import guard

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(path: str) -> dict[str, str | None]:
    """By the loose name of each key in the path's folders."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        loose_name(unquote(key)): None if text in (_NULL, "") else unquote(text)
        for key, is_key, text in pairs
        if is_key
    }


class Partitions:
    """The keys that are columns because the contract or the target has them."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, file: File, types: Mapping[str, str], where: str | None
    ) -> None:
        """`types` has each known column's logical type, or "" if none is stated."""
        self._connection, self._file, self._types, self._where = connection, file, types, where
        self._listed: list[str] = []
        self.used_to_skip: set[str] = set()
        """The loose names of the keys by which some folders were left out."""

    def chosen(self, paths: list[str]) -> list[str]:
        """Without the paths whose folders `where` rules out. One always stays, to say which columns there are."""
        self._listed = paths
        columns = self.columns(paths) if self._where else []
        conditions = list(self._conditions_on([column.name for column in columns])) if columns else []
        if not conditions:
            return paths
        try:
            kept = self._matching(paths, columns, conditions) or paths[:1]
        except duckdb.Error:  # The check itself reports what is wrong with the condition.
            return paths
        if len(kept) < len(paths):
            self.used_to_skip = {loose_name(c.name) for each in conditions for c in each.find_all(exp.Column)}
        return kept

    def columns(self, paths: Sequence[str]) -> list[FileColumn]:
        """Each has seen the values of the folders that were left out too, so that its type does not depend on them."""
        folders = list(map(partition_values, [*paths, *self._listed]))
        return [
            FileColumn(name, type or None, seen={text: None for each in folders if (text := each.get(key))})
            for name, type in self._types.items()
            if (key := loose_name(name)) and any(key in each for each in folders)
        ]

    def _conditions_on(self, names: list[str]) -> Iterator[exp.Expr]:
        try:
            where = guard.as_condition(guard.parse(self._where or "", "duckdb")).unnest()
        except DqError:
            return
        for part in where.flatten() if isinstance(where, exp.And) else [where]:
            used = {column.name.casefold() for column in part.find_all(exp.Column)}
            # A token such as {{ ds }} gets its value only when the checks are planned.
            is_plain = not part.find(exp.Query, exp.Rand) and "{{" not in part.sql()
            if used and used <= set(map(str.casefold, names)) and is_plain:
                yield part

    def _matching(self, paths: list[str], columns: list[FileColumn], conditions: list[exp.Expr]) -> list[str]:
        inference = Inference(self._connection, self._file, assumes_decimal_point=True)
        inference.choose(columns)
        # A value that is not of its type, or that reads in two ways, has to be reported.
        if any(c.alternative or (c.declared not in (None, "string") and not c.text_format) for c in columns):
            return paths
        folders = list(map(partition_values, paths))
        texts = {c.name: pa.array([each.get(loose_name(c.name)) for each in folders], pa.string()) for c in columns}
        self._connection.register("folders", pa.table({"dq:path": paths, **texts}))
        typed = ", ".join(f"{inference.value(column)} AS {identifier(column.name)}" for column in columns)
        where = " AND ".join(f"({condition.sql('duckdb')})" for condition in conditions)
        query = f'SELECT "dq:path" FROM (SELECT "dq:path", {typed} FROM folders) WHERE {where}'
        matching = {path for (path,) in self._connection.execute(query).fetchall()}
        keys = {loose_name(column.name) for column in columns}
        return [path for path, each in zip(paths, folders, strict=True) if path in matching or not keys <= each.keys()]
