"""What a backend declares is what it does."""

import dataclasses
from importlib import import_module

import pytest

from dq.backends import executors, registry
from dq.backends.base.writer import Writer
from dq.backends.lake.backend import LakeBackend
from dq.backends.resolve import resolve_backend
from dq.core.errors import UsageError
from dq.core.names import TableName


@pytest.mark.parametrize("kind", [warehouse.kind for warehouse in registry.BUILT_IN])
def test_the_declaration_agrees_with_the_classes(kind):
    backend = registry.by_type(kind).load()
    capabilities = backend.capabilities
    home = LakeBackend if issubclass(backend, LakeBackend) else backend
    writer = Writer
    if capabilities.write_modes:
        module = import_module(home.__module__.removesuffix("backend") + "writer")
        writer = getattr(module, home.__name__.replace("Backend", "Writer"))

    assert capabilities.locks == (writer.locked is not Writer.locked)
    assert capabilities.attaches_frames == ("with_sources" in vars(home))
    assert capabilities.transactions or not capabilities.transactional_ddl
    assert backend.dialect.planner is capabilities.planner


def test_a_rollback_undoes_rows_and_ddl_where_that_is_declared(warehouse):
    warehouse.run("CREATE TABLE t AS SELECT 1 AS n")
    backend = resolve_backend(warehouse.url)

    def fail_halfway(session):
        with session.transaction():
            session.execute("DELETE FROM t")
            session.execute("CREATE TABLE other (n INTEGER)")
            raise KeyError

    with backend.writing() as session:
        with pytest.raises(KeyError):
            fail_halfway(session)
        position = backend.capabilities.row_position

        assert backend.capabilities.transactions
        assert backend.capabilities.transactional_ddl
        assert session.find(TableName("other")) is None
        assert session.query(f"SELECT count(CAST({position.column} AS {position.type})) FROM t").rows == [(1,)]


def test_a_missing_write_mode_is_refused_with_those_that_exist(monkeypatch):
    backend = resolve_backend("trino://ada@127.0.0.1/lake")
    backend.require_write_mode("merge")
    fewer = dataclasses.replace(backend.capabilities, write_modes=frozenset({"replace", "append"}))
    monkeypatch.setattr(type(backend), "capabilities", fewer)

    with pytest.raises(UsageError, match=r"does not support the write mode 'merge'\. Use one of: append, replace\."):
        backend.require_write_mode("merge")


def test_an_executor_has_no_write_mode(monkeypatch):
    monkeypatch.setattr(executors, "_registered", {"shop": object})

    with pytest.raises(UsageError, match=r"'shop' does not support the write mode 'append'\. It can only be read"):
        resolve_backend("shop").require_write_mode("append")
