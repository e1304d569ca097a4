"""Whether a change to a rule's parameters makes it harder to pass. Each rule declares what its parameters do."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from dq.contracts.model import Check
from dq.contracts.parse.yaml_text import resolved
from dq.rules.base import RowRule, Rule
from dq.rules.builtin.not_null import Required
from dq.rules.clock import span
from dq.rules.operators import Operators
from dq.rules.params import to_instant
from dq.rules.roles import TOLERANCES, Role

Direction = Literal["tightened", "narrowed", "unknown", "harmless"]

_LOWER = frozenset({Role.MINIMUM, Role.EXCLUSIVE_MINIMUM, Role.RANGE})
_UPPER = frozenset({Role.MAXIMUM, Role.EXCLUSIVE_MAXIMUM, Role.RANGE})
_MAX_SHOWN = 10


class _Bound(NamedTuple):
    value: Any
    exclusive: bool


def parameters_of(check: Check) -> dict[str, Any]:
    """Parsed and with defaults, so that another way to write the same value is no change."""
    if check.rule is None:
        return dict(resolved(dict(check.params)))
    values = check.rule.effective_parameters()
    # Checks are paired by their columns, however those were given.
    return {name: value for name, value in values.items() if check.rule.role_of(name) is not Role.COLUMNS}


def can_fail(check: Check) -> bool:
    """Tolerances, where there are any, decide instead of the severity. A rule that is not understood is an error."""
    if check.rule is None:
        return True
    if check.rule.tolerates_bad_rows:
        return Role.FAIL_TOLERANCE in map(check.rule.role_of, parameters_of(check))
    return check.severity() == "blocking"


def changed_parameters(old: Check, new: Check) -> Iterator[tuple[str, Direction, str]]:
    """Each parameter that differs, what that does, and how it differs."""
    if new.rule and old.columns != new.columns and not new.rule.compares_keys:
        # In another order, the columns are compared with other columns.
        yield "columns", "unknown", f"{_shown(old.columns)} -> {_shown(new.columns)}"
    if isinstance(old.rule, Required) and not isinstance(new.rule, Required):
        yield "scope", "tightened", "objects that are not NULL -> all rows"
    before, after = parameters_of(old), parameters_of(new)
    for name in before | after:
        was, now = before.get(name), after.get(name)
        shown = f"{_shown(was)} -> {_shown(now)}"
        if old.rule is None or new.rule is None:
            if was != now:
                yield name, "unknown", shown
            continue
        role = new.rule.role_of(name)
        if role is Role.TIME_UNIT:
            continue
        if role in _LOWER | _UPPER and _time_unit(new.rule):
            if _comparable(was, old.rule) != _comparable(now, new.rule):
                ages = f"{_shown(was, _time_unit(old.rule))} -> {_shown(now, _time_unit(new.rule))}"
                yield name, _bound_direction(role, old.rule, new.rule), ages
        elif role in (Role.ALLOWED_VALUES, Role.REJECTED_VALUES) and was is not None and now is not None:
            moved = {"removed": _lacking(was, now), "added": _lacking(now, was)}
            narrowed = moved["removed" if role is Role.ALLOWED_VALUES else "added"]
            widened: Direction = "unknown" if _may_fail_on_fewer(new.rule) else "harmless"
            if detail := ", ".join(f"{word} {_shown(values)}" for word, values in moved.items() if values):
                yield name, "narrowed" if narrowed else widened, detail
        elif was == now:
            continue
        elif role in TOLERANCES and _uses_operators(old.rule) != _uses_operators(new.rule):
            yield name, "unknown", shown
        elif role in TOLERANCES:
            now_fails = can_fail(new) and not can_fail(old) and old.severity() == new.severity()
            tightened = now_fails or _tolerated(name, role, new) < _tolerated(name, role, old)
            yield name, "tightened" if tightened else "harmless", shown
        elif role in (*_LOWER, *_UPPER, Role.EXTRA_TEST) and _falls_back_on_default_bounds(old.rule, new.rule):
            yield name, _bound_direction(Role.RANGE, old.rule, new.rule), shown
        elif role in _LOWER | _UPPER:
            yield name, _bound_direction(role, old.rule, new.rule), shown
        else:
            yield name, "harmless" if _is_harmless(new.rule, name, was, now) else "unknown", shown


def _is_harmless(rule: Rule, name: str, was: Any, now: Any) -> bool:
    match rule.role_of(name):
        case Role.LABEL:
            return True
        case Role.ROW_FILTER:
            return was is None and not _may_fail_on_fewer(rule) and not _fails_on_a_share(rule)
        case Role.EXTRA_TEST | Role.ALLOWED_VALUES:
            is_operator = name in {field.alias for field in Operators.model_fields.values()}
            return now is None and (is_operator or not _may_fail_on_fewer(rule))
        case Role.LENIENT_BY_DEFAULT:
            return any(field.alias == name and field.default == now for field in type(rule).model_fields.values())
    return False


def _uses_operators(rule: Rule) -> bool:
    """A tolerance, where there is one, decides in their place."""
    return isinstance(rule, Operators) and rule.has_operator and not rule.tolerates_bad_rows


def _may_fail_on_fewer(rule: Rule) -> bool:
    """Whether it can pass with some number of bad rows, and fail with a smaller one."""
    if not (isinstance(rule, RowRule) and isinstance(rule, Operators) and _uses_operators(rule)):
        return False
    return not rule.allows(0) or rule.must_not_be is not None or rule.must_not_be_between is not None


def _fails_on_a_share(rule: Rule) -> bool:
    """Leaving good rows out raises the share of bad ones."""
    parameters = rule.effective_parameters()
    return "failIfPercentGreaterThan" in parameters or (_uses_operators(rule) and parameters.get("unit") == "percent")


def _falls_back_on_default_bounds(old: Rule, new: Rule) -> bool:
    return bool(new.implied_bounds()) and not old.implied_bounds()


def _tolerated(name: str, role: Role, check: Check) -> Decimal:
    """How many bad rows, or what share, this tolerance lets through, whether or not it is stated."""
    has_tolerance = check.rule is not None and check.rule.tolerates_bad_rows
    strict = not has_tolerance and (role is Role.WARN_TOLERANCE or can_fail(check))
    return Decimal(parameters_of(check).get(name, 0 if strict else "Infinity"))


def _bound_direction(role: Role, old: Rule, new: Rule) -> Direction:
    try:
        raised_minimum = role in _LOWER and _is_tighter(old, new, upper=False)
        return "tightened" if raised_minimum or (role in _UPPER and _is_tighter(old, new, upper=True)) else "harmless"
    except TypeError:  # A number became a date.
        return "unknown"


def _is_tighter(old: Rule, new: Rule, *, upper: bool) -> bool:
    """Whether the new rule has a bound on this side that is stricter than all of the old one's."""

    def is_stricter(bound: _Bound, other: _Bound) -> bool:
        if bound.value == other.value:
            return bound.exclusive and not other.exclusive
        return bool(bound.value < other.value) == upper

    return any(all(is_stricter(bound, other) for other in _bounds(old, upper)) for bound in _bounds(new, upper))


