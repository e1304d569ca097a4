"""Loading files and frames into Snowflake."""

from __future__ import annotations

import glob
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import duckdb
from fsspec.utils import glob_translate

from dq.backends.base.driver_loader import DriverLoader
from dq.backends.base.writer import ColumnSpec
from dq.core import options, settings
from dq.core.errors import FileError
from dq.core.file import FILETYPES, File
from dq.core.names import TableName
from dq.files.reader import ReadOptions
from dq.sql import build
from dq.sql.columns import Column

_INTEGRATIONS = {
    "s3": ("s3", options.SNOWFLAKE_STORAGE_INTEGRATION_AMAZON),
    "gs": ("gcs", options.SNOWFLAKE_STORAGE_INTEGRATION_GOOGLE),
    "gcs": ("gcs", options.SNOWFLAKE_STORAGE_INTEGRATION_GOOGLE),
}
_MAX_FILES = 1000
_PARQUET = "TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE"


class SnowflakeLoader(DriverLoader):
    def load_in_place(self, table: TableName, file: File, how: ReadOptions, given: Sequence[ColumnSpec]) -> int | None:
        """Snowflake reads the bucket itself through a storage integration, so the worker needs no access to it."""
        scheme, _, path = file.path.partition("://")
        integration = scheme in _INTEGRATIONS and settings.get(_INTEGRATIONS[scheme][1])
        filetype = file.filetype or FILETYPES.get(path.removesuffix(".gz").rpartition(".")[2].lower())
        unsupported_options = (
            file.encoding,
            file.quote,
            file.escape,
            file.skip_rows,
            file.header_rows,
            file.skip_footer,
            file.decimal,
            file.day_first,
        )
        if (
            not integration
            or filetype in (None, "xlsx")
            or any(option is not None for option in (*unsupported_options, file.date_format))
        ):
            return None
        render, (folder, pattern) = self.session.dialect.render, _folder_and_pattern(path)
        url, stage, form = f"{_INTEGRATIONS[scheme][0]}://{folder}", self._temporary(table), self._temporary(table)
        self.session.execute(f"CREATE TEMPORARY FILE FORMAT {form} {self._format(file, filetype)}")
        self.session.execute(
            f"CREATE TEMPORARY STAGE {stage} URL = {render(build.text(url))} "
            f"STORAGE_INTEGRATION = {render(build.identifier(self.session.dialect.stored_name(integration)))}"
        )
        listed = (row[0].removeprefix(url) for row in self.session.query(f"LIST @{stage}").rows)
        if not (names := sorted(name for name in listed if _is_wanted(name, pattern))):
            raise FileError(f"No file matches {file.label}. Check the path, and that the file has arrived.")
        lists = [
            ", ".join(render(build.text(name)) for name in names[start : start + _MAX_FILES])
            for start in range(0, len(names), _MAX_FILES)
        ]
        inferred = self.session.query(
            f"SELECT COLUMN_NAME, TYPE FROM TABLE(INFER_SCHEMA(LOCATION => {render(build.text(f'@{stage}'))}, "
            f"FILE_FORMAT => {render(build.text(form))}, FILES => ({lists[0]}))) ORDER BY ORDER_ID"
        ).rows
        self._create(table, [], self._specs(inferred, how, given))
        for files in lists:
            self._copy(table, f"@{stage} FILES = ({files})", f"FORMAT_NAME = {render(build.text(form))}")
        return self.session.writer.count(build.table(table))

    def fill(self, table: TableName, source: duckdb.DuckDBPyConnection, query: str, columns: Sequence[Column]) -> int:
        stage, render = self._temporary(table), self.session.dialect.render
        with self.as_parquet(source, query, columns) as (files, count):
            if not files:
                return 0
            self.session.execute(f"CREATE TEMPORARY STAGE {stage}")
            for file in files:
                self.session.execute(f"PUT {render(build.text(file.as_uri()))} @{stage} AUTO_COMPRESS = FALSE")
        self._copy(table, f"@{stage}", _PARQUET)
        return count

    def _temporary(self, beside: TableName) -> str:
        return self.quoted(replace(beside, name=f"DQ_LOAD_{uuid.uuid4().hex.upper()}"))

    def _copy(self, table: TableName, source: str, form: str) -> None:
        self.session.execute(
            f"COPY INTO {self.quoted(table)} FROM {source} FILE_FORMAT = ({form}) "
            "MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = ABORT_STATEMENT"
        )

    def _format(self, file: File, filetype: str) -> str:
        if filetype != "csv":
            return _PARQUET if filetype == "parquet" else "TYPE = JSON STRIP_OUTER_ARRAY = TRUE"
        usual = "\t" if ".tsv" in file.path else "|" if ".psv" in file.path else ","
        delimiter, *nulls = (
            self.session.dialect.render(build.text(text))
            for text in (file.delimiter or usual, "", *(file.null_values or ()))
        )
        return (
            f"TYPE = CSV PARSE_HEADER = TRUE FIELD_DELIMITER = {delimiter} NULL_IF = ({', '.join(nulls)}) "
            "FIELD_OPTIONALLY_ENCLOSED_BY = '\"' ESCAPE_UNENCLOSED_FIELD = NONE SKIP_BLANK_LINES = TRUE"
        )

    def _specs(
        self, inferred: list[tuple[Any, ...]], how: ReadOptions, given: Sequence[ColumnSpec]
    ) -> list[ColumnSpec]:
        """A type that the user gave wins over an inferred one. So does a contract's `string`, or 007 would become 7."""
        stated = {spec.name.casefold(): spec for spec in given}
        texts = {name.casefold() for name, type in how.declared.items() if type == "string"}
        found = []
        for name, type in inferred:
            own = ColumnSpec(
                self.session.dialect.stored_name(name), "VARCHAR" if name.casefold() in texts else _widest(type)
            )
            found.append(stated.pop(name.casefold(), own))
        return found + [spec for spec in stated.values() if not spec.optional]


def _widest(type: str) -> str:
    """Snowflake infers only as many digits as these files need, and later files may need more."""
    return re.sub(r"^NUMBER\(\d+", "NUMBER(38", type)


def _folder_and_pattern(path: str) -> tuple[str, str]:
    folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0] or path
    return f"{folder}/", path[len(folder) + 1 :]


def _is_wanted(name: str, pattern: str) -> bool:
    """Matches as `dq.files.storage` does: a glob, an exact name or a prefix. Markers such as _SUCCESS are skipped."""
    if name == pattern or name.endswith("/") or name.rpartition("/")[2].startswith((".", "_")):
        return name == pattern and bool(name)
    if glob.has_magic(pattern):
        return re.fullmatch(glob_translate(pattern), name) is not None
    return name.startswith(f"{pattern}/" if PurePosixPath(pattern).suffix else pattern)
