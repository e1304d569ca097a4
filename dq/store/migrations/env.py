"""Alembic's entry point. `dq.store.migrate` opens the transaction and takes the lock."""

from alembic import context

from dq.store.engines import schema_of
from dq.store.tables import VERSION_TABLE

connection = context.config.attributes["connection"]
context.configure(connection=connection, version_table=VERSION_TABLE, version_table_schema=schema_of(connection))
context.run_migrations()