def _bounds(rule: Rule, upper: bool) -> Iterator[_Bound]:
    stated = [(rule.role_of(name), value) for name, value in rule.effective_parameters().items()]
    for role, value in [*stated, *rule.implied_bounds().items()]:
        if role in (_UPPER if upper else _LOWER):
            end = (max if upper else min)(value) if isinstance(value, list | tuple) else value
            yield _Bound(_comparable(end, rule), role in (Role.EXCLUSIVE_MINIMUM, Role.EXCLUSIVE_MAXIMUM))


def _time_unit(rule: Rule) -> str | None:
    units = (value for name, value in rule.effective_parameters().items() if rule.role_of(name) is Role.TIME_UNIT)
    return next(units, None)


def _comparable(value: Any, rule: Rule) -> Any:
    if value is not None and (unit := _time_unit(rule)):
        return span(value, unit)
    return to_instant(value) if isinstance(value, date) else value


def _lacking(values: tuple[Any, ...], others: tuple[Any, ...]) -> list[Any]:
    known = set(others)
    return [value for value in values if value not in known]


def _shown(value: Any, unit: str | None = None) -> str:
    if value is None:
        return "none"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value[:_MAX_SHOWN]))}{', …' if len(value) > _MAX_SHOWN else ''}]"
    text = f"{value:f}" if isinstance(value, Decimal) else " ".join(str(value).split())[:200]
    return f"{text} {unit}{'' if value == 1 else 's'}" if unit else text
