"""Ids that every try of a run gives the same rows: `<run>-<fingerprint>-<number among equal rows>`.

They never leave the warehouse: from one, a masked value could be found by trying the likely ones.
"""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from dq.backends.base.writer import Writer
from dq.core.names import unused
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Computed

CONTENT_ID = "dq_content_id"
FINGERPRINT = "dq_fingerprint"

_RUN_DIGITS, _FINGERPRINT_DIGITS = 12, 32


def fingerprint(writer: Writer, given: Sequence[Column], raw: Sequence[Column] = ()) -> Sql:
    """The `raw` columns count only where they have a value, so a good row keeps its fingerprint when it is stored."""
    plain = writer.fingerprint(sorted(given, key=lambda column: column.name.casefold()))
    if not raw:
        return plain
    parts: list[Sql] = [plain]
    for column in sorted(raw, key=lambda column: column.name.casefold()):
        labelled = build.concatenated(build.text(column.name.lower()), writer.fingerprint([column]))
        parts.append(build.when(build.not_null(column.sql), labelled, build.text("")))
    whole = Computed("dq_whole", raw[0].type, "text", expression=build.concatenated(*parts))
    return build.when(build.any_of(build.not_null(column.sql) for column in raw), writer.fingerprint([whole]), plain)


def fingerprint_of_converted(writer: Writer, columns: Sequence[Column], like: Sequence[Column]) -> Sql:
    """The fingerprint that a row would have if each of its columns had the type of its partner in `like`."""
    converted = {
        theirs.name: writer.cast(own.sql, theirs)
        for own, theirs in zip(columns, like, strict=True)
        if own.type != theirs.type
    }
    return fingerprint(writer, like).transform(
        lambda node: converted[node.name].copy() if isinstance(node, exp.Column) and node.name in converted else node
    )


def fingerprint_as(writer: Writer, source: Sql, columns: Sequence[Column], like: Sequence[Column]) -> Sql:
    """A query for FINGERPRINT, as `fingerprint_of_converted` gives it for each row of `source`."""
    return build.select([build.named(fingerprint_of_converted(writer, columns, like), FINGERPRINT)], source)


def fingerprint_in(row_id: Sql) -> Sql:
    return exp.Substring(this=row_id, start=build.number(_RUN_DIGITS + 2), length=build.number(_FINGERPRINT_DIGITS))


def without_run(row_id: Sql) -> Sql:
    """The fingerprint and the number among equal rows."""
    longest = _FINGERPRINT_DIGITS + len(f"-{2**63}")
    return exp.Substring(this=row_id, start=build.number(_RUN_DIGITS + 2), length=build.number(longest))


def in_run(run: str, row_id: Sql) -> Sql:
    """The id that another run gives the same row."""
    return build.concatenated(build.text(f"{run[:_RUN_DIGITS]}-"), without_run(row_id))


def with_ids(
    writer: Writer,
    source: Sql,
    names: Sequence[str],
    given: Sequence[Column],
    run: str,
    id_name: str = CONTENT_ID,
    raw: Sequence[Column] = (),
) -> Sql:
    """A query for the named columns of `source` and each row's id, which is made from `given` and `raw`."""
    columns, digest = [build.column(name) for name in names], build.column(unused(FINGERPRINT, names))
    marked = build.select([*columns, build.named(fingerprint(writer, given, raw), digest.name)], source)
    number = exp.Window(this=exp.RowNumber(), partition_by=[digest], order=exp.Order(expressions=[digest]))
    row_id = build.concatenated(
        build.text(f"{run[:_RUN_DIGITS]}-"), digest, build.text("-"), build.cast(number, exp.DType.TEXT)
    )
    return build.select([*columns, build.named(row_id, id_name)], build.derived(marked, "dq_marked"))


def among(ids: Sql, of: str, id_name: str = CONTENT_ID) -> Sql:
    """Whether the row of the table with the alias `of` has, under `id_name`, one of the ids that a query lists."""
    same = exp.EQ(this=build.column(CONTENT_ID, "dq_ids"), expression=build.column(id_name, of))
    return exp.Exists(this=build.select([build.number(1)], build.derived(ids, "dq_ids"), same))
