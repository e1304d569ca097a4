"""A data file, or a glob of them, as a DAG names it."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, fields
from string import punctuation
from typing import Any, ClassVar

from dq.core.airflow_bridge import rendered_copy
from dq.core.errors import UsageError, suggest
from dq.core.frames import has_shape
from dq.core.options import flag, integer
from dq.core.secrets import without_passwords

FILETYPES = {
    "csv": "csv",
    "tsv": "csv",
    "psv": "csv",
    "txt": "csv",
    "json": "json",
    "ndjson": "ndjson",
    "jsonl": "ndjson",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
}
"""From each name or extension of a file type to the type."""


@dataclass
class File:
    """A data file, or several.

    The keyword options say how to read it. Each is detected when left as None, and an ambiguous file is refused.

    Args:
        path: A local path, an object-storage URL or a web address. It may be a glob or a folder.
        conn_id: The Airflow Connection for object storage.
        filetype: "csv", "json", "ndjson", "parquet" or "xlsx". By default it follows from the extension.
        encoding: A Python codec such as "cp1252". By default UTF-8.
        delimiter: The character between a CSV file's fields.
        quote: The character around a CSV field that contains the delimiter, or "" if there is none. By default `"`.
        escape: The character before a quote inside such a field, such as a backslash. By default the quote itself.
        sheet: A workbook's sheet, by its name or by its position, which starts at 0.
        skip_rows: How many lines are above the header.
        header_rows: 0 if there is no header, 2 if a row of units follows the names.
        skip_footer: How many rows at the end are not data, such as totals.
        decimal: The decimal mark, "." or ",".
        day_first: Whether 01/02/2024 is in February.
        date_format: A `strptime` format such as "%d/%m/%y".
        null_values: Words that mean NULL, such as "n/a". By default only an empty field does.
        keep_empty_strings: Whether `""` in a CSV file is an empty string, and only a bare empty field is NULL.
    """

    __version__: ClassVar[int] = 1
    template_fields: ClassVar[tuple[str, ...]] = ("path", "conn_id")

    path: str
    conn_id: str | None = None
    filetype: str | None = None
    _: KW_ONLY
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    sheet: str | int | None = None
    skip_rows: int | None = None
    header_rows: int | None = None
    skip_footer: int | None = None
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    null_values: list[str] | None = None
    keep_empty_strings: bool | None = None

    def __post_init__(self) -> None:
        if isinstance(self.path, os.PathLike):
            self.path = os.fspath(self.path)
        if self.filetype is not None:
            # The Astro SDK's FileType is an enum whose values are our names.
            name = str(getattr(self.filetype, "value", self.filetype)).lower()
            if name not in FILETYPES:
                raise UsageError(f"filetype cannot be {name!r}. {suggest(name, dict.fromkeys(FILETYPES.values()))}")
            self.filetype = FILETYPES[name]
        if self.null_values is not None:
            self.null_values = [self.null_values] if isinstance(self.null_values, str) else list(self.null_values)
        self._check_options()

    def _check_options(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        for option in ("day_first", "keep_empty_strings"):
            if getattr(self, option) not in (None, True, False):
                raise UsageError(f"{option} must be True or False, not {getattr(self, option)!r}.")
        self._check_marks()
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise UsageError(f"sheet must be a sheet's name or its position, not {self.sheet!r}.")
        for option in ("skip_rows", "header_rows", "skip_footer"):
            count = getattr(self, option)
            if count is not None and (not isinstance(count, int) or count < 0):
                raise UsageError(f"{option} must be an integer, 0 or more, not {count!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"{self.encoding!r} is not an encoding. Use a name such as 'cp1252' or 'utf-16'."
            ) from None

    def _check_marks(self) -> None:
        for option, example in (("quote", '"\'" or "" for none'), ("escape", "a backslash")):
            mark = getattr(self, option)
            is_one = isinstance(mark, str) and len(mark) == 1 and mark in punctuation
            if mark not in (None, "") and not is_one:
                raise UsageError(f"{option} must be one punctuation mark, such as {example}, not {mark!r}.")
        if self.escape and self.quote == "":
            raise UsageError("escape applies inside quotes, and quote='' says that there are none. Leave one out.")
        taken = ("\r", "\n", '"' if self.quote is None else self.quote, self.escape)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in taken):
            raise UsageError(f"delimiter must be one character, such as ';' or '\\t', not {self.delimiter!r}.")

    def resolve(self, context: Any) -> File:
        """Airflow's hook for templates."""
        return rendered_copy(self, context)

    @property
    def is_web_address(self) -> bool:
        return self.path.lower().startswith(("http://", "https://"))

    @property
    def label(self) -> str:
        """The path as it may be shown: without a password, or the query that signs a web address."""
        return without_passwords(self.path.partition("?")[0] if self.is_web_address else self.path)


def file_with_options(path: str, assignments: Iterable[str]) -> File:
    """A `File` whose options are given as on a command line: `day_first=true`, and `null_values=n/a` for each."""
    count = integer(0)
    parsers: dict[str, Callable[[str], Any]] = {option.name: str for option in fields(File)[1:]}
    parsers |= {"skip_rows": count, "header_rows": count, "skip_footer": count}
    parsers |= {"day_first": flag, "keep_empty_strings": flag}
    parsers["delimiter"] = lambda text: text.replace("\\t", "\t")
    given: dict[str, Any] = {}
    for name, _, text in (assignment.partition("=") for assignment in assignments):
        if name not in parsers:
            raise UsageError(f"A file has no option {name!r}. {suggest(name, parsers)}")
        try:
            given[name] = [*given.get(name, []), text] if name == "null_values" else parsers[name](text)
        except ValueError as wanted:
            raise UsageError(f"The file option {name} is {text!r}, but must be {wanted}.") from None
    return File(path, **given)


def as_file(value: object) -> File | None:
    """The value as a `File`, if it is one of ours or has the shape of the Astro SDK's."""
    if isinstance(value, File):
        return value
    if not has_shape(value, *_ASTRO_SHAPE):
        return None
    return File(*(getattr(value, name) for name in _ASTRO_SHAPE))


_ASTRO_SHAPE = ("path", "conn_id", "filetype")
