"""Giving a batch the target's columns, types and defaults, so that what is checked is what is published."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sqlglot import exp

from dq.backends.base.writer import BATCH, TARGET, Default, Writer, same_key
from dq.core.errors import BackendError, UsageError, suggest
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import NUMBERS, Column, Kind, Relation
from dq.writes.batch import Batch
from dq.writes.stage import Stage

# A target's type may only be what fitted its first rows, so these are refused. A decimal rounds to its scale.
_LOSSES: dict[tuple[Kind, Kind], str] = {
    ("float", "integer"): "their fractions",
    ("decimal", "integer"): "their fractions",
    ("text", "integer"): "their formatting, such as leading zeros,",
    ("integer", "float"): "their last digits",
    ("timestamp", "date"): "their time of day",
    ("timestamptz", "date"): "their time of day",
}


def conform(stage: Stage, *, replacing: bool, updates_on: Sequence[str] = (), carried: str | None = None) -> Batch:
    """The staged rows as the target will store them.

    Args:
        stage: Filled with the rows.
        replacing: Whether the target takes the batch's columns, and not the batch the target's.
        updates_on: An upsert's keys. A row with a known key keeps the target's values in the columns that it lacks.
        carried: A column that stays with the rows, and is not written.
    """
    batch = stage.filled
    target, writer = stage.target, stage.writer
    if target is None:
        return Batch.of(batch)
    defaults = writer.defaults(target)
    generated = {name: default for name, default in defaults.items() if default.generated}
    values: dict[str, Sql] = {}
    retyped = set()
    for column in batch.columns:
        stored = target.find(column.name)
        if stored is None and not replacing and column is not batch.find(carried or ""):
            names = [known.name for known in target.columns]
            raise UsageError(
                f"{target.name} has no column {column.name!r}, so nothing was added. {suggest(column.name, names)}"
            )
        if stored and replacing and not fits_unchanged(writer, batch, column, stored):
            retyped.add(stored.name)
        if stored and not replacing:
            _refuse_cutting(writer, batch, column, stored, target)
        name = stored.name if stored else column.name
        values[name] = as_type_of(writer, column, stored) if stored and name not in retyped else column.sql
    given = [name for name in values if name not in generated]
    lacking = [c for c in target.columns if c.name not in values and (c.name in defaults or not replacing)]
    rows = build.select([build.named(value, name) for name, value in values.items()], build.table(batch.name))
    same_names = list(values) == [column.name for column in batch.columns]
    if lacking or generated or not same_names or any(not isinstance(value, exp.Column) for value in values.values()):
        whole = stage.scratch(_completed(writer, rows, given, lacking, defaults, target, updates_on))
        if updates_on and writer.count(build.table(whole.name)) != writer.count(build.table(batch.name)):
            raise UsageError(f"{target.name} has several rows for one {'+'.join(updates_on)}. Merge on a unique key.")
        batch = _with_generated(stage, whole, generated)
    supplied = [column for column in batch.columns if column.name in given]
    written = [c.name for c in batch.columns if c.name not in generated and c is not batch.find(carried or "")]
    return Batch(batch, supplied, written, frozenset(retyped))


def as_type_of(writer: Writer, column: Column, like: Column) -> Sql:
    if column.type == like.type or column.kind == like.kind == "text":
        return column.sql
    # A cast to VARCHAR(n) would cut a value that the INSERT refuses.
    return writer.session.dialect.text(column) if like.kind == "text" else writer.cast(column.sql, like)


def fits_unchanged(writer: Writer, table: Relation, column: Column, like: Column) -> bool:
    """Whether `like` is a type of the column's own kind, or a wider one, that keeps each of its values as it is."""
    if column.type == like.type:
        return True
    related = (
        column.kind == like.kind
        or (column.kind in NUMBERS and like.kind in ("decimal", "float"))
        or (column.kind == "text" and like.kind in ("other", "json"))
    )
    changed = _changed_by(writer, column, like) if related else build.not_null(column.sql)
    try:
        return not _any_row(writer, table, changed)
    except BackendError as error:
        if type(error) is not BackendError:
            raise
        return False


def _refuse_cutting(writer: Writer, batch: Relation, column: Column, stored: Column, target: Relation) -> None:
    loss = _LOSSES.get((column.kind, stored.kind))
    if loss and _any_row(writer, batch, _changed_by(writer, column, stored)):
        raise UsageError(
            f"Values of {column.name} would lose {loss} in {target.name}, where its type is {stored.type}, so nothing "
            f"was added. Alter that column's type to {column.type}, or CAST the values first if the loss is meant."
        )


def _changed_by(writer: Writer, column: Column, like: Column) -> Sql:
    there_and_back = writer.cast(writer.cast(column.sql, like), column)
    return exp.NullSafeNEQ(this=there_and_back, expression=column.sql)


def _any_row(writer: Writer, table: Relation, condition: Sql) -> bool:
    query = build.select([build.number(1)], build.table(table.name), condition, limit=1)
    return bool(writer.session.query(query).rows)


def _completed(
    writer: Writer,
    rows: Sql,
    given: Sequence[str],
    lacking: Sequence[Column],
    defaults: Mapping[str, Default],
    target: Relation,
    keys: Sequence[str],
) -> Sql:
    values: list[Sql] = [build.column(name, BATCH) for name in given]
    for column in lacking:
        default = defaults.get(column.name)
        if not (default and default.generated):
            value = writer.cast(default.value if default else exp.Null(), column)
            if keys:
                value = build.when(
                    build.not_null(build.column(keys[0], TARGET)), build.column(column.name, TARGET), value
                )
            values.append(build.named(value, column.name))
    joins = [exp.Join(this=build.table(target.name, TARGET), side="LEFT", on=same_key(keys))] if keys else []
    return build.select(values, build.derived(rows, BATCH), joins=joins)


def _with_generated(stage: Stage, table: Relation, generated: Mapping[str, Default]) -> Relation:
    if not (generated and stage.target):
        return table
    columns = [column for column in stage.target.columns if column.name in generated]
    values = [build.named(stage.writer.cast(generated[c.name].value, c), c.name) for c in columns]
    return stage.scratch(build.select([exp.Star(), *values], build.table(table.name)))
