"""A table's keys and comments. INFORMATION_SCHEMA would hide the keys from a role that may only read."""

from __future__ import annotations

from dq.backends.base.declarations import Declarations, keys_from
from dq.backends.base.session import Session
from dq.core.names import TableName

_TABLE = "format('%%I.%%I', %(schema)s, %(name)s)::regclass"
# A unique index makes a key too, unless it is on an expression or on some rows only. A foreign key to a partitioned
# table has a constraint for each partition beneath it.
_KEYS = f"""
    SELECT id, kind, own.attname, nspname, relname, parent.attname FROM (
        SELECT indexrelid AS id, CASE WHEN indisprimary THEN 'PRIMARY KEY' ELSE 'UNIQUE' END AS kind,
            (indkey::int2[])[0:indnkeyatts - 1] AS columns, NULL::oid AS parent_id, NULL::int2[] AS parent_columns
        FROM pg_catalog.pg_index
        WHERE indrelid = {_TABLE} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
        UNION ALL
        SELECT oid, 'FOREIGN KEY', conkey, confrelid, confkey FROM pg_catalog.pg_constraint
        WHERE conrelid = {_TABLE} AND contype = 'f' AND conparentid = 0) AS keys
    CROSS JOIN unnest(columns, parent_columns) WITH ORDINALITY AS part (number, parent_number, place)
    JOIN pg_catalog.pg_attribute own ON own.attrelid = {_TABLE} AND own.attnum = number
    LEFT JOIN pg_catalog.pg_attribute parent ON parent.attrelid = parent_id AND parent.attnum = parent_number
    LEFT JOIN pg_catalog.pg_class c ON c.oid = parent_id
    LEFT JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    ORDER BY id, place"""
_COLUMNS = f"""
    SELECT attname, attnotnull, col_description(attrelid, attnum) FROM pg_catalog.pg_attribute
    WHERE attrelid = {_TABLE} AND attnum > 0 AND NOT attisdropped"""
_COMMENT = f"SELECT obj_description({_TABLE}, 'pg_class')"
_PARTITIONS = """
    SELECT relname, nspname FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
    WHERE relispartition"""


def declarations_of(session: Session, table: TableName) -> Declarations:
    keys, [(comment,)], columns = (session.query(sql, vars(table)).rows for sql in (_KEYS, _COMMENT, _COLUMNS))
    return Declarations.of(keys_from(keys), comment, columns)


def partitions(session: Session) -> set[TableName]:
    return {TableName(*row) for row in session.query(_PARTITIONS).rows}
