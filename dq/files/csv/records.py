"""Where each record of a CSV file starts and ends. Splitting it into fields is left to DuckDB.

DuckDB cannot say on which line a row was. Its rejects table also loses its way after a quote that is never closed:
the good rows that follow go missing with the bad one.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, repeat

from dq.files.csv.layout import Layout

MAX_RECORD_BYTES = 8 * 2**20
_BLOCK_LINES = 100


class Records:
    """Yields each record's first line, its text without the line end, and whether its quotes are in order."""

    def __init__(self, lines: Iterable[str], layout: Layout) -> None:
        self._lines = islice(lines, layout.first_line, None)
        self._line = layout.first_line
        self._ahead: deque[str] = deque()
        self._layout, self._quote = layout, layout.quote
        delimiter, quote, escape = map(re.escape, (layout.delimiter, layout.quote or '"', layout.escape or '"'))
        plain = f"[^{quote}{escape}]*"
        inside = f"{plain}(?:{escape}{quote if escape == quote else '.'}{plain})*"
        # DuckDB allows one space before a quoted field, and any number after it.
        before, after = ("", "") if layout.delimiter == " " else (" *" if layout.padded else " ?", " *")
        field = f"(?:{before}{quote}{inside}{quote}{after}|(?!{before}{quote})[^{delimiter}]*)"
        self._is_whole = re.compile(f"{field}(?:{delimiter}{field})*", re.DOTALL).fullmatch
        self._ends_in_quotes = re.compile(f"(?:{field}{delimiter})*{before}{quote}{inside}", re.DOTALL).fullmatch
        self._fields = re.compile(f"({field if layout.quote else f'[^{delimiter}]*'}){delimiter}", re.DOTALL).findall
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

    def blocks(self) -> Iterator[tuple[int, list[str], bool]]:
        """The same records, but those of one line each come many at a time, which is faster."""
        quote, is_whole = self._quote, self._is_whole
        while lines := self._take(_BLOCK_LINES):
            texts = list(map(str.rstrip, lines, repeat("\r\n")))
            if not quote or quote not in "".join(texts) or all(is_whole(text) for text in texts if quote in text):
                yield self._line + 1, texts, True
                self._line += len(texts)
                continue
            self._ahead.extendleft(reversed(lines))
            last = self._line + len(lines)
            for start, text, is_sound in self:
                yield start, [text], is_sound
                if self._line >= last:
                    break

    def fields(self, text: str) -> list[str]:
        """Those of a record whose quotes are in order, as they are written."""
        return self._fields(text + self._layout.delimiter)

    def text_at(self, line: int) -> tuple[str, bool]:
        """The record that starts at this line, which is further down than any that was read."""
        if self._ahead:
            self._line += len(self._take(line - 1 - self._line))
        deque(islice(self._lines, line - 1 - self._line), maxlen=0)
        self._line = line - 1
        return next(iter(self))[1:]

    def without_padding(self, text: str) -> str:
        return self._padding.sub(r"\1\2", text)

    def with_escapes_kept(self, text: str) -> str:
        """Outside quotes, DuckDB keeps the escape mark anyway."""
        kept, quote = self._layout.with_escapes_kept, self._quote
        fields = (kept(field) if field.startswith((quote, f" {quote}")) else field for field in self.fields(text))
        return self._layout.delimiter.join(fields)

    def _rest_of_record(self) -> str | None:
        """The lines up to the one that closes an open quote. If none does, they are left to be records themselves."""
        taken: list[str] = []
        size, count = 0, 1
        while size < MAX_RECORD_BYTES and (lines := self._take(count)):
            text = "".join(lines)
            if self._quote in text and len(lines) > 1:
                # Only the lines up to the first that has a quote.
                keep = next(number for number, line in enumerate(lines, 1) if self._quote in line)
                self._ahead.extendleft(reversed(lines[keep:]))
                lines, text = lines[:keep], "".join(lines[:keep])
            taken += lines
            size += len(text)
            if self._quote not in text:
                count = min(2 * count, _BLOCK_LINES)
            elif self._is_whole(self._quote + lines[-1].rstrip("\r\n")):
                self._line += len(taken)
                return "".join(taken)
            elif not self._ends_in_quotes(self._quote + lines[-1]):
                break
        self._ahead.extendleft(reversed(taken))
        return None

    def _take(self, count: int) -> list[str]:
        """Up to this many of the next lines, and none only at the end."""
        if self._ahead:
            return [self._ahead.popleft() for _ in range(min(count, len(self._ahead)))]
        return list(islice(self._lines, count))
