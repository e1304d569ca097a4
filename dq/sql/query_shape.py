"""How many rows and columns a query returns, where its text alone shows that."""

from __future__ import annotations

from sqlglot import exp

from dq.sql.build import Sql


def has_one_column(query: Sql) -> bool:
    query = _unwrapped(query)
    return isinstance(query, exp.Query) and len(query.selects) == 1 and not query.is_star


def has_one_row(query: Sql) -> bool:
    """Whether the query returns exactly one row whatever the data, so that counting its rows is meaningless."""
    query = _unwrapped(query)
    if not isinstance(query, exp.Select) or any(map(query.args.get, ("group", "having", "qualify"))):
        return False
    if not query.args.get("from_"):
        return not query.args.get("where") and not query.find(exp.UDTF, exp.Explode, exp.GenerateSeries)
    aggregates = (aggregate for value in query.selects for aggregate in value.find_all(exp.AggFunc))
    return any(aggregate.find_ancestor(exp.Select, exp.Window) is query for aggregate in aggregates)


def _unwrapped(query: Sql) -> Sql:
    """The query without any brackets or plain `SELECT * FROM` around it."""
    query = query.unnest()
    source = query.args.get("from_")
    clauses = {name for name, clause in query.args.items() if clause} - {"with_", "order"}
    if not (source and clauses == {"expressions", "from_"} and query.expressions == [exp.Star()]):
        return query
    if isinstance(source.this, exp.Subquery):
        return _unwrapped(source.this)
    named = (cte.this for cte in query.find_all(exp.CTE) if cte.alias.lower() == source.this.name.lower())
    return query if (inner := next(named, None)) is None else _unwrapped(inner)
