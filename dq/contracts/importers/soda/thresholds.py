"""Soda's thresholds, each as the `mustBe…` operators that a passing figure meets."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from dq.contracts.importers.imported import mapping, scalar
from dq.core.report import Severity
from dq.rules.params import to_number

_SIGNS = {
    "=": "mustBe", "!=": "mustNotBe", "<>": "mustNotBe", "<": "mustBeLessThan", "<=": "mustBeLessOrEqualTo",
    ">": "mustBeGreaterThan", ">=": "mustBeGreaterOrEqualTo",
}  # fmt: skip
_OPPOSITES = {"=": "!=", "!=": "=", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_WORDS = {
    "must_be": "=", "must_not_be": "!=", "less_than": "<", "less_than_or_equal": "<=", "greater_than": ">",
    "greater_than_or_equal": ">=",
}  # fmt: skip
_COMPARISON = re.compile(r"(<=|>=|!=|<>|=|<|>) ?(.+)")
_RANGE = re.compile(r"(not )?between ([(\[]?) ?(\S+) and (\S+?) ?([)\]]?)")
_AGE = re.compile(r"(?:(\d{1,9})d)? ?(?:(\d{1,9})h)? ?(?:(\d{1,9})m?)?")


@dataclass(frozen=True)
class Threshold:
    operators: dict[str, Any]
    severity: Severity = "blocking"

    def most(self, *, step: Decimal | None) -> Decimal | None:
        """The greatest figure that passes, if all below it down to 0 do. With no `step`, figures are whole."""
        stated = dict(self.operators)
        if (ends := stated.pop("mustBeBetween", None)) is not None:
            stated |= {"mustBeGreaterOrEqualTo": ends[0], "mustBeLessOrEqualTo": ends[1]}
        if stated.pop("mustBeGreaterOrEqualTo", 0) > 0 or len(stated) != 1:
            return None
        [(operator, bound)] = stated.items()
        if operator == "mustBeLessThan" and bound > 0:
            return max(bound - step, Decimal(0)) if step else Decimal(math.ceil(bound) - 1)
        if (operator == "mustBeLessOrEqualTo" and bound >= 0) or (operator, bound) == ("mustBe", 0):
            return Decimal(bound if step else math.floor(bound))
        return None


NONE_ALLOWED = {"mustBe": Decimal(0)}
SOME_NEEDED = {"mustBeGreaterThan": Decimal(0)}


def from_words(text: str, *, is_alert: bool, is_age: bool) -> dict[str, Any]:
    """SodaCL's `< 5` or `between 1 and 9`. An alert states what fails, not what passes. An age is in minutes."""
    number = _minutes if is_age else _number
    text = " ".join(text.split())
    if compared := _COMPARISON.fullmatch(text):
        return {_SIGNS[_OPPOSITES[compared[1]] if is_alert else compared[1]]: number(compared[2])}
    if not (found := _RANGE.fullmatch(text)):
        raise ValueError(f"Its threshold {text!r} is not a comparison with a fixed number.")
    low, high = ">" if found[2] == "(" else ">=", "<" if found[5] == ")" else "<="
    if bool(found[1]) == is_alert:
        return {_SIGNS[low]: number(found[3]), _SIGNS[high]: number(found[4])}
    return _outside(number(found[3]), number(found[4]), ends_fail=(low, high) == (">=", "<="))


def from_keys(stated: dict[str, Any]) -> dict[str, Any]:
    """A contract's `must_be…` keys, which are taken out of `stated`."""
    operators: dict[str, Any] = {}
    for key in [key for key in stated if key.startswith("must_")]:
        value = stated.pop(key)
        if key not in ("must_be_between", "must_be_not_between"):
            operators |= _comparisons({key.removeprefix("must_be_").removesuffix("_to"): value})
        elif isinstance(value, list) and len(value) == 2:
            operators["mustBeBetween" if key == "must_be_between" else "mustNotBeBetween"] = list(map(_number, value))
        elif key == "must_be_between":
            operators |= _comparisons(mapping(value, key))
        else:
            sides = _comparisons(mapping(value, key))
            ends = sides.get("mustBeLessThan"), sides.get("mustBeGreaterThan")
            operators |= _outside(*ends, ends_fail=None not in ends)
    return operators


def _comparisons(stated: dict[str, Any]) -> dict[str, Any]:
    if unknown := [key for key in stated if key not in _WORDS]:
        raise ValueError(f"Its threshold {unknown[0]} is not known.")
    return {_SIGNS[_WORDS[key]]: _number(value) for key, value in stated.items()}


def _outside(low: Decimal | None, high: Decimal | None, *, ends_fail: bool) -> dict[str, Any]:
    if not ends_fail:
        raise ValueError("It refuses a range without its ends, and mustNotBeBetween includes them.")
    return {"mustNotBeBetween": [low, high]}


def _number(value: Any) -> Decimal:
    try:
        return to_number(scalar(value, "threshold").removesuffix("%"))
    except ValueError:
        raise ValueError(f"Its threshold {str(value)[:40]!r} is not a number.") from None


def _minutes(text: str) -> Decimal:
    if not (found := _AGE.fullmatch(text)) or text.isdigit():
        raise ValueError(f"Its threshold {text[:40]!r} is not an age such as 1d6h.")
    return Decimal(sum(int(count or 0) * size for count, size in zip(found.groups(), (1440, 60, 1), strict=True)))
