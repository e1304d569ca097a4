"""Changing an Arrow type at every depth."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa


def with_leaves(type: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The type with `change` applied to each part that is no list, struct or map, in the order of their fields."""

    def changed(field: pa.Field) -> pa.Field:
        return field.with_type(with_leaves(field.type, change))

    if pa.types.is_struct(type):
        return pa.struct(map(changed, type))
    if pa.types.is_map(type):
        return pa.map_(changed(type.key_field), changed(type.item_field), type.keys_sorted)
    if pa.types.is_list(type):
        return pa.list_(changed(type.value_field))
    if pa.types.is_large_list(type):
        return pa.large_list(changed(type.value_field))
    if pa.types.is_fixed_size_list(type):
        return pa.list_(changed(type.value_field), type.list_size)
    return change(type)
