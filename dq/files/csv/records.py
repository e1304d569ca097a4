"""Where each record of a CSV file starts and ends. Splitting it into fields is left to DuckDB.

DuckDB cannot say on which line a row was. Its rejects table also loses its way after a quote that is never closed:
the good rows that follow go missing with the bad one.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from dq.files.csv.layout import Layout

MAX_RECORD_BYTES = 8 * 2**20


class Records:
    """Yields each record's first line, its text without the line end, and whether its quotes are in order."""

    def __init__(self, lines: Iterable[str], layout: Layout) -> None:
        self._lines = islice(lines, layout.first_line, None)
        self._line = layout.first_line
        self._ahead: deque[str] = deque()
        self._quote = layout.quote
        delimiter, quote, escape = map(re.escape, (layout.delimiter, layout.quote or '"', layout.escape or '"'))
        plain = f"[^{quote}{escape}]*"
        inside = f"{plain}(?:{escape}{quote if escape == quote else '.'}{plain})*"
        # DuckDB allows one space before a quoted field, and any number after it.
        before, after = ("", "") if layout.delimiter == " " else (" *" if layout.padded else " ?", " *")
        field = f"(?:{before}{quote}{inside}{quote}{after}|(?!{before}{quote})[^{delimiter}]*)"
        self._is_whole = re.compile(f"{field}(?:{delimiter}{field})*", re.DOTALL).fullmatch
        self._ends_in_quotes = re.compile(f"(?:{field}{delimiter})*{before}{quote}{inside}", re.DOTALL).fullmatch
        quoted = f"({quote}{inside}{quote})?" if layout.quote else "()"
        self._padding = re.compile(f"(^|{delimiter}) *{quoted}", re.DOTALL)

    def __iter__(self) -> Iterator[tuple[int, str, bool]]:
        lines, ahead, quote, is_whole = self._lines, self._ahead, self._quote, self._is_whole
        while line := ahead.popleft() if ahead else next(lines, ""):
            self._line = start = self._line + 1
            text = line.rstrip("\r\n")
            if not quote or quote not in text or is_whole(text):
                yield start, text, True
            elif self._ends_in_quotes(line) and (rest := self._rest_of_record()):
                yield start, (line + rest).rstrip("\r\n"), True
            else:
                yield start, text, False

    def text_at(self, line: int) -> tuple[str, bool]:
        """The record that starts at this line, which is further down than any that was read."""
        while self._ahead and self._line < line - 1:
            self._ahead.popleft()
            self._line += 1
        deque(islice(self._lines, line - 1 - self._line), maxlen=0)
        self._line = line - 1
        return next(iter(self))[1:]

    def without_padding(self, text: str) -> str:
        return self._padding.sub(r"\1\2", text)

    def _rest_of_record(self) -> str | None:
        """The lines up to the one that closes an open quote. If none does, they are left to be records themselves."""
        taken: list[str] = []
        size = 0
        while size < MAX_RECORD_BYTES and (line := self._ahead.popleft() if self._ahead else next(self._lines, "")):
            taken.append(line)
            size += len(line)
            if self._quote not in line:
                continue
            if self._is_whole(self._quote + line.rstrip("\r\n")):
                self._line += len(taken)
                return "".join(taken)
            if not self._ends_in_quotes(self._quote + line):
                break
        self._ahead.extendleft(reversed(taken))
        return None
