"""Whether a change to a rule's parameters makes it harder to pass."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from dq.contracts.model import Check
from dq.contracts.parse.yaml_text import resolved
from dq.rules.base import RowRule
from dq.rules.clock import span
from dq.rules.params import to_instant

Direction = Literal["tightened", "narrowed", "unknown", "harmless"]
Limit = tuple[Any, bool]
"""A bound's value, and whether the value itself is outside."""

_LOWER = {"mustBeGreaterThan": True, "mustBeGreaterOrEqualTo": False, "mustBeAtLeast": False, "minLength": False}
_UPPER = {"mustBeLessThan": True, "mustBeLessOrEqualTo": False, "maxLength": False}
_UPPER |= dict.fromkeys(("sigma", "tolerancePercent", "value"), False)
_BOTH = ("mustBe", "mustBeBetween")
_FAIL_TOLERANCES = ("failIfGreaterThan", "failIfPercentGreaterThan")
_TOLERANCES = (*_FAIL_TOLERANCES, "warnIfGreaterThan", "warnIfPercentGreaterThan")
_LISTS = {"allowedValues": "removed", "validValues": "removed", "missingValues": "added"}
_SQL = ("where", "expression", "query", "baselineWhere", "againstWhere")
_AGED = ("freshness", "frequency")
_LENIENT_VALUES = {"nulls": "pass", "across": "scope"}
_MAX_SHOWN = 10


def parameters_of(check: Check) -> dict[str, Any]:
    """Parsed and with defaults, so that another spelling of the same value is no change."""
    if check.rule is None:
        return dict(resolved(dict(check.params)))
    values = {field.alias or name: getattr(check.rule, name) for name, field in type(check.rule).model_fields.items()}
    values |= {name: values[name].strip() for name in _SQL if values.get(name)}
    if check.rule_name == "freshness" and values["mustBeAtLeast"] is None and values["mustBeLessThan"] is None:
        values["mustBeLessThan"] = Decimal(1)
    # Checks are paired by their columns, however those were given.
    return {name: value for name, value in values.items() if value is not None and name not in ("columns", "column")}


def can_fail(check: Check) -> bool:
    """Tolerances, where there are any, decide instead of the severity. A rule that is not understood is an error."""
    stated = parameters_of(check).keys() & set(_TOLERANCES)
    return check.rule is None or (bool(stated & set(_FAIL_TOLERANCES)) if stated else check.severity() == "blocking")


def changed_parameters(old: Check, new: Check) -> Iterator[tuple[str, Direction, str]]:
    """Each parameter that differs, what that does, and how it differs."""
    before, after = parameters_of(old), parameters_of(new)
    aged = new.rule_name in _AGED and old.rule is not None and new.rule is not None
    for name in before | after:
        was, now = before.get(name), after.get(name)
        if aged and name == "unit":
            continue
        if aged and name in (*_LOWER, *_UPPER):
            if _comparable(was, before, aged) != _comparable(now, after, aged):
                ages = f"{_shown(was, before['unit'])} -> {_shown(now, after['unit'])}"
                yield name, _direction(name, old, new), ages
        elif name in _LISTS and isinstance(was, tuple) and isinstance(now, tuple):
            moved = {"removed": _lacking(was, now), "added": _lacking(now, was)}
            if detail := ", ".join(f"{word} {_shown(values)}" for word, values in moved.items() if values):
                yield name, "narrowed" if moved[_LISTS[name]] else "harmless", detail
        elif was != now:
            yield name, _direction(name, old, new), f"{_shown(was)} -> {_shown(now)}"


def _direction(name: str, old: Check, new: Check) -> Direction:
    if old.rule is None or new.rule is None:
        return "unknown"
    if name in _TOLERANCES:
        now_fails = can_fail(new) and not can_fail(old) and old.severity() == new.severity()
        return "tightened" if now_fails or _tolerated(name, new) < _tolerated(name, old) else "harmless"
    if name in (*_LOWER, *_UPPER, *_BOTH):
        sides = [upper for upper, names in ((False, _LOWER), (True, _UPPER)) if name in (*names, *_BOTH)]
        try:
            return "tightened" if any(_tighter(old, new, upper=upper) for upper in sides) else "harmless"
        except TypeError:  # A number became a date.
            return "unknown"
    was, now = parameters_of(old).get(name), parameters_of(new).get(name)
    fewer_rows = name == "where" and was is None and isinstance(new.rule, RowRule) and new.rule_name != "anomaly"
    dropped = now is None and name in ("pattern", "validValues", "mustNotBe", "mustNotBeBetween")
    lenient = name in _LENIENT_VALUES and now == _LENIENT_VALUES[name]
    return "harmless" if name == "name" or fewer_rows or dropped or lenient else "unknown"


def _tolerated(name: str, check: Check) -> Decimal:
    values = parameters_of(check)
    strict = not values.keys() & set(_TOLERANCES) and (name not in _FAIL_TOLERANCES or can_fail(check))
    return Decimal(values.get(name, 0 if strict else "Infinity"))


def _tighter(old: Check, new: Check, *, upper: bool) -> bool:
    """Whether the new rule has a bound on this side that is past all of the old one's."""

    def past(mine: Limit, theirs: Limit) -> bool:
        return mine[1] > theirs[1] if mine[0] == theirs[0] else (mine[0] < theirs[0]) == upper

    return any(all(past(mine, theirs) for theirs in _limits(old, upper)) for mine in _limits(new, upper))


def _limits(check: Check, upper: bool) -> list[Limit]:
    values = parameters_of(check)
    stated = [(values[name], strict) for name, strict in (_UPPER if upper else _LOWER).items() if name in values]
    ends = [[values["mustBe"]]] if "mustBe" in values else []
    ends += [values["mustBeBetween"]] if "mustBeBetween" in values else []
    stated += [(max(pair) if upper else min(pair), False) for pair in ends]
    if not getattr(check.rule, "has_operator", True):
        # With no operator, a table must have rows and any other figure must be 0.
        counts_rows = check.rule_name == "rowCount"
        stated += [] if counts_rows and upper else [(Decimal(0), counts_rows)]
    return [(_comparable(value, values, check.rule_name in _AGED), strict) for value, strict in stated]


def _comparable(value: Any, values: dict[str, Any], aged: bool) -> Any:
    if aged and value is not None:
        return span(value, values["unit"])
    return to_instant(value) if isinstance(value, date) else value


def _lacking(values: tuple[Any, ...], others: tuple[Any, ...]) -> list[Any]:
    known = set(others)
    return [value for value in values if value not in known]


def _shown(value: Any, unit: str | None = None) -> str:
    if value is None:
        return "none"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value[:_MAX_SHOWN]))}{', …' if value[_MAX_SHOWN:] else ''}]"
    text = f"{value:f}" if isinstance(value, Decimal) else " ".join(str(value).split())[:200]
    return f"{text} {unit}{'' if value == 1 else 's'}" if unit else text
