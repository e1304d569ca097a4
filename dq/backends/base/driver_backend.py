"""The base of backends that connect through an optional driver package, with no pool.

Each session opens its own connection, so no token expires in a pool and no setting leaks into another task.
"""

from __future__ import annotations

import json
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from dq.backends import registry
from dq.backends.base.backend import Backend
from dq.backends.base.session import Session, first_line
from dq.backends.base.urls import parsed_url
from dq.backends.connections import ConnectionInfo
from dq.core import airflow_bridge, options, secrets
from dq.core.errors import ConnectionLost, DqError, UnknownBackend

if TYPE_CHECKING:
    from dq.backends.base.driver_session import DriverSession

_SECRET_PARAMETER = re.compile(r"token|secret|pass|pwd|base64|private_key(?!_file)|credential$", re.I)


def is_on(value: object) -> bool:
    """Whether a Connection's extra is true. It may be text such as "true", if the Connection was written as a URI."""
    return value is not None and options.flag(str(value))


def as_mapping(value: str | Mapping[str, Any] | None) -> dict[str, Any]:
    return dict(json.loads(value) if isinstance(value, str) else value or {})


def non_empty(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value not in (None, "", {})}


def dotted(*parts: str | None) -> str:
    return ".".join(filter(None, parts))


class DriverBackend(Backend):
    driver_name: ClassVar[str]
    hook_name: ClassVar[str | None] = None
    """The Airflow provider's hook. If that is installed, it does the login for a Connection."""
    default_port: ClassVar[int | None] = None
    session_class: ClassVar[type[DriverSession]]

    def __init__(self, name: str | None, login: ConnectionInfo, *, is_connection: bool) -> None:
        self.login = login
        """The host and credentials, laid out as in the warehouse's Airflow Connection even if they came from a URL."""
        # Older providers saved each extra as extra__<type>__<name>.
        named = sorted(login.extra.items(), key=lambda item: not item[0].startswith("extra__"))
        self.extra = non_empty(**{re.sub(r"^extra__\w+?__", "", key): value for key, value in named})
        self._is_connection = is_connection
        super().__init__(name, f"{self.kind}://{self.location()}")

    @classmethod
    def from_url(cls, name: str | None, url: str) -> DriverBackend:
        parsed = parsed_url(url)
        warehouse = registry.by_type(parsed.get_backend_name())
        if warehouse is None or warehouse.load().kind != cls.kind:
            raise UnknownBackend(f"It starts with {parsed.get_backend_name()}://, where {cls.kind}:// is needed.")
        password, query = str(parsed.password or "") or None, dict(parsed.query)
        for secret in (password, *(str(value) for key, value in query.items() if _SECRET_PARAMETER.search(key))):
            secrets.remember(secret)
        login = ConnectionInfo(
            "", cls.kind, parsed.host, parsed.port, parsed.username, password, parsed.database, query
        )
        return cls(name, cls.as_connection(login), is_connection=False)

    @classmethod
    def from_connection(cls, connection: ConnectionInfo) -> DriverBackend:
        return cls(connection.conn_id, connection, is_connection=True)

    @staticmethod
    def as_connection(url: ConnectionInfo) -> ConnectionInfo:
        """Move a URL's parts to where a Connection has them. Its path arrives in `schema`, its query in `extra`."""
        return url

    @property
    def server(self) -> str:
        return f"{self.login.host or 'localhost'}:{self.login.port or self.default_port}"

    def location(self) -> str:
        """What follows the scheme in `address`."""
        return f"{self.server}/{self.login.schema or ''}"

    @abstractmethod
    def connect(self, *, writes: bool) -> Any: ...

    @property
    def driver(self) -> Any:
        try:
            return import_module(self.driver_name)
        except ModuleNotFoundError as error:
            raise self.not_installed(error.name or self.driver_name) from None

    @property
    def requirement(self) -> str:
        """What pip installs to get the driver. A plugin overrides this."""
        return f"airflow-dq-toolkit[{self.kind}]"

    def not_installed(self, what: str) -> UnknownBackend:
        return UnknownBackend(
            f"{self.description} needs {what}, which is not installed. "
            f"Install it with: pip install '{self.requirement}'"
        )

    def hook(self, **arguments: Any) -> Any:
        """The provider's hook on this Connection; None for a URL, or where the provider is not installed."""
        if not (self._is_connection and self.hook_name):
            return None
        try:
            hook_class = resolve_name(self.hook_name)
        except ModuleNotFoundError:
            return None
        login, look_up = self.login, hook_class.get_connection
        parts = {name: getattr(login, name) for name in ("conn_id", "conn_type", "host", "port", "login", "password")}
        connection = airflow_bridge.new_connection(**parts, schema=login.schema, extra=json.dumps(login.extra))
        # The hook is handed the Connection, because outside a task it could not look it up itself.
        found = staticmethod(lambda conn_id: connection if conn_id == login.conn_id else look_up(conn_id))
        return type(hook_class.__name__, (hook_class,), {"get_connection": found})(
            **{hook_class.conn_name_attr: login.conn_id}, **arguments
        )

    def refuse_without_hook(self, provider: str, *extras: str) -> None:
        """Refuse extras that only the hook understands. Ignoring them could log in as another user than intended."""
        if used := [name for name in extras if str(self.extra.get(name, False)).lower() != "false"]:
            raise UnknownBackend(
                f"{self.description} has the extra {used[0]}, which only Airflow's own hook can act on. "
                f"Install apache-airflow-providers-{provider}, and keep the login in an Airflow Connection."
            )

    def reading(self) -> AbstractContextManager[Session]:
        return self._session(writes=False)

    def writing(self) -> AbstractContextManager[Session]:
        return self._session(writes=True)

    @contextmanager
    def _session(self, *, writes: bool) -> Iterator[Session]:
        self.driver  # noqa: B018 (a missing driver is named before anything else can go wrong)
        try:
            connection = self.connect(writes=writes)
        except DqError:
            raise
        except Exception as error:
            cause = first_line(Exception(self.session_class.message(error)))
            raise ConnectionLost(f"{self.description} cannot be reached: {cause}") from None
        try:
            session = self.session_class(self, connection, writes=writes)
            session.begin()
            yield session
        finally:
            with suppress(Exception):
                connection.close()
