"""Looking a table's keys up in a table on another connection. Only keys travel, so that table may be of any size."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlglot import exp

from dq.core import limits
from dq.core.options import flag
from dq.rules import literals
from dq.rules.elements import joined_elements
from dq.rules.params import to_instant, to_moment, to_number
from dq.rules.subject import Remote, Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import MOMENTS, NUMBERS
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable
from dq.sql.fields import TableField

_VALUES_IN_ONE_QUERY = 5_000


def lacking_there(
    subject: Subject, ours: Sequence[TableField], scope: Sql | None, remote: Remote, theirs: Sequence[TableField]
) -> Sql:
    """The condition that a row's key is not in the remote table. It lists the keys that were not found."""
    texts = _texts(ours, subject.dialect)
    whole_key = _joined(texts, subject.dialect)
    has_key = build.both(scope, *(build.not_null(field.sql) for field in ours))
    joins, limit = joined_elements(ours, subject.dialect), limits.REMOTE_KEYS + 1
    listed = build.select([whole_key, *texts], subject.source, has_key, joins=joins, distinct=True, limit=limit)
    keys = remote.query_here(listed)
    if len(keys) > limits.REMOTE_KEYS:
        raise Unmeasurable(
            f"There are more than the limit of {limits.REMOTE_KEYS:,} keys to look up on another connection. "
            f"Check fewer rows with `where`, or load {remote.subject.alias} into this one."
        )
    readers = [_reader(own, their) for own, their in zip(ours, theirs, strict=True)]

    def comparable(key: Sequence[str]) -> tuple[object, ...]:
        return tuple(_read(reader, part) for reader, part in zip(readers, key, strict=True))

    found = set(map(comparable, remote.query_there(_lookups(remote.subject, theirs, [key[1:] for key in keys]))))
    lacking = sorted(key[0] for key in keys if comparable(key[1:]) not in found)
    return build.one_of(whole_key, list(map(build.text, lacking)))


def _lookups(there: Subject, fields: Sequence[TableField], keys: Sequence[Sequence[str]]) -> Iterator[Sql]:
    size = _VALUES_IN_ONE_QUERY // len(fields) ** 2 or 1
    for start in range(0, len(keys), size):
        parts = zip(fields, zip(*keys[start : start + size], strict=True), strict=True)
        # Each part is looked up by itself, which an index can answer. Other pairings of the parts do no harm.
        wanted = build.all_of(literals.among(field, values, there.dialect) for field, values in parts)
        joins = joined_elements(fields, there.dialect)
        yield build.select(_texts(fields, there.dialect), there.source, wanted, joins=joins, distinct=True)


def _texts(fields: Sequence[TableField], dialect: Dialect) -> list[Sql]:
    return [dialect.exact(dialect.text(field)) for field in fields]


def _joined(texts: Sequence[Sql], dialect: Dialect) -> Sql:
    """One text for a key. Each part comes after its length, so that no two keys give the same."""
    if len(texts) == 1:
        return texts[0]
    parts = ((build.cast(dialect.length(text), exp.DType.TEXT), build.text(":"), text) for text in texts)
    return dialect.exact(build.concatenated(*(piece for part in parts for piece in part)))


def _reader(ours: TableField, theirs: TableField) -> Callable[[str], Any]:
    """Engines write one number or time in different ways. Keys of different types are compared as text."""
    kinds = {ours.kind, theirs.kind}
    in_json = ours.json is not None or theirs.json is not None
    if kinds <= NUMBERS or (in_json and "decimal" in kinds):
        return to_number
    if kinds <= MOMENTS:
        return lambda text: to_instant(to_moment(text))
    return flag if kinds == {"boolean"} else str


def _read(reader: Callable[[str], Any], text: str) -> object:
    with suppress(ValueError):
        return reader(text)
    return text
