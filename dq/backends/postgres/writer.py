"""Creating, replacing and merging tables on PostgreSQL.

A table is replaced by DELETE and INSERT. TRUNCATE or a swap would be faster, but both block readers, and show an empty
table to a transaction that began before them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from sqlglot import exp

from dq.backends.base.writer import Default, Writer
from dq.core.errors import BackendError, UsageError
from dq.core.names import TableName
from dq.sql import build
from dq.sql.build import Sql
from dq.sql.columns import Column, Relation

_DEFAULTS = """
    SELECT attname, attgenerated <> '', CASE
        WHEN attidentity = '' THEN pg_get_expr(adbin, adrelid)
        ELSE format('nextval(%%L)', pg_get_serial_sequence(%(table)s, attname)) END
    FROM pg_catalog.pg_attribute LEFT JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = %(table)s::regclass AND NOT attisdropped AND (atthasdef OR attidentity <> '')"""
_DEPENDANTS = """
    SELECT relkind IN ('v', 'm'), (
        SELECT min(conrelid::regclass::text) FROM pg_catalog.pg_constraint
        WHERE contype = 'f' AND confrelid = c.oid AND conrelid <> c.oid AND confdeltype IN ('c', 'n', 'd'))
    FROM pg_catalog.pg_class c WHERE c.oid = %s::regclass"""
_ENFORCED_KEYS = """
    SELECT array_agg(attname::text ORDER BY attnum) FROM pg_catalog.pg_index
    JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
    WHERE indrelid = %s::regclass AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    GROUP BY indexrelid, indisprimary HAVING bool_and(attnotnull) ORDER BY indisprimary DESC, indexrelid"""
_RECEIPT = """
    SELECT txid_current() %% 4294967296 || ':' || pg_relation_size(%s::regclass) / current_setting('block_size')::int"""
_MAX_BLOCK = 2**32 - 1


class PostgresWriter(Writer):
    insert_keywords = "OVERRIDING SYSTEM VALUE "

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """PostgreSQL releases the lock when the session ends, even after a crash."""
        self.session.query("SELECT pg_advisory_lock(%s)", (int(key, 16),))
        yield

    def sweep(self, table: TableName, key: str, age: timedelta) -> None:
        with self.atomically():
            if self.session.query("SELECT pg_try_advisory_xact_lock(%s)", (int(key, 16),)).rows[0][0]:
                self.session.execute("SET LOCAL lock_timeout = '2s'")
                self.drop(table)

    def schemas(self, catalog: str | None) -> list[str]:
        return [name for (name,) in self.session.query("SELECT nspname FROM pg_catalog.pg_namespace").rows]

    def require_writable(self, target: Relation, *, replacing: bool) -> None:
        [(is_view, child)] = self.session.query(_DEPENDANTS, (self._named(target.name),)).rows
        if is_view:
            raise UsageError(f"{target.name} is a view. Write to a table, or drop the view first.")
        if child and replacing:
            raise UsageError(
                f"Replacing the rows of {target.name} would change {child}, whose foreign key acts ON DELETE. "
                "Write it with dq.merge."
            )

    def defaults(self, target: Relation) -> dict[str, Default]:
        rows = self.session.query(_DEFAULTS, {"table": self._named(target.name)}).rows
        return {name: Default(exp.Paren(this=exp.Var(this=sql)), generated) for name, generated, sql in rows}

    def create_words(self, *, lasting: bool) -> str:
        return "CREATE TABLE" if lasting else "CREATE UNLOGGED TABLE"

    def analyze(self, table: TableName) -> None:
        with self.atomically():
            # A tenth of the usual sample is enough to choose a join.
            self.session.execute(f"SET LOCAL default_statistics_target = 10; ANALYZE {self._named(table)}")

    def rename(self, table: TableName, to: TableName) -> None:
        self._alter(table, "SET LOGGED")
        super().rename(table, to)

    def reshape(self, target: Relation, staging: Relation, retyped: Collection[str]) -> None:
        try:
            super().reshape(target, staging, retyped)
        except BackendError as error:
            if type(error) is not BackendError:
                raise
            raise UsageError(
                f"{target.name} was not changed, because it cannot take the new columns: {error}. "
                "Change or drop the view or constraint that is in the way, or keep the column as it is."
            ) from None

    def fingerprint(self, columns: Sequence[Column]) -> Sql:
        return exp.MD5(this=_row_text(columns))

    def digest(self, table: Relation) -> str:
        checksum = exp.Sum(this=build.call("hashtextextended", _row_text(table.columns), build.number(0)))
        return self._joined([build.count_rows(), checksum], build.table(table.name))

    def first_format_digest(self, table: Relation) -> str:
        return self.digest(table)

    def enforced_keys(self, target: Relation) -> list[list[str]]:
        return [key for (key,) in self.session.query(_ENFORCED_KEYS, (self._named(target.name),)).rows]

    def receipt(self, target: Relation) -> str | None:
        """The transaction's id, which its rows carry until they change, and the block where the table now ends."""
        return str(self.session.query(_RECEIPT, (self._named(target.name),)).rows[0][0])

    def is_untouched(self, table: TableName, receipt: str, rows: int) -> bool:
        transaction, end = map(int, receipt.split(":"))
        near_the_end = f"ctid >= '({max(end - 1, 0)},0)' AND ctid < '({min(end + rows, _MAX_BLOCK)},0)'"
        own = f"SELECT FROM {self._named(table)} WHERE {near_the_end} AND xmin = '{transaction}' LIMIT {rows}"
        return self.session.query(f"SELECT count(*) FROM ({own}) AS own").rows == [(rows,)]


def _row_text(columns: Sequence[Column]) -> Sql:
    return build.cast(build.call("ROW", *(column.sql for column in columns)), exp.DType.TEXT)
