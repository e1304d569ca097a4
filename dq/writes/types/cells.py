"""Finding the cells that a conversion would lose, and setting their text aside in a raw column."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from sqlglot import exp

from dq.core.errors import BackendError, UsageError
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import RAW_LINE, Column, Computed, Relation, raw_name
from dq.writes.stage import Stage
from dq.writes.types.round_trip import Conversion, RoundTrip


def convert(stage: Stage, table: Relation, column: Column, like: Column, *, rounds: bool) -> tuple[Conversion, int]:
    """The conversion to the type of `like`, and how many of the table's values would not survive it."""
    rule = RoundTrip(stage.writer, rounds)
    return tested(stage, table, like, rule.of(column, like), rule.through_text(column, like))


def convert_held(stage: Stage, table: Relation, column: Column, like: Column) -> Conversion:
    """A list that was held as JSON is read as JSON again. As plain text, `[5]` would pass for a list of strings."""
    plain, _ = convert(stage, table, column, like, rounds=True)
    if column.kind != "text" or not stage.writer.item_of(like):
        return plain
    dialect = stage.session.dialect
    json = Computed.of(dialect.column("", dialect.nested.json_type), build.cast(column.sql, dialect.nested.json_type))
    is_json = tested(stage, table, like, Conversion(column, json.sql, dialect.nested.json_is(json.sql, "array")))[0]
    as_json, _ = tested(stage, table, like, replace(RoundTrip(stage.writer, rounds=True).of(json, like), column=column))
    if is_json.survives is None:
        return as_json
    survives = build.when(is_json.survives, as_json.survives or exp.true(), plain.survives or exp.true())
    return Conversion(column, build.when(is_json.survives, as_json.value, plain.value), survives)


def tested(stage: Stage, table: Relation, like: Column, *ways: Conversion) -> tuple[Conversion, int]:
    """The first of these that the engine can run, in a form that raises no error, and how many values it loses."""
    for way in ways:
        if way.survives is None:
            return way, 0
        if (lost := _count_lost(stage, table, way)) is None:
            way = _without_errors(stage, table, way, way.survives)
            lost = _count_lost(stage, table, way)
        if lost is not None:
            return (way if lost else replace(way, survives=None)), lost
    # The engine's own message may quote a value.
    raise UsageError(
        f"Values of {ways[0].column.name} cannot be converted from {ways[0].column.type} to {like.type}, so nothing "
        f"was written to {stage.destination}. CAST them first, or alter the column's type."
    )


def converted_values(
    stage: Stage, table: Relation, conversions: Mapping[str, Conversion], carried: Collection[str] = ()
) -> dict[str, Sql]:
    """By name: the values, then the raw columns, then the carried ones. A cell that is lost becomes NULL."""
    values, raw = {}, {}
    for name, conversion in conversions.items():
        values[name] = build.when(conversion.survives, conversion.value)
        texts = [earlier.sql] if (earlier := table.raw_of(conversion.column.name)) else []
        if conversion.survives is not None:
            texts.append(build.when(conversion.is_lost, stage.session.dialect.text(conversion.column)))
        if texts:
            raw[stage.session.dialect.stored_name(raw_name(name))] = build.first_of(texts)
    return values | raw | {name: build.column(name) for name in carried}


def converted(stage: Stage, table: Relation, changed: Mapping[str, Conversion]) -> Relation:
    """The table with these of its columns converted."""
    if not changed:
        return table
    raw = table.raw_columns
    every = {c.name: changed.get(c.name) or Conversion(c, c.sql) for c in table.columns if c not in raw}
    values = converted_values(stage, table, every)
    return stage.scratch(build.select([build.named(v, name) for name, v in values.items()], build.table(table.name)))


def refuse_raw_cells(stage: Stage, table: Relation) -> None:
    """No policy publishes a row that has lost a value."""
    for column in table.columns:
        raw = table.raw_of(column.name)
        if raw and (rows := stage.writer.count(build.table(table.name), build.not_null(raw.sql))):
            stored = (stage.target and stage.target.find(column.name)) or column
            raise UsageError(
                f"In {rows:,} {'row' if rows == 1 else 'rows'}, the value of {column.name} would be changed by its "
                f"type {stored.type}, or cannot be read as one, so nothing was written to {stage.destination}. "
                "Fix the values, widen the type, or CAST them first if the loss is meant. To see such rows and "
                'publish the others, use a contract and on_fail="quarantine".'
            )
    line = table.find(RAW_LINE) if RAW_LINE in map(str.lower, stage.carried) else None
    if line and (rows := stage.writer.count(build.table(table.name), build.not_null(line.sql))):
        raise UsageError(
            f"{rows:,} lines of the file are not rows, so nothing was written to {stage.destination}. "
            'Fix the file, or hold them with on_fail="quarantine".'
        )


def _count_lost(stage: Stage, table: Relation, conversion: Conversion) -> int | None:
    """None if the engine raises an error. Every row is read, so that a count proves that none does."""
    try:
        return stage.writer.count(build.table(table.name), conversion.is_lost)
    except BackendError as error:
        if type(error) is not BackendError:
            raise
        return None


def _without_errors(stage: Stage, table: Relation, conversion: Conversion, survives: Sql) -> Conversion:
    try:
        safe = stage.writer.null_on_error(survives, table.name, conversion.column, stage.new_name)
    except BackendError as error:
        if type(error) is not BackendError:
            raise
        return conversion
    return replace(conversion, survives=exp.Paren(this=safe))
