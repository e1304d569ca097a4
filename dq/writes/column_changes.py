"""How a batch's columns differ from its target's, in words for the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from dq.core.errors import nearest
from dq.sql.columns import Column, Relation
from dq.sql.shape import ColumnChange, Shape


def added_columns(own: Sequence[Column], target: Relation | None, shape: Shape) -> list[Column]:
    """Those that the target lacks. Before there is a target, those that the contract lacks."""
    if target:
        return [column for column in own if not target.find(column.name)]
    return [column for column in own if shape.declared and shape.type_of(column.name) is None]


def described(
    added: Sequence[Column], removed: Sequence[Column], shape: Shape, *, replacing: bool
) -> Iterator[ColumnChange]:
    for column in added:
        outcome = ", and is not published" if is_dropped(column, shape) else ""
        yield ColumnChange("added", column.name, f"The column {column.name} ({column.type}) is new{outcome}.")
    for column in removed:
        stays = not replacing or shape.type_of(column.name) is not None
        outcome = "The table keeps it" if stays else "It goes from the table when the batch is published"
        yield ColumnChange("removed", column.name, f"The batch has no column {column.name}. {outcome}.")
    for column in removed:
        if new_name := _likely_new_name(column, added, is_alone=len(added) == len(removed) == 1):
            yield ColumnChange("renamed", column.name, f"{column.name} may have been renamed to {new_name}.")


def retyped(old: Column, new: Column) -> ColumnChange:
    return ColumnChange("retyped", old.name, f"The column {old.name} changes its type from {old.type} to {new.type}.")


def is_dropped(added: Column, shape: Shape) -> bool:
    return shape.changes.added == "drop" and shape.type_of(added.name) is None


def _likely_new_name(removed: Column, added: Sequence[Column], *, is_alone: bool) -> str | None:
    if is_alone and added[0].family == removed.family:
        return added[0].name
    return nearest(removed.name, [column.name for column in added], cutoff=0.6)
