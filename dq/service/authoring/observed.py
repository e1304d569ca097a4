"""From a profile to checks that describe the rows as they are today, which `GET profile` gives by default."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, localcontext
from typing import Any

from dq.checks.profile import ColumnProfile, TableProfile
from dq.checks.profile_personal import is_personal_value
from dq.contracts.edit.draft import DraftCheck, timestamp_as_date
from dq.contracts.edit.editing import exact_json
from dq.contracts.parse.yaml_text import Plain
from dq.service.authoring.answers import Profile

# Inside these, a bound is exact in every engine's single-precision floats and decimals.
_LARGEST = Decimal("1e30")
_SMALLEST = Decimal("1e-20")


def as_observed(suggested: Profile, found: TableProfile, shown: Sequence[ColumnProfile]) -> Profile:
    """`shown` are the columns and fields whose values may be written out."""
    checks: list[DraftCheck] = []
    for each in (*found.columns, *found.fields):
        name, flags = each.column.name, _flags(each, found.rows)
        if flags["required"]:
            checks.append(DraftCheck(rule="notNull", column=name, severity="blocking"))
        if flags["unique"]:
            checks.append(DraftCheck(rule="unique", column=name, severity="blocking"))
        if each in shown:
            checks += _value_checks(each)
    if found.rows:
        checks.append(DraftCheck(rule="rowCount", severity="warning", params={"mustBeGreaterThan": found.rows // 2}))
    pairs = zip(suggested.columns, found.columns, strict=True)
    columns = [
        column.model_copy(update={**_flags(each, found.rows), "logical_type": timestamp_as_date(column.logical_type)})
        for column, each in pairs
    ]
    return suggested.model_copy(update={"columns": columns, "checks": checks})


def _flags(found: ColumnProfile, rows: int) -> dict[str, bool]:
    return {"required": rows > 0 and not found.nulls, "unique": rows > 0 and found.distinct == rows}


def _value_checks(found: ColumnProfile) -> Iterator[DraftCheck]:
    """Ranges and lists only warn, since tomorrow's good data may well outgrow them."""
    name = found.column.name
    if bounds := _bounds(found):
        yield DraftCheck(rule="valueRange", column=name, severity="warning", params=bounds)
    if found.values and not any(map(is_personal_value, found.values)):
        yield DraftCheck(rule="acceptedValues", column=name, severity="warning", params={"allowedValues": found.values})


def _bounds(found: ColumnProfile) -> dict[str, Any] | None:
    """A little outside the minimum and the maximum. None where there is a NaN or an infinity."""
    if not all(isinstance(value, int | float | Decimal) for value in (found.minimum, found.maximum)):
        return None
    low = Decimal(str(found.minimum))
    high = Decimal(str(found.maximum))
    if not (low.is_finite() and high.is_finite()) or max(-low, high) > _LARGEST:
        return None
    with localcontext() as context:
        context.prec = 100
        margin = Decimal(1) if low == high or low % 1 == high % 1 == 0 else max((high - low) / 100, _SMALLEST)
        if found.column.kind == "float":
            # A smaller margin could be rounded away.
            margin = max(margin, max(-low, high) / 100_000)
        step = Decimal(1).scaleb(margin.adjusted() - 1)
        ends = (low - margin).quantize(step, ROUND_FLOOR), (high + margin).quantize(step, ROUND_CEILING)
        texts = [Plain(f"{end.normalize():f}") for end in ends]
    return dict(zip(("mustBeGreaterThan", "mustBeLessThan"), exact_json(texts), strict=True))
