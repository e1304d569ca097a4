"""From PostgreSQL's "permission denied" to the statement that would allow it."""

from __future__ import annotations

import re

_DENIED = re.compile(
    r"permission denied for (table|view|materialized view|foreign table|sequence|schema|database|function) (.+)"
)
_NOT_OWNER = re.compile(r"must be owner of (?:table|relation) (.+)")
_CHANGE = re.compile(r"\b(INSERT)\s+INTO\s+|\b(DELETE)\s+FROM\s+|\b(UPDATE)\s+|\b(TRUNCATE)\s+(?:TABLE\s+)?", re.I)
_OWN_TABLE = re.compile(r"^_dq_writes_|__quarantine$")
_PART = r'(?:"(?:[^"]|"")+"|\w+)'


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def advice(message: str, sql: str, role: str) -> str | None:
    """`message` names the object without its schema or the privilege, so those are read from the statement."""
    if not_owner := _NOT_OWNER.fullmatch(message):
        table = _in_full(not_owner[1], sql)
        return f"Grant {role} the owner's role, or have an admin run: ALTER TABLE {table} OWNER TO {quoted(role)};"
    if not (denied := _DENIED.fullmatch(message)):
        return None
    kind, name = denied.groups()
    if kind == "database":
        grant = f"{'TEMPORARY' if re.search(r'(?i)CREATE +TEMP', sql) else 'CREATE'} ON DATABASE {quoted(name)}"
    elif kind == "schema":
        creates = re.match(rf"(?i)\s*CREATE\s[\w\s]*?\s(?:{_PART}\.)?{_pattern(name)}\.", sql)
        grant = f"{'USAGE, CREATE' if creates else 'USAGE'} ON SCHEMA {quoted(name)}"
    elif kind in ("sequence", "function"):
        grant = f"{'USAGE' if kind == 'sequence' else 'EXECUTE'} ON {kind.upper()} {_in_full(name, sql)}"
    elif _OWN_TABLE.search(name):
        return (
            "Only roles that can read all of its target keep their rights on this table of dq's. Have its owner run: "
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON {_in_full(name, sql)} TO {quoted(role)};"
        )
    else:
        grant = f"{_table_privileges(name, sql)} ON {_in_full(name, sql)}"
    return f"Have its owner run: GRANT {grant} TO {quoted(role)};"


def _table_privileges(name: str, sql: str) -> str:
    for change in _CHANGE.finditer(sql):
        if re.match(rf"(?i)(?:{_PART}\.){{0,2}}{_pattern(name)}", sql[change.end() :]):
            return str(change[change.lastindex or 0]).upper()
    return "SELECT"


def _in_full(name: str, sql: str) -> str:
    schema = re.search(rf"(?i)({_PART}\.){_pattern(name)}", sql)
    return (schema[1] if schema else "") + quoted(name)


def _pattern(name: str) -> str:
    return rf"(?:{re.escape(quoted(name))}|{re.escape(name)}\b)"
