"""A data file, or a glob of them, as a DAG names it."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar

from dq.core.errors import UsageError, suggest
from dq.core.frames import has_shape
from dq.core.options import flag, whole
from dq.core.secrets import redact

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
}
"""From each name or extension of a file type to the type."""


@dataclass
class File:
    """A local path or an object-storage URL, reached through the Connection `conn_id`.

    The keyword options are for what a file does not say by itself; each is worked out when left as `None`.
    """

    __version__: ClassVar[int] = 1
    template_fields: ClassVar[tuple[str, ...]] = ("path", "conn_id")

    path: str
    conn_id: str | None = None
    filetype: str | None = None
    _: KW_ONLY
    encoding: str | None = None
    delimiter: str | None = None
    skip_rows: int | None = None
    """Lines above the header."""
    header_rows: int | None = None
    """0 where there is no header, 2 where a row of units follows the names."""
    skip_footer: int | None = None
    """Rows at the end that are not data, such as totals."""
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    null_values: list[str] | None = None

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
        if self.day_first not in (None, True, False):
            raise UsageError(f"day_first must be True or False, not {self.day_first!r}.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise UsageError(f"delimiter must be one character, such as ';' or '\\t', not {self.delimiter!r}.")
        for option in ("skip_rows", "header_rows", "skip_footer"):
            count = getattr(self, option)
            if count is not None and (not isinstance(count, int) or count < 0):
                raise UsageError(f"{option} must be a whole number, 0 or more, not {count!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"{self.encoding!r} is no encoding. Use a name such as 'cp1252' or 'utf-16'.") from None

    @property
    def is_web_address(self) -> bool:
        return self.path.lower().startswith(("http://", "https://"))

    @property
    def label(self) -> str:
        """The path as it may be shown: without a password, or the query that signs a web address."""
        return redact(self.path.partition("?")[0] if self.is_web_address else self.path)


def file_with_options(path: str, assignments: Iterable[str]) -> File:
    """A `File` whose options are given as on a command line: `day_first=true`, and `null_values=n/a` for each."""
    count = whole(0)
    parsers: dict[str, Callable[[str], Any]] = {option.name: str for option in fields(File)[1:]}
    parsers |= {"skip_rows": count, "header_rows": count, "skip_footer": count, "day_first": flag}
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
