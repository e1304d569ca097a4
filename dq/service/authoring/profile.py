"""A table's columns, and a contract that passes on it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from dq.backends.base.backend import Backend
from dq.backends.base.declarations import PRIMARY_KEY, Declarations
from dq.backends.base.session import Session
from dq.backends.resolve import resolve_backend
from dq.checks.profile import ColumnProfile, TableProfile, profile_table
from dq.checks.profile_arrivals import arrivals
from dq.checks.profile_fields import fields_inside
from dq.checks.profile_personal import is_personal_name, is_personal_value, personal_columns
from dq.contracts.edit.draft import Draft, DraftCheck, DraftColumn, id_from, logical_type, timestamp_as_date
from dq.core.errors import BackendError, UsageError
from dq.core.file import File
from dq.core.names import TableName
from dq.core.sensitive import masking
from dq.service.authoring import suggestions
from dq.service.authoring.answers import Profile, ProfiledColumn, TableColumn
from dq.service.authoring.declared_keys import as_check, keys_that_hold, named_like
from dq.service.authoring.observed import as_observed
from dq.service.authoring.sensitive_columns import SensitiveColumns
from dq.sql.columns import Relation
from dq.sql.fields import TableField
from dq.sql.paths import has_fields

_SCHEMA_CHANGES = {"property": "schemaChanges", "value": {"added": "warn", "removed": "fail"}}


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
            logical_type=timestamp_as_date(logical_type(column.kind)),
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


def profile(dataset: str, backend: str | None, lasting: bool = True) -> Profile:
    """Empty if there is no such table. Checks that are not `lasting` describe today's rows, and may fail tomorrow's."""
    return _profile(_checked(dataset), resolve_backend(backend), lasting)


def profile_file(file: File, dataset: str) -> Profile:
    from dq.backends.base.backend import AttachedData
    from dq.backends.duckdb.backend import DuckDBBackend

    return _profile(dataset, DuckDBBackend(None, None, {dataset: AttachedData(file)}))


def profile_of(
    session: Session,
    table: Relation,
    dataset: str,
    marked: Collection[str],
    lasting: bool = True,
    why_marked: Sequence[str] = (),
) -> Profile:
    """`dataset` is the table's name in the contract, and `marked` are its known sensitive columns, case folded."""
    declared, notes = _declarations(session, table, dataset)
    names = [column.name for column in table.columns]
    with masking(names):
        personal = personal_columns(session, table, declared.column_comments)
    sensitive = {*marked, *(name.casefold() for name in personal)}
    with masking(names) if sensitive else nullcontext():
        found = profile_table(session, table, sensitive)
        sensitive |= set(_with_personal_fields(found))
        keys, left_out = keys_that_hold(session, table, declared.keys, found)
        shown = [each for each in (*found.columns, *found.fields) if _column_of(each).casefold() not in sensitive]
        pace = arrivals(session, table, [each for each in found.columns if each in shown])
    declared = replace(declared, keys=keys)
    described = _described(table, found, declared, sensitive)

    # A column's own flags say that it is required or unique, so no rule repeats them.
    checks = [as_check(key) for key in keys if key.parent or (len(key.columns) > 1 and key.kind != PRIMARY_KEY)]
    if not any(column.unique or column.extra.get("primaryKey") for column in described):
        checks += suggestions.likely_key(found)
    optional = [each for each, column in zip(found.columns, described, strict=True) if not column.required]
    optional += [each for each in found.fields if each in shown]
    checks += [check for each in optional for check in suggestions.completeness(each)]
    # A foreign key's values are the other table's to decide.
    referring = {name for key in keys if key.parent for name in key.columns}
    checks += [check for each in shown if each.column.name not in referring for check in suggestions.value_checks(each)]
    if pace:
        params = {"mustBeLessThan": pace.max_age_days, "unit": "day"}
        checks.append(DraftCheck(rule="freshness", column=pace.column, severity="warning", params=params))
    if found.rows:
        checks.append(DraftCheck(rule="rowCount", severity="warning", params={"mustBeGreaterThan": 0}))

    extra: dict[str, Any] = {"description": {"purpose": declared.comment}} if declared.comment else {}
    suggested = Profile(
        dataset=dataset,
        row_count=found.rows,
        columns=described,
        checks=checks,
        sampled=found.sampled,
        extra=extra | {"customProperties": [_SCHEMA_CHANGES]},
        notes=[*why_marked, *notes, *left_out],
    )
    return suggested if lasting else as_observed(suggested, found, shown)


def suggested_draft(found: Profile) -> Draft:
    return Draft(
        id=id_from(TableName.parse(found.dataset).name),
        dataset=found.dataset,
        columns=[DraftColumn.model_validate(column.model_dump()) for column in found.columns],
        checks=found.checks,
        extra=found.extra,
    )


def _checked(dataset: str) -> str:
    if not dataset or not dataset.isprintable():
        raise UsageError("A table's name cannot be empty or contain control characters.")
    return dataset


def _profile(dataset: str, backend: Backend, lasting: bool = True) -> Profile:
    with backend.reading() as session:
        table = session.find_named(dataset)
        if table is None or not table.columns:
            return Profile(dataset=dataset, row_count=0, columns=[], checks=[], sampled=False)
        known = SensitiveColumns(session)
        return profile_of(session, table, dataset, known.of(table), lasting, known.notes(table))


def _declarations(session: Session, table: Relation, dataset: str) -> tuple[Declarations, list[str]]:
    try:
        declared = session.declarations(table.name)
    except BackendError as error:
        return Declarations(), [f"The catalog's keys and comments could not be read: {error}"]
    return replace(declared, keys=[named_like(key, dataset) for key in declared.keys]), []


def _column_of(found: ColumnProfile) -> str:
    return found.column.path.column if isinstance(found.column, TableField) else found.column.name


def _with_personal_fields(found: TableProfile) -> Iterator[str]:
    """Case folded. A field's name is a value where an object is used as a map."""
    for each in found.fields:
        steps = filter(None, each.column.path.steps) if isinstance(each.column, TableField) else ()
        is_named_so = any(is_personal_name(step) or is_personal_value(step) for step in steps)
        if is_named_so or any(map(is_personal_value, each.values or ())):
            yield _column_of(each).casefold()


def _described(
    table: Relation, found: TableProfile, declared: Declarations, sensitive: Collection[str]
) -> list[ProfiledColumn]:
    with_nulls = {each.column.name for each in found.columns if each.nulls}
    primary_key = next((key.columns for key in declared.keys if key.kind == PRIMARY_KEY), ())
    unique = {key.columns[0] for key in declared.keys if len(key.columns) == 1 and not key.parent}
    required = {*declared.not_null, *primary_key}
    required |= {each.column.name for each in found.columns if suggestions.is_always_there(each, found.rows)}
    if with_nulls.intersection(primary_key):
        primary_key = ()
    if not primary_key and (guessed := suggestions.guessed_key(table.name.name, found)):
        unique.add(guessed)
        required.add(guessed)

    def extra(name: str) -> dict[str, Any]:
        key = {"primaryKey": True, "primaryKeyPosition": primary_key.index(name) + 1} if name in primary_key else {}
        return key | ({"classification": "pii"} if name.casefold() in sensitive else {})

    return [
        ProfiledColumn(
            name=column.name,
            type=column.type,
            logical_type=logical_type(column.kind),
            required=column.name in required - with_nulls,
            unique=column.name in unique,
            nulls=each.nulls,
            distinct=each.distinct,
            description=declared.column_comments.get(column.name) or None,
            extra=extra(column.name),
        )
        for column, each in zip(table.columns, found.columns, strict=True)
    ]
