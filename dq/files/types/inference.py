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
from dq.files.duckdb_sql import identifier, literals
from dq.files.types.text_formats import FAMILIES, Convention, TextFormat, empty, text_formats, with_fractions

log = logging.getLogger(__name__)

_WITH_UNIT = re.compile(r" *-?(?:[$€£¥₹] ?-?[\d.,]+|[\d.,]+ ?[$€£¥₹%]) *")
_QUESTIONS = {
    "decimal": ("a decimal point or a decimal comma", "decimal='.' or decimal=','"),
    "day_first": ("the day or the month first", "day_first=True or day_first=False"),
}


@dataclass
class FileColumn:
    """A column of a file, and what is known about its values so far."""

    name: str
    declared: str | None = None
    """Its logical type. Empty if only its name is declared."""
    families: tuple[str, ...] | None = None
    """The families of types that it can have, where the file format limits them, as JSON does."""
    typed: bool = False
    """Whether the file format gives it a type, so that none is inferred."""
    unnamed: bool = False
    seen: dict[str, None] = field(default_factory=dict)
    text_format: TextFormat | None = None
    alternative: TextFormat | None = None
    """Another format that also fits but gives different values, as day first does beside month first."""
    has_real_fractions: bool = False
    """Whether some cells are a workbook's numbers, whose text has a decimal point whatever the options say."""
    has_real_dates: bool = False
    goes_to_numbers: bool = False
    """Whether the target's column is numeric. Unlike a declared type, that does not make 007 a number."""
    needs_fractions: bool = False
    """Whether its type must have room for a fraction, even if all its values are whole."""
    may_have_strays: bool = False
    """Whether its type is known, so that a value of another is set aside and does not make the column text."""
    leaves_usual_strays: bool = False
    """Whether it stays text if the other values are in a usual format, for the warehouse to say what fits its type."""
    has_strays: bool = False
    has_mixed_formats: bool = False
    """Whether no one format reads all the values that are not strays. `majority` must then be set."""
    majority: tuple[TextFormat, TextFormat | None] | None = None
    """The format that reads most of the file's values, and an opposed one that reads as many."""

    @property
    def is_padding(self) -> bool:
        """Whether it is only there because each line ends with a separator."""
        return self.unnamed and not self.seen


