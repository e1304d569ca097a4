"""Committing to several tables together, though a format's commit covers only one.

The other tables go first. Each of those commits is *prepared*: it names the deciding table and a token. The deciding
table's commit carries that token, and with it all of them count. Then an empty commit confirms each prepared one.

So whoever finds a prepared commit can tell what became of it, at whichever point its writer was killed. If the token is
missing, the commit is read as if it had not been made, and the next write of that table takes it back.
"""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass

import duckdb

from dq.backends.lake.catalog import Catalog, Notes, Snapshot
from dq.backends.lake.draft import Draft, new_local_name, quoted
from dq.core.names import TableName

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Decision:
    """The commit that a prepared one waits for. Its fields are stored."""

    table: str
    schema: str | None
    version: str | None
    """The only version on top of which it can be made; None if it creates the table."""
    token: int


@dataclass(frozen=True)
class Unfinished:
    """What prepared commits without their decision have left in a table."""

    rows: TableName
    """A table in DuckDB with the rows as they were without those commits."""
    undecided: Sequence[Snapshot]
    """The deciding tables that have not changed since, and so could still get the token from a live writer."""


def commit_together(catalog: Catalog, others: Sequence[Draft], deciding: Draft, write_id: str | None) -> None:
    version = deciding.stored.version if deciding.stored else None
    decision = Decision(deciding.name.name, deciding.name.schema, version, time.time_ns())
    prepared = [draft.commit(catalog, Notes(write_id, json.dumps(asdict(decision)))) for draft in others]
    deciding.commit(catalog, Notes(write_id, tokens={_key(draft.name): decision.token for draft in others}))
    for snapshot in prepared:
        try:
            snapshot.commit_nothing()
        except Exception as error:
            log.info("%s was written but not confirmed, which loses nothing: %s", snapshot.name, type(error).__name__)


def unfinished(
    connection: duckdb.DuckDBPyConnection, catalog: Catalog, draft: Draft, snapshot: Snapshot
) -> Unfinished | None:
    """None if all of the snapshot counts. What other programs have committed since is kept."""
    if not (commit := snapshot.prepared_commit()):
        return None
    table, schema, version, token = astuple(Decision(**json.loads(commit.note)))
    deciding = catalog.load(TableName(table, schema))
    if deciding and deciding.token(_key(snapshot.name)) == token:
        return None
    now = draft.scan_of(snapshot)

    def with_present_columns(source: str) -> str:
        names = ", ".join(quoted(TableName(name)) for name in snapshot.schema.names)
        return f"(SELECT {names} FROM ((FROM {now} LIMIT 0) UNION ALL BY NAME FROM {source}))"

    earlier = commit.before and unfinished(connection, catalog, draft, commit.before)
    old = (
        quoted(earlier.rows) if earlier else draft.scan_of(commit.before) if commit.before else f"(FROM {now} LIMIT 0)"
    )
    before, after = with_present_columns(old), with_present_columns(draft.scan_of(commit.after))
    rows = f"(FROM {now} EXCEPT ALL ({after} EXCEPT ALL {before})) UNION ALL ({before} EXCEPT ALL {after})"
    connection.execute(f"CREATE TABLE {quoted(name := new_local_name(snapshot.name))} AS {rows}")
    undecided = [deciding] if deciding and deciding.version == version else []
    return Unfinished(name, [*undecided, *(earlier.undecided if earlier else ())])


def _key(table: TableName) -> str:
    return f"dq.committed.{table}"
