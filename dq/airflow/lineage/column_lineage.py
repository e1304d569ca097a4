"""Which tables a query reads, and which of their columns each of its own comes from."""

from __future__ import annotations

import sqlglot
from sqlglot import exp
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import build_scope, traverse_scope

from dq.backends.base.session import Session
from dq.core.names import TableName, matching
from dq.sql.columns import Relation

Origin = list[tuple[TableName, str]]


def trace(session: Session, sql: str) -> tuple[list[Relation], list[Origin]]:
    """The tables that the last statement reads, and each result column's origin; both empty unless it is a query."""
    dialect = sqlglot.Dialect.get_or_raise(session.dialect.name)
    query = [statement for statement in sqlglot.parse(sql, dialect=dialect) if statement][-1]
    if not isinstance(query, exp.Query):
        return [], []
    # Each table gets a plain stand-in name, as the query may write them with one, two or three parts.
    relations: dict[str, Relation] = {}
    for table in _tables(query):
        if found := session.find(TableName(table.name, table.db or None, table.catalog or None)):
            stand_in = dialect.normalize_identifier(exp.to_identifier(f"dq_source_{len(relations)}"))
            relations[stand_in.name] = found
            alias = table.args.get("alias") or exp.TableAlias(this=table.this)
            for part, value in {"this": stand_in, "db": None, "catalog": None, "alias": alias}.items():
                table.set(part, value)
    for column in query.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    schema: dict[str, object] = {
        name: {exp.to_identifier(column.name, quoted=True).sql(dialect): "UNKNOWN" for column in relation.columns}
        for name, relation in relations.items()
    }
    query = qualify(query, dialect=dialect, schema=schema, validate_qualify_columns=False)
    scope = build_scope(query)
    origins = []
    for name in () if query.is_star else query.named_selects:
        root = lineage(exp.column(name, quoted=True), query, schema, dialect=dialect, scope=scope, trim_selects=False)
        origin = [
            (relation.name, column_name)
            for leaf in root.walk()
            if isinstance(leaf.expression, exp.Table) and (relation := relations.get(leaf.expression.name))
            for column_name in matching(
                exp.to_column(leaf.name, dialect=dialect).name, (c.name for c in relation.columns)
            )
        ]
        origins.append(sorted(set(origin), key=lambda pair: (pair[0].name, pair[1])))
    return list(relations.values()), origins


def _tables(query: exp.Query) -> list[exp.Table]:
    """Without the query's own CTEs and table functions."""
    sources = (source for scope in traverse_scope(query) for source in scope.sources.values())
    return list({id(each): each for each in sources if isinstance(each, exp.Table) and each.name}.values())
