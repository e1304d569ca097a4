"""Which values of a checked table are sensitive, and how to keep them out of results."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext

from sqlglot import exp

from dq.contracts.contract import Contract
from dq.contracts.model import Dataset
from dq.core.sensitive import masking
from dq.sql.build import Sql
from dq.sql.columns import RAW_LINE, Relation, raw_name
from dq.sql.fields import TableField, columns_of_path


def sensitive_columns(dataset: Dataset, relation: Relation) -> frozenset[str]:
    """The table's columns that the contract marks as sensitive, under their names in the catalog."""
    marked = dataset.sensitive_columns
    if marked:
        marked |= _in_another_form(marked, dataset, relation)
        marked |= {RAW_LINE, *map(raw_name, marked)}
    return frozenset(column.name for column in relation.columns if column.name.casefold() in marked)


def _in_another_form(marked: Collection[str], dataset: Dataset, relation: Relation) -> set[str]:
    """A file's object may be one column, or be spread into many. So `p` may hold a marked `p_mail`, or the reverse."""
    objects = {c.name.casefold() for c in relation.columns if c.kind in ("object", "json") or c.is_composite}
    objects |= {column.casefold() for path in dataset.declared_types for column in columns_of_path(path)}
    present = {column.name.casefold() for column in relation.columns}
    starts = list(map(_as_start, marked))
    spread = tuple(_as_start(name) for name in marked if name not in present)
    holders = {name for name in objects & present if any(start.startswith(_as_start(name)) for start in starts)}
    return holders | {name for name in present if _as_start(name).startswith(spread)}


def _as_start(name: str) -> str:
    """How the names of the columns that are spread from it start, whichever separator was used."""
    return re.sub(r"[\W_]+", "_", name + "_")


def is_masked(field: TableField, sensitive: Collection[str]) -> bool:
    """Everything in a sensitive column is masked."""
    return field.path.column in sensitive


def masking_for(contract: Contract, also_sensitive: Collection[str] = ()) -> AbstractContextManager[None]:
    """The boundary of `dq.core.sensitive`, if the contract marks any column as sensitive."""
    if not (also_sensitive or marked_in(contract)):
        return nullcontext()
    names = {name for dataset in contract.datasets for name in (dataset.name, dataset.table)}
    declared = (each for dataset in contract.datasets for each in (*dataset.properties, *dataset.fields))
    names |= {name for each in declared for name in (each.name, each.column)}
    return masking(names.union(*(check.columns for check in contract.checks)))


def marked_in(contract: Contract) -> frozenset[str]:
    """The sensitive columns of all its datasets, case folded."""
    return frozenset(name for dataset in contract.datasets for name in dataset.sensitive_columns)


def may_give_away(query: Sql, sensitive: Collection[str], table: Relation) -> bool:
    """Whether the one value of a query may come from one of these columns, which are case folded."""
    outer = query.unnest()
    if not sensitive or (
        isinstance(outer, exp.Select) and all(isinstance(v.unalias(), exp.Count) for v in outer.selects)
    ):
        return False
    # A column can also be reached through its whole row, by a pattern, or under a name from a list of aliases.
    if query.find(exp.Columns, exp.PositionalColumn) or any(alias.columns for alias in query.find_all(exp.TableAlias)):
        return True
    names = {name.name.casefold() for name in query.find_all(exp.Identifier)}
    sources = {source.alias_or_name.casefold() for source in query.find_all(exp.Table, exp.Subquery)}
    rows = (c for c in query.find_all(exp.Column) if c.name.casefold() in sources and not table.find(c.name))
    stars = (star for star in query.find_all(exp.Star) if not _only_lists_columns(star))
    return bool(names.intersection(sensitive) or next(rows, None) or next(stars, None))


def _only_lists_columns(star: exp.Star) -> bool:
    """As in `count(*)`, or `SELECT *` in a FROM, whose columns are then read by name."""
    select = star.parent
    in_from = isinstance(select, exp.Select) and select.parent and isinstance(select.parent.parent, exp.From | exp.Join)
    return isinstance(star.parent, exp.Count) or bool(in_from)