class Inference:
    def __init__(self, connection: duckdb.DuckDBPyConnection, file: File, assumes_decimal_point: bool) -> None:
        self._connection = connection
        self._file = file
        self._assumes_decimal_point = assumes_decimal_point

    def text(self, column: FileColumn) -> str:
        """SQL for the column's raw text, with the file's `null_values` turned into NULL."""
        name = identifier(column.name)
        if column.typed or not self._file.null_values:
            return name
        return f"CASE WHEN NOT list_contains({literals(self._file.null_values)}, trim({name})) THEN {name} END"

    def value(self, column: FileColumn) -> str:
        """SQL for the column's typed values. It raises an error at a value that does not fit, unless `has_strays`."""
        text = self.text(column)
        if not column.text_format:
            is_text = column.typed or not (column.goes_to_numbers or column.declared in FAMILIES)
            return text if is_text else f"nullif({text}, '')"
        if column.has_strays:
            return column.text_format.value(text)
        stop = f"CASE WHEN {self._filled(column)} THEN error('a value does not fit its column') END"
        return (
            f"coalesce({stop}, {text})"
            if _is_text_so_far(column)
            else f"coalesce({column.text_format.value(text)}, {stop})"
        )

    def stray(self, column: FileColumn, value: str) -> str:
        """SQL for the text of a cell whose `value` is NULL. It raises an error if another format might read it."""
        stop = f"CASE WHEN {self._may_change_format(column)} THEN error('a value does not fit its column') END"
        is_unread = f"{value} IS NULL AND {self._filled(column)}"
        return f"CASE WHEN {is_unread} THEN coalesce({stop}, {self.text(column)}) END"

    def misfit(self, column: FileColumn) -> str:
        """A condition that is true for a value that would change the column's inferred format."""
        text, formats = self.text(column), [each for each in (column.text_format, column.alternative) if each]
        tests = [f"{each.value(text)} IS NULL" for each in formats]
        if column.has_strays:
            tests = [f"CASE WHEN {test} THEN {self._may_change_format(column)} END" for test in tests]
        if column.text_format and column.alternative and not self._ambiguous_value(column):
            tests.append(f"{column.text_format.value(text)} <> {column.alternative.value(text)}")
        return f"({' OR '.join(tests)}) AND {self._filled(column)}" if tests else "false"

    def _may_change_format(self, column: FileColumn) -> str:
        if column.majority:
            return "false"
        return f"({' OR '.join(f'{each.value(self.text(column))} IS NOT NULL' for each in self.candidates(column))})"

    def opposite(self, column: FileColumn) -> TextFormat | None:
        """The format that reads the column's values by the other convention, if the options allow it."""
        own = column.text_format
        if not (own and own.convention):
            return None
        type = "DOUBLE" if own.family == "number" else own.type
        others = (each for each in self.candidates(column) if opposed(each.convention, own.convention))
        return next((each for each in others if each.type == type and not each.usual), None)

    def _filled(self, column: FileColumn) -> str:
        # A value of only spaces is NULL in a column of numbers or dates, but a real value in a column of text.
        return f"{self.text(column)} <> ''" if _is_text_so_far(column) else f"trim({self.text(column)}) <> ''"

    def choose(self, columns: list[FileColumn]) -> None:
        """Give each column the narrowest format that fits all the values seen in it."""
        for column in columns:
            column.text_format, column.alternative = self._fitting(column)
        evidence = {c.text_format.convention for c in columns if c.text_format and not c.alternative}
        for column in columns:
            if column.text_format and column.alternative:
                backed = [each for each in (column.text_format, column.alternative) if each.convention in evidence]
                if column.text_format.usual and self._assumes_decimal_point:
                    # A "1,2" in another column does not prove that 1.234 here means 1234, but it is reason to ask.
                    column.alternative = column.alternative if backed == [column.alternative] else None
                elif len(backed) == 1:
                    column.text_format, column.alternative = backed[0], None

    def _fitting(self, column: FileColumn) -> tuple[TextFormat | None, TextFormat | None]:
        values = [value for value in column.seen if value.strip(" ")]
        candidates = self.candidates(column)
        column.has_strays = column.has_mixed_formats = False
        if not candidates or (any(column.seen) and not values and not column.declared):
            return None, None
        found = column.majority or self._fitting_all(column, candidates, values)
        if (found[0] and not column.majority) or not column.may_have_strays:
            return found
        if not column.majority:
            found = self._fitting_all(column, candidates, self._readable(candidates, values))
            column.has_mixed_formats = not found[0]
        if not found[0] or (column.leaves_usual_strays and found[0].usual):
            return None, None
        column.has_strays = True
        return found

    def _fitting_all(
        self, column: FileColumn, candidates: list[TextFormat], values: list[str]
    ) -> tuple[TextFormat | None, TextFormat | None]:
        if not values:
            return empty(column.declared or None), None
        best = next((each for each in candidates if self._fits(each, values)), None)
        if not best or not best.convention:
            return best, None
        others = (each for each in candidates if opposed(each.convention, best.convention))
        return best, next((each for each in others if self._fits(each, values)), None)

    def _readable(self, candidates: list[TextFormat], values: list[str]) -> list[str]:
        strays = set(values)
        for each in candidates:
            if matching := list(filter(each.regex.fullmatch, strays)):
                strays -= set(self._values_where(f"{each.value('v')} IS NOT NULL", matching))
        return [value for value in values if value not in strays]

    def candidates(self, column: FileColumn) -> list[TextFormat]:
        """The formats that the column may have, narrowest first."""
        if column.typed:
            return []
        formats = text_formats(column.declared, self._file.date_format, also_iso=column.has_real_dates)
        return [
            each
            for each in (with_fractions(formats) if column.needs_fractions else formats)
            if (column.declared or column.families is None or each.family in column.families)
            and (each.family == "number" or not (column.goes_to_numbers and column.may_have_strays))
            and self._is_allowed(each, column)
        ]

    def _is_allowed(self, text_format: TextFormat, column: FileColumn) -> bool:
        if column.families == ("number",):  # JSON has one number format, whatever the file's options say.
            return text_format.usual
        if not text_format.convention:
            return True
        option, value = text_format.convention
        stated = "." if option == "decimal" and column.has_real_fractions else getattr(self._file, option)
        return stated in (None, value)

    def _fits(self, text_format: TextFormat, values: list[str]) -> bool:
        return all(map(text_format.regex.fullmatch, values)) and not self._values_where(
            f"{text_format.value('v')} IS NULL", values
        )

    def _ambiguous_value(self, column: FileColumn) -> str | None:
        """A value that the column's two candidate formats read differently: 01/02/2024, but not 01/01/2024."""
        if not column.text_format or not column.alternative:
            return None
        ambiguous = self._values_where(
            f"{column.text_format.value('v')} <> {column.alternative.value('v')}", list(column.seen)
        )
        return next(iter(ambiguous), None)

    def _values_where(self, condition: str, values: list[str]) -> list[str]:
        self._connection.register("seen", pa.table({"v": pa.array(values, pa.string())}))
        return [value for (value,) in self._connection.execute(f"SELECT v FROM seen WHERE {condition}").fetchall()]

    def refuse_guesses(self, columns: Iterable[FileColumn]) -> None:
        for column in columns:
            if column.text_format and column.text_format.convention and (example := self._ambiguous_value(column)):
                raise ambiguity(self._file.label, column, example, column.text_format.convention)

    def warn_about_text(self, columns: Iterable[FileColumn]) -> None:
        """Warn about the value that keeps a column as text, if the column was declared or looks like another type."""
        for column in columns:
            values = [value for value in column.seen if value.strip(" ")]
            if not column.text_format and values and (blocking := self._blocking_value(column, values)):
                log.warning(
                    "In %s, the column %r is read as text because of the value %r. Fix the file, or explain it "
                    "with null_values, decimal or date_format on dq.File.",
                    *(self._file.label, column.name, blocking[:80]),
                )

    def _blocking_value(self, column: FileColumn, values: list[str]) -> str | None:
        candidates = [each for each in self.candidates(column) if each.pattern != ".+"]
        if not candidates:
            return None
        first_values = values[:20]
        closest = max(candidates, key=lambda each: sum(bool(each.regex.fullmatch(value)) for value in first_values))
        some_fit = any(map(closest.regex.fullmatch, first_values))
        misfits = self._values_where(f"{closest.value('v')} IS NULL", values) if some_fit else values
        if column.declared in FAMILIES or all(map(_WITH_UNIT.fullmatch, values)):
            return next(iter(misfits), None)
        # Digits such as 007 are an id, for which text is the right type.
        odd = [value for value in misfits if not (value.isascii() and value.isdecimal())]
        return odd[0] if odd and len(misfits) * 2 <= len(values) else None


def _is_text_so_far(column: FileColumn) -> bool:
    """Whether it has shown no value but the empty string, and nothing says that it is other than text."""
    return column.text_format == empty(None) and not (column.unnamed or column.goes_to_numbers)


def ambiguity(label: str, column: FileColumn, example: str, convention: Convention) -> FileError:
    question, answers = _QUESTIONS[convention[0]]
    return FileError(
        f"In {label}, {example!r} in the column {column.name!r} could have {question}, "
        f"and no other value in that file settles it. Say which with dq.File(..., {answers})."
    )


def opposed(one: Convention | None, other: Convention) -> bool:
    return one is not None and one[0] == other[0] and one != other
