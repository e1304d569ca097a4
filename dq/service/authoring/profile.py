"""A table's columns, and a contract that passes on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, localcontext
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.checks.profile import ColumnProfile, profile_table
from dq.checks.profile_fields import fields_inside
from dq.contracts.edit.draft import Draft, DraftCheck, DraftColumn, id_from, logical_type
from dq.contracts.edit.editing import exact_json
from dq.contracts.parse.yaml_text import Plain
from dq.core.errors import BackendError, UsageError
from dq.core.file import File
from dq.core.names import TableName
from dq.core.sensitive import masking
from dq.service.authoring.answers import Profile, ProfiledColumn, TableColumn
from dq.service.authoring.sensitive_columns import SensitiveColumns
from dq.sql.columns import Relation
from dq.sql.fields import TableField
from dq.sql.paths import has_fields

# Inside these, a bound is exact in every engine's single-precision floats and decimals.
_LARGEST = Decimal("1e30")
_SMALLEST = Decimal("1e-20")


def columns(dataset: str, backend: str | None) -> list[TableColumn]:
    """Empty if there is no such table."""
    with resolve_backend(backend).reading() as session:
        table = session.find_named(_checked(dataset))
        if table is None:
            return []
        inside = _fields(session, table)
    return [
        TableColumn(
            name=column.name,
            type=column.type,
            logical_type=logical_type(column.kind),
            fields=[field.name for field in inside if field.path.column == column.name],
        )
        for column in table.columns
    ]


def _fields(session: Session, table: Relation) -> list[TableField]:
    """The keys in a sensitive column may be values. A role that may not read the rows still gets the columns."""
    if not any(map(has_fields, table.columns)):
        return []
    with suppress(BackendError):
        hidden = SensitiveColumns(session).of(table)
        return fields_inside(session, table, [c for c in table.columns if c.name.casefold() not in hidden])
    return []


def profile(dataset: str, backend: str | None) -> Profile:
    """Empty if there is no such table."""
    return _profile(_checked(dataset), resolve_backend(backend))


def profile_file(file: File, dataset: str) -> Profile:
    from dq.backends.base.backend import AttachedData
    from dq.backends.duckdb.backend import DuckDBBackend

    return _profile(dataset, DuckDBBackend(None, None, {dataset: AttachedData(file)}))


def suggested_draft(found: Profile) -> Draft:
    described = [DraftColumn.model_validate(column.model_dump()) for column in found.columns]
    # The columns' flags already say notNull and unique.
    declared = {column.name for column in described}
    checks = [check for check in found.checks if check.params or check.column not in declared]
    return Draft(
        id=id_from(TableName.parse(found.dataset).name), dataset=found.dataset, columns=described, checks=checks
    )


def _checked(dataset: str) -> str:
    if not dataset or not dataset.isprintable():
        raise UsageError("A table's name cannot be empty or contain control characters.")
    return dataset


def _profile(dataset: str, backend: Backend) -> Profile:
    with backend.reading() as session:
        table = session.find_named(dataset)
        if table is None:
            return Profile(dataset=dataset, row_count=0, columns=[], checks=[], sampled=False)
        sensitive = SensitiveColumns(session).of(table)
        with masking(column.name for column in table.columns) if sensitive else nullcontext():
            found = profile_table(session, table, sensitive)
    described = [
        ProfiledColumn(
            name=one.column.name,
            type=one.column.type,
            logical_type=logical_type(one.column.kind),
            required=found.rows > 0 and not one.nulls,
            unique=found.rows > 0 and one.distinct == found.rows,
            nulls=one.nulls,
            distinct=one.distinct,
        )
        for one in (*found.columns, *found.fields)
    ]
    checks = [
        check for pair in zip((*found.columns, *found.fields), described, strict=True) for check in _suggestions(*pair)
    ]
    if found.rows:
        checks.append(DraftCheck(rule="rowCount", severity="warning", params={"mustBeGreaterThan": found.rows // 2}))
    whole = described[: len(found.columns)]
    return Profile(dataset=dataset, row_count=found.rows, columns=whole, checks=checks, sampled=found.sampled)


def _suggestions(found: ColumnProfile, column: ProfiledColumn) -> Iterator[DraftCheck]:
    """Ranges and lists only warn, since tomorrow's good data may well outgrow them."""
    if column.required:
        yield DraftCheck(rule="notNull", column=column.name, severity="blocking")
    if column.unique:
        yield DraftCheck(rule="unique", column=column.name, severity="blocking")
    if bounds := _bounds(found):
        yield DraftCheck(rule="valueRange", column=column.name, severity="warning", params=bounds)
    if found.values:
        params = {"allowedValues": found.values}
        yield DraftCheck(rule="acceptedValues", column=column.name, severity="warning", params=params)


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
