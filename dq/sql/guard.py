"""Parsing the SQL that users write, and refusing anything but a single read-only condition or query."""

from __future__ import annotations

import logging
import re
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError

from dq.core import limits
from dq.sql.build import Sql
from dq.sql.errors import UnreadableSql, UnsafeSql

# sqlglot logs the whole statement when it meets one that it does not know. dq refuses those anyway.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_DIALECTS = ("postgres", "duckdb", "snowflake", "bigquery", "databricks", "trino", "mysql", "tsql", "redshift")
_WRITES = (
    exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable, exp.Command, exp.Into, exp.Lock, exp.NextValueFor,
    exp.Set, exp.Use, exp.Pragma, exp.Transaction, exp.Commit, exp.Rollback, exp.Grant, exp.Revoke, exp.Attach,
    exp.Detach, exp.Install, exp.Analyze, exp.Kill, exp.LoadData, exp.Comment,
)  # fmt: skip
# Functions that change the server or run SQL given as text. A read-only transaction does not stop them.
_SIDE_EFFECT_FUNCTIONS = re.compile(
    r"nextval|setval|set_config|dblink.*|lo_.*|query_to_xml.*|ts_stat|ts_rewrite|query|checkpoint|force_checkpoint"
    r"|json_execute_serialized_sql|(en|dis)able_(logging|profiling)|system\$.*|open(query|rowset|datasource)"
    r"|pg_(terminate|cancel|reload|rotate|promote|switch|create|drop|copy|advisory|try_advisory|notify|logical"
    r"|replication|backup|wal_replay|file|stat_reset|stat_statements_reset|log_backend).*|get_lock|release_lock"
    r"|reflect|try_reflect|java_method"
)
# Pure functions that sqlglot has no node for. In untrusted SQL every other unknown function is refused.
_HARMLESS_FUNCTIONS = frozenset(
    [
        "age",
        "all",
        "any",
        "array_ndims",
        "btrim",
        "cardinality",
        "every",
        "gcd",
        "isfinite",
        "json_array_length",
        "json_type",
        "json_typeof",
        "json_valid",
        "jsonb_array_length",
        "jsonb_typeof",
        "lcm",
        "make_date",
        "make_timestamptz",
        "now",
        "num_nonnulls",
        "num_nulls",
        "octet_length",
        "regexp_match",
        "regexp_matches",
        "scale",
        "strip_accents",
        "strlen",
        "timezone",
        "today",
        "to_jsonb",
        "to_json",
        "trim_scale",
        "trunc",
    ]
)
_SYSTEM_NAME = re.compile(r"(pg|lo|duckdb|sqlite)_.*", re.I)
_BARE_WORDS = re.compile(r"[\w ]*")


def parse(text: str, dialect: str) -> Sql:
    """Parse one read-only condition or query. The tree is cached, so copy it before changing it."""
    if len(text) > limits.SQL_CHARACTERS:
        raise UnsafeSql(f"The SQL is longer than the limit of {limits.SQL_CHARACTERS:,} characters.")
    return _parsed(text, dialect)


def parse_any(text: str) -> Sql:
    """Parse in the first dialect that accepts it. For loading a contract, when its engine is not yet known."""
    first_error: UnreadableSql | None = None
    for dialect in _DIALECTS:
        try:
            return parse(text, dialect)
        except UnreadableSql as error:
            first_error = first_error or error
    raise first_error or UnreadableSql()


def as_condition(tree: Sql) -> Sql:
    if is_query(tree) and not isinstance(tree, exp.Subquery):
        raise UnreadableSql("This is a query, where a condition such as `amount > 0` is needed.")
    return tree


def is_query(tree: Sql) -> bool:
    return isinstance(tree, exp.Query)


def refuse_untrusted(tree: Sql) -> None:
    """Allow only functions known to be pure, so that SQL from the API reads no file and no setting."""
    for node in tree.walk():
        unknown = isinstance(node, exp.Anonymous | exp.AnonymousAggFunc)
        if (
            (unknown and node.name.lower() not in _HARMLESS_FUNCTIONS)
            or isinstance(node, exp.ReadCSV | exp.ReadParquet | exp.Lateral | exp.UserDefinedFunction)
            or (isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier))
            or (isinstance(node, exp.Table) and any(_SYSTEM_NAME.fullmatch(part.name) for part in node.parts))
            # In PostgreSQL, `value.name` can call the function `name`.
            or isinstance(node, exp.Dot)
            or (isinstance(node, exp.Unnest) and isinstance(node.parent, exp.From | exp.Join))
        ):
            raise UnsafeSql(
                f"`{node.sql()[:80]}` is not allowed over the API, where SQL may only read tables with common "
                "functions. Put the rule in a contract file and try it with `dq check`."
            )


@lru_cache(maxsize=4096)
def _parsed(text: str, dialect: str) -> Sql:
    trees = [tree for tree in _statements(text, dialect) if tree and not isinstance(tree, exp.Semicolon)]
    if len(trees) != 1:
        raise UnsafeSql(f"The SQL must be one read-only condition or query, but contains {len(trees)} statements.")
    [tree] = trees
    for node in tree.walk():
        _refuse_unless_reading(node)
    if isinstance(tree, exp.Alias | exp.Aliases | exp.Star) or not isinstance(tree, exp.Condition | exp.Query):
        raise UnsafeSql(f"The SQL must be one read-only condition or query, which `{text[:80]}` is not.")
    return tree


def _statements(text: str, dialect: str) -> list[Sql | None]:
    if "\0" in text:
        raise UnreadableSql("The SQL contains a NUL character. Remove it.")
    try:
        return sqlglot.parse(text, dialect=dialect)
    except ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        raise UnreadableSql("The SQL cannot be read" + (f" near `{near[:80]}`." if near else ".")) from None
    except RecursionError:
        raise UnsafeSql("The SQL is nested too deeply. Split it into several rules.") from None
    except Exception:  # On some malformed calls sqlglot raises IndexError and the like, not an error of its own.
        raise UnreadableSql("The SQL cannot be read. Check its quotes, brackets and arguments.") from None


def _refuse_unless_reading(node: Sql) -> None:
    if isinstance(node, _WRITES):
        word = node.name if isinstance(node, exp.Command) else node.key
        raise UnsafeSql(f"The SQL must be read-only, but contains {word.upper()}. A check never changes data.")
    if isinstance(node, exp.Anonymous) and _SIDE_EFFECT_FUNCTIONS.fullmatch(node.name.lower()):
        raise UnsafeSql(f"The SQL must be read-only, but calls {node.name}(), which acts on the server.")
    if isinstance(node, exp.Placeholder | exp.Parameter):
        raise UnreadableSql(f"The SQL contains the parameter `{node.sql()}`, which nothing fills. Write the value out.")
    # sqlglot turns some quoted arguments, such as a date part, into bare words that it writes out unquoted.
    if isinstance(node, exp.Var) and not _BARE_WORDS.fullmatch(node.name):
        raise UnsafeSql(f"The SQL must be read-only, and `{node.name[:80]}` is not a keyword.")
