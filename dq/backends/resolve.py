"""From a backend's name to a `Backend`."""

from __future__ import annotations

from dq.backends import executors, registry
from dq.backends.base.backend import Backend
from dq.backends.connections import connection_ids, find_connection
from dq.core import options, settings
from dq.core.backend_urls import refuse_masked
from dq.core.errors import SettingsError, UnknownBackend
from dq.core.options import Option
from dq.core.secrets import redact


def resolve_backend(name_or_url: str | None = None) -> Backend:
    """The backend for a URL or a name (see `resolve_name`). With neither, the `default_backend` option is used."""
    stated = name_or_url or settings.get(options.DEFAULT_BACKEND)
    return _from_url(None, stated) if "://" in stated else resolve_name(stated)


def resolve_name(name: str) -> Backend:
    """Tries a registered executor, an Airflow Connection, a warehouse's URL option, then an installed executor."""
    if "://" in name:
        raise UnknownBackend("A backend is named here by its Connection's id or a configured name, never by a URL.")
    if executor := executors.registered(name):
        return executor
    connection = find_connection(name)
    if connection and (warehouse := registry.by_type(connection.conn_type)):
        return warehouse.load().from_connection(connection)
    if (warehouse := registry.by_prefix(name)) and warehouse.url_option:
        return _from_option(name, warehouse, warehouse.url_option)
    if executor := executors.installed(name):
        return executor
    if connection:
        raise UnknownBackend(f"The Connection {name!r} has the type {connection.conn_type!r}. dq knows {_kinds()}.")
    raise UnknownBackend(f"No Airflow Connection is named {redact(name)[:80]!r}. Create it, or pass a SQLAlchemy URL.")


def configured_backends() -> dict[str, str]:
    """The kind of each backend that is set up, by name. Connections in a secrets backend work but are not listed."""
    found = {
        "postgres_dwh" if known.kind == "postgres" else known.kind: known.kind
        for known in registry.BUILT_IN
        if known.url_option and settings.get(known.url_option)
    }
    found |= {name: known.kind for name, type in connection_ids().items() if (known := registry.by_type(type))}
    return found | dict.fromkeys(executors.prefixes(), "executor")


def _from_option(name: str, warehouse: registry.Warehouse, option: Option[str]) -> Backend:
    address = settings.lookup(option)
    if not address.value:
        raise UnknownBackend(
            f"No Airflow Connection of the type {warehouse.kind} is named {redact(name)[:80]!r}, and the option "
            f"{option.name} (DQ_{option.name.upper()}) is not set. Add the Connection, or set the option."
        )
    backend = warehouse.load()
    try:
        return backend.from_url(name, address.value)
    except UnknownBackend as error:
        raise SettingsError(f"The option {option.name} (from {address.source}) is wrong. {error}") from None


def _from_url(name: str | None, url: str) -> Backend:
    refuse_masked(url)
    scheme = url.partition("://")[0].partition("+")[0]
    if warehouse := registry.by_type(scheme):
        return warehouse.load().from_url(name, url)
    raise UnknownBackend(f"dq has no backend for {scheme[:40]}:// URLs. It knows {_kinds()}.")


def _kinds() -> str:
    return ", ".join(known.kind for known in registry.warehouses())
