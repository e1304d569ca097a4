"""Which values of a checked table are sensitive, and how to keep them out of results."""

from __future__ import annotations

import re
from collections.abc import Collection

from dq.contracts.model import Dataset
from dq.core.secrets import MASK
from dq.sql.columns import RAW_LINE, Relation, raw_name
from dq.sql.fields import TableField

# A message is cut to its first line, so a value in it may lack its closing quote, and may contain quotes itself.
_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]*)"|'([^']*)'|["'])""")
_NUMBER = re.compile(r"(?<![\w,])\d[\w.,:+-]*(?![\w.,:+-]| s\.| groups)")


def sensitive_columns(dataset: Dataset, relation: Relation) -> frozenset[str]:
    """The table's columns that the contract marks as sensitive, under their names in the catalog."""
    marked = {declared.column.casefold() for declared in dataset.properties if declared.sensitive}
    marked |= {RAW_LINE, *map(raw_name, marked)} if marked else set()
    return frozenset(column.name for column in relation.columns if column.name.casefold() in marked)


def is_masked(field: TableField, sensitive: Collection[str]) -> bool:
    """Everything in a sensitive column is masked."""
    return field.path.column in sensitive


def without_values(message: str, column_names: Collection[str]) -> str:
    """An engine's error without the value that it quotes, which may come from a sensitive column."""
    value = next((match for match in _QUOTED.finditer(message) if (match[1] or match[2]) not in column_names), None)
    return _NUMBER.sub(MASK, message[: value.start()] + MASK if value else message)
