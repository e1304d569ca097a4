"""Choosing a type for each column of text, such that every value keeps its meaning."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa

from dq.core.errors import FileError
from dq.core.file import File
from dq.files.sql import identifier, literals
from dq.files.types.text_formats import FAMILIES, Convention, Spelling, empty, spellings

log = logging.getLogger(__name__)

_WITH_UNIT = re.compile(r" *-?(?:[$€£¥₹] ?-?[\d.,]+|[\d.,]+ ?[$€£¥₹%]) *")
_QUESTIONS = {
    "decimal": ("a decimal point or a decimal comma", "decimal='.' or decimal=','"),
    "day_first": ("the day or the month first", "day_first=True or day_first=False"),
}


@dataclass
class Column:
    """A column as a reader gives it, and what is known of its values."""

    name: str
    declared: str | None = None
    families: tuple[str, ...] | None = None
    """The families that it may turn out to be of, where the file's own syntax limits them."""
    typed: bool = False
    """Whether the reader gives values, not text."""
    unnamed: bool = False
    seen: dict[str, None] = field(default_factory=dict)
    spelling: Spelling | None = None
    rival: Spelling | None = None
    """A spelling that fits as well, and gives other values."""

    @property
    def is_padding(self) -> bool:
        """Whether it is only there because each line ends with a separator."""
        return self.unnamed and not self.seen


class Inference:
    def __init__(self, connection: duckdb.DuckDBPyConnection, file: File, point_is_usual: bool) -> None:
        self._connection = connection
        self._file = file
        self._point_is_usual = point_is_usual

    def text(self, column: Column) -> str:
        """SQL for the column as it was read, with the file's words for a missing value made NULL."""
        name = identifier(column.name)
        if column.typed or not self._file.null_values:
            return name
        return f"CASE WHEN NOT list_contains({literals(self._file.null_values)}, trim({name})) THEN {name} END"

    def value(self, column: Column) -> str:
        """SQL for the column's values, which fails at one that does not fit."""
        text = self.text(column)
        if not column.spelling:
            return text
        stop = f"CASE WHEN {self._filled(column)} THEN error('a value does not fit its column') END"
        return f"coalesce({column.spelling.value(text)}, {stop})"

    def misfit(self, column: Column) -> str:
        """SQL that is true of a value which would change what the column is taken for."""
        tests = [f"{each.value(self.text(column))} IS NULL" for each in (column.spelling, column.rival) if each]
        if column.spelling and column.rival and not self._dispute(column):
            tests.append(f"{column.spelling.value(self.text(column))} <> {column.rival.value(self.text(column))}")
        return f"({' OR '.join(tests)}) AND {self._filled(column)}" if tests else "false"

    def _filled(self, column: Column) -> str:
        # Spaces alone are a missing number or date, but they are a value of a column of text.
        blank_counts = column.spelling == empty(None) and not column.unnamed
        return f"{self.text(column)} IS NOT NULL" if blank_counts else f"trim({self.text(column)}) <> ''"

    def choose(self, columns: list[Column]) -> None:
        """Give each column the narrowest spelling that fits all the values seen in it."""
        for column in columns:
            column.spelling, column.rival = self._fitting(column)
        evidence = {c.spelling.convention for c in columns if c.spelling and not c.rival}
        for column in columns:
            if column.spelling and column.rival:
                backed = [each for each in (column.spelling, column.rival) if each.convention in evidence]
                if column.spelling.usual and self._point_is_usual:
                    # One column of "1,2" is too little to make thousands of another's 1.234, but enough to ask.
                    column.rival = column.rival if backed == [column.rival] else None
                elif len(backed) == 1:
                    column.spelling, column.rival = backed[0], None

    def _fitting(self, column: Column) -> tuple[Spelling | None, Spelling | None]:
        values = [value for value in column.seen if value.strip(" ")]
        candidates = self._candidates(column)
        if not candidates or (column.seen and not values and not column.declared):
            return None, None
        if not values:
            return empty(column.declared), None
        best = next((each for each in candidates if self._fits(each, values)), None)
        if not best or not best.convention:
            return best, None
        others = (each for each in candidates if _opposed(each.convention, best.convention))
        return best, next((each for each in others if self._fits(each, values)), None)

    def _candidates(self, column: Column) -> list[Spelling]:
        if column.typed:
            return []
        return [
            each
            for each in spellings(column.declared, self._file.date_format)
            if (column.declared or column.families is None or each.family in column.families)
            and self._is_allowed(each, column)
        ]

    def _is_allowed(self, spelling: Spelling, column: Column) -> bool:
        if column.families == ("number",):  # JSON spells its numbers one way, whatever the options say of text.
            return spelling.usual
        return not spelling.convention or getattr(self._file, spelling.convention[0]) in (None, spelling.convention[1])

    def _fits(self, spelling: Spelling, values: list[str]) -> bool:
        return all(map(spelling.regex.fullmatch, values)) and not self._those(f"{spelling.value('v')} IS NULL", values)

    def _dispute(self, column: Column) -> str | None:
        """A value that the column's spelling and its rival read differently, as they do not 01/01/2024."""
        if not column.spelling or not column.rival:
            return None
        disputed = self._those(f"{column.spelling.value('v')} <> {column.rival.value('v')}", list(column.seen))
        return next(iter(disputed), None)

    def _those(self, condition: str, values: list[str]) -> list[str]:
        self._connection.register("seen", pa.table({"v": pa.array(values, pa.string())}))
        return [value for (value,) in self._connection.execute(f"SELECT v FROM seen WHERE {condition}").fetchall()]

    def refuse_guesses(self, columns: Iterable[Column]) -> None:
        for column in columns:
            if column.spelling and column.spelling.convention and (example := self._dispute(column)):
                question, answers = _QUESTIONS[column.spelling.convention[0]]
                raise FileError(
                    f"In {self._file.label}, {example!r} in the column {column.name!r} could have {question}, "
                    f"and no other value settles it. Say which with dq.File(..., {answers})."
                )

    def warn_of_text(self, columns: Iterable[Column]) -> None:
        """Name the value that keeps a column as text, where it was declared or seems meant to be something else."""
        for column in columns:
            values = [value for value in column.seen if value.strip(" ")]
            if not column.spelling and values and (culprit := self._culprit(column, values)):
                log.warning(
                    "In %s, the column %r is read as text because of the value %r. Mend the file, or explain it "
                    "with null_values, decimal or date_format on dq.File.",
                    *(self._file.label, column.name, culprit[:80]),
                )

    def _culprit(self, column: Column, values: list[str]) -> str | None:
        candidates = [each for each in self._candidates(column) if each.pattern != ".+"]
        if not candidates:
            return None
        glance = values[:20]
        closest = max(candidates, key=lambda each: sum(bool(each.regex.fullmatch(value)) for value in glance))
        some_fit = any(map(closest.regex.fullmatch, glance))
        misfits = self._those(f"{closest.value('v')} IS NULL", values) if some_fit else values
        if column.declared in FAMILIES or all(map(_WITH_UNIT.fullmatch, values)):
            return next(iter(misfits), None)
        # Digits that are no number, such as 007, are an id: text is what they should be.
        odd = [value for value in misfits if not (value.isascii() and value.isdecimal())]
        return odd[0] if odd and len(misfits) * 2 <= len(values) else None


def _opposed(one: Convention | None, other: Convention) -> bool:
    return one is not None and one[0] == other[0] and one != other
