"""Finding the rows that a `query` rule returns in the table, so that they can be held."""

from __future__ import annotations

from sqlglot import exp

from dq.rules.measures import BadRows, KeyLookup, Measure
from dq.rules.subject import Subject
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column
from dq.sql.dialect import Dialect
from dq.sql.errors import Unmeasurable

_QUERY = "dq_query"


def returned_rows(subject: Subject, query: Sql, scope: Sql | None) -> tuple[BadRows, Measure]:
    """The table's rows that equal a returned one in the columns that both have, and a count of the unmatched."""
    pairs = _shared_columns(subject, query)
    ours = [_comparable(column, subject.dialect) for column, _ in pairs]
    theirs = [_of_query(value, name) for value, (_, name) in zip(ours, pairs, strict=True)]
    returned = build.derived(query, _QUERY)
    is_returned = KeyLookup(ours, build.select(KeyLookup.parts(theirs), returned), bad_if_found=True)
    is_unmatched = KeyLookup(theirs, build.select(KeyLookup.parts(ours), subject.source), bad_if_found=False)
    return BadRows(is_returned, scope), Measure(when=is_unmatched, source=returned)


def _shared_columns(subject: Subject, query: Sql) -> list[tuple[Column, Sql]]:
    """Each with its name as the query writes it, since engines fold an unquoted name in different ways."""
    outer = query.unnest()
    if not isinstance(outer, exp.Query) or outer.is_star:
        columns = subject.relation.own_columns if subject.relation.origin_columns else subject.relation.columns
        return [(column, build.identifier(column.name)) for column in columns]
    names = (
        value.args.get("alias") or value.this for value in outer.selects if isinstance(value, exp.Alias | exp.Column)
    )
    pairs = [(column, name) for name in names if (column := subject.relation.find(name.name))]
    if not pairs:
        raise Unmeasurable("The query returns none of the table's columns, so no row can be held. Select * or a key.")
    return pairs


def _of_query(value: Sql, name: Sql) -> Sql:
    """With the query's alias, or a column that it lacks would be read from the table, and match every row."""
    column = exp.Column(this=name, table=build.identifier(_QUERY))
    return value.transform(lambda node: column.copy() if isinstance(node, exp.Column) else node)


def _comparable(column: Column, dialect: Dialect) -> Sql:
    """As text that is never NULL, so that a NULL equals a NULL, and every type can be compared in a join."""
    marked = build.concatenated(build.text("<"), dialect.text(column), build.text(">"))
    return dialect.exact(build.when(build.not_null(column.sql), marked, build.text("-")))
