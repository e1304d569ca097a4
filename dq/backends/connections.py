"""Looking up Airflow Connections. Airflow is imported only if it is set up on this machine."""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from dq.core import airflow_bridge, secrets, settings
from dq.core.errors import BackendError, DqError, SettingsError

_PREFIX = "AIRFLOW_CONN_"
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|private_key(?!_file)|keyfile_dict|credential|api_?key", re.I)
_PARTS = ("conn_type", "host", "port", "login", "password", "schema", "extra")


@dataclass(frozen=True)
class ConnectionInfo:
    """A Connection's fields. Empty ones are None."""

    conn_id: str
    conn_type: str
    host: str | None = None
    port: int | None = None
    login: str | None = None
    password: str | None = field(default=None, repr=False)
    schema: str | None = None
    extra: dict[str, Any] = field(default_factory=dict, repr=False)


def find_connection(conn_id: str) -> ConnectionInfo | None:
    """The Connection with that id, or None if there is none. Raises if a place that might have it cannot be read."""
    variable = _PREFIX + conn_id.upper()
    has_secrets_backend = _has_secrets_backend()
    found: ConnectionInfo | None
    if os.environ.get(variable) and not has_secrets_backend:
        found = _from_variable(variable, conn_id)
    else:
        found = _from_airflow(conn_id, has_secrets_backend)
    if found:
        for secret in _secrets_in({"password": found.password, "extra": found.extra}):
            secrets.remember(secret)
            airflow_bridge.mask_secret(secret)
    return found


def connection_ids() -> dict[str, str]:
    """Each Connection's type by its id, sorted. Those in a secrets backend, or seen from a worker, cannot be listed."""
    try:
        found = airflow_bridge.stored_connections() if not airflow_bridge.on_worker() and _has_database() else {}
    except Exception as error:
        raise _failure("Airflow's Connections could not be listed", error) from None
    for variable, text in os.environ.items():
        if variable.startswith(_PREFIX) and text:
            conn_id = variable.removeprefix(_PREFIX).lower()
            try:
                found[conn_id] = _from_variable(variable, conn_id).conn_type
            except SettingsError:
                found[conn_id] = ""
    return dict(sorted(found.items()))


def _from_airflow(conn_id: str, has_secrets_backend: bool) -> ConnectionInfo | None:
    failure: Exception | None = None
    try:
        with_database = not airflow_bridge.on_worker() and _has_database()
        if not (with_database or has_secrets_backend or airflow_bridge.on_worker()):
            return None
        for source in airflow_bridge.connection_sources(with_database=with_database):
            try:
                if connection := source(conn_id):
                    return _info(conn_id, {part: getattr(connection, part) for part in _PARTS})
            except (PermissionError, DqError):
                raise
            except Exception as error:
                # As in Airflow, a later source may still have it.
                failure = failure or error
    except DqError:
        raise
    except Exception as error:
        failure = error
    if failure:
        raise _failure(f"The Airflow Connection {conn_id!r} could not be looked up", failure)
    return None


def _failure(what: str, error: Exception) -> BackendError:
    cause = secrets.redact(str(error).strip().partition("\n")[0])
    return BackendError(
        f"{what} ({type(error).__name__}: {cause}). "
        f"Check that Airflow's database and secrets backend can be reached, or set an {_PREFIX}* variable."
    )


def _has_secrets_backend() -> bool:
    return bool(settings.airflow_option("secrets", "backend") or settings.airflow_option("workers", "secrets_backend"))


def _has_database() -> bool:
    url = (
        airflow_bridge.loaded_database_url()
        or settings.airflow_option("database", "sql_alchemy_conn", sensitive=True)
        or f"sqlite:///{settings.airflow_home() / 'airflow.db'}"
    )
    if not url.startswith("sqlite"):
        # Airflow 3 sets this fake URL in processes that may not open its database.
        return not url.startswith("airflow-db-not-allowed")
    path = Path(url.partition(":///")[2].partition("?")[0])
    if not path.is_file():
        return False
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=30)) as database:
        return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = 'connection'").fetchall())


def _from_variable(variable: str, conn_id: str) -> ConnectionInfo:
    text = os.environ[variable].strip()
    try:
        return _info(conn_id, json.loads(text) if text.startswith("{") else _uri_parts(text))
    except (ValueError, TypeError):
        raise SettingsError(
            f"{variable} is not a Connection. Write it as a URI such as postgres://login@host:5432/database, "
            "with any password and each other part percent-encoded, or as a JSON object."
        ) from None


def _uri_parts(uri: str) -> dict[str, Any]:
    conn_type, rest = uri.split("://", 1)
    has_protocol = re.match(r"[^/:@?]+://", rest)
    parts = urlsplit(rest if has_protocol else f"//{rest}")
    host = unquote(parts.hostname or "")
    if "/" in host:  # A file path, whose letter case must be kept.
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    return {
        "conn_type": conn_type,
        "host": f"{parts.scheme}://{host}" if has_protocol and host else host,
        "port": parts.port,
        "login": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "schema": unquote(parts.path[1:]),
        "extra": query.get("__extra__", {name: _decoded(text) for name, text in query.items()}),
    }


def _decoded(text: str) -> Any:
    """Airflow reads a URI's extras as JSON. A number stays text here, since it may be a name or a secret."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return text if type(value) in (int, float) else value


def _info(conn_id: str, parts: dict[str, Any]) -> ConnectionInfo:
    extra = parts.get("extra") or {}
    try:
        extra = dict(json.loads(extra) if isinstance(extra, str) else extra)
    except (ValueError, TypeError):
        raise SettingsError(f"The extra of the Airflow Connection {conn_id!r} must be a JSON object.") from None
    conn_type = str(parts.get("conn_type") or "").replace("-", "_")
    texts = {name: str(parts[name]) if parts.get(name) else None for name in ("host", "login", "password", "schema")}
    port = int(parts["port"]) if parts.get("port") else None
    return ConnectionInfo(
        conn_id, "postgres" if conn_type == "postgresql" else conn_type, port=port, extra=extra, **texts
    )


def _secrets_in(values: dict[str, Any]) -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _secrets_in(value)
        elif isinstance(value, str) and value and _SECRET_KEY.search(key):
            yield value
