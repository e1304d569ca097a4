"""Which fields a table has inside its columns. A struct's type lists them; JSON's are found in its first values."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from dq.backends.base.session import Session
from dq.sql import build, paths
from dq.sql.columns import Column, Relation
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable
from dq.sql.fields import EACH, Step, TableField

_SAMPLE_VALUES = 100
_MAX_FIELDS = 100
"""For each column. An object with more keys is likely a map, whose keys are data."""


def fields_inside(session: Session, table: Relation, columns: Sequence[Column]) -> list[TableField]:
    """The fields of these columns that have no fields or elements themselves, as far as the engine can read them."""
    found: list[TableField] = []
    for column in filter(paths.has_fields, columns):
        with suppress(Unmeasurable):
            fields = list(islice(_leaves(session, table, column), _MAX_FIELDS + 1))
            found += fields if len(fields) <= _MAX_FIELDS else []
    # A column of that very name would win.
    return [field for field in found if field.path.steps and not table.find(field.name)]


def _leaves(session: Session, table: Relation, column: Column) -> Iterator[TableField]:
    dialect = session.dialect
    if (as_json := dialect.nested.as_json(column)) is None:
        yield from _by_type(column, (), dialect)
        return
    text = dialect.nested.json_text(as_json)
    is_nested = paths.is_object_or_array(as_json, dialect)
    rows = session.query(build.select([text], build.table(table.name), is_nested, limit=_SAMPLE_VALUES)).rows
    seen = dict.fromkeys(steps for (value,) in rows for steps in _steps_in(json.loads(value), ()))
    inner = {steps[:end] for steps in seen for end in range(len(steps))}
    yield from (paths.follow(column, steps, dialect, declared=False) for steps in seen if steps not in inner)


def _by_type(column: Column, steps: tuple[Step, ...], dialect: Dialect) -> Iterator[TableField]:
    field = paths.follow(column, steps, dialect, declared=False)
    inside: Sequence[Step] = [EACH] if field.kind == "array" else paths.member_names(field, dialect)
    if not inside:
        yield field
    for step in inside:
        yield from _by_type(column, (*steps, step), dialect)


def _steps_in(value: object, above: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    yield above
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _steps_in(inner, (*above, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _steps_in(inner, (*above, EACH))
