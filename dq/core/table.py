"""A table in a warehouse, as a DAG names it."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

from dq.core.airflow_bridge import rendered_copy
from dq.core.backend_urls import from_xcom, to_xcom
from dq.core.check_options import CheckOptions
from dq.core.errors import UsageError
from dq.core.frames import has_shape
from dq.core.secrets import redact_url

TEMP_PREFIX = "_tmp_"
_RANDOM_NAME = re.compile(TEMP_PREFIX + "[0-9a-f]{32}")
_ASTRO_SHAPE = ("name", "conn_id", "metadata", "temp")


@dataclass
class Metadata:
    """Where a table is within its backend.

    Args:
        schema: The table's schema. Without one, tasks write to the schema of the setting `sql_schema`.
        database: Its database or catalog. By default the connection's own.
            On PostgreSQL, dq connects to it with the same login.
    """

    schema: str | None = None
    database: str | None = None

    def is_empty(self) -> bool:
        return self.schema is None and self.database is None


@dataclass(eq=False, repr=False)
class Table:
    """A table in a warehouse.

    Args:
        name: The table's name. With none, or one that starts with `_tmp_`, the table is temporary.
        conn_id: An Airflow Connection's id, a configured name or a SQLAlchemy URL. By default that of the task's input,
            else the setting `default_backend`.
        metadata: Its schema and database, as a `dq.Metadata` or a dict.
        columns: SQLAlchemy `Column`s that set the types and keys when it is loaded from a file or a frame.
        temp: Whether it is temporary, so that `dq.cleanup` drops it.
        contract: A ref such as "payments@v1", a path, or a `dq.Contract`. Every task of dq's that writes the table
            checks the rows against it first.
        check_options: The options of that check. `dq.contract(ref, ...)(table)` sets them.
    """

    __version__: ClassVar[int] = 1
    template_fields: ClassVar[tuple[str, ...]] = ("name",)
    choose_class: ClassVar[Callable[[bool], type[Table]]] = lambda has_name: Table
    """Gives the class of each new table. The Airflow layer sets it, so that a DAG can be scheduled on a table."""

    name: str = ""
    conn_id: str = ""
    metadata: Metadata = field(default_factory=Metadata)
    columns: list[Any] = field(default_factory=list)
    temp: bool = False
    contract: Any = None
    check_options: CheckOptions | None = field(default=None, kw_only=True)

    def __new__(cls, name: str = "", *_others: Any, **_named: Any) -> Table:
        return object.__new__(Table.choose_class(bool(name)) if cls is Table else cls)

    def __post_init__(self) -> None:
        if self.metadata is None or isinstance(self.metadata, dict):
            self.metadata = Metadata(**(self.metadata or {}))
        if not isinstance(self.name or "", str):
            raise UsageError(f"A table's name must be text, not {type(self.name).__name__}.")
        self.conn_id = self.conn_id or ""
        self.name = self.name or f"{TEMP_PREFIX}{uuid.uuid4().hex}"
        self.temp = self.temp or self.name.startswith(TEMP_PREFIX)

    def __repr__(self) -> str:
        # Airflow logs what a task returns.
        backend = redact_url(self.conn_id) if "://" in str(self.conn_id) else self.conn_id
        place = f"name={self.name!r}, conn_id={backend!r}, metadata={self.metadata!r}"
        return f"Table({place}, temp={self.temp!r}, contract={self.contract!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return self.conn_id, self.metadata.database, self.metadata.schema, self.name, self.temp

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.name,), vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # On Airflow 2 a table is a Dataset, whose own method would leave a copy with only its name.
        vars(self).update(state)

    @property
    def has_random_name(self) -> bool:
        return bool(_RANDOM_NAME.fullmatch(self.name))

    def resolve(self, context: Any) -> Table:
        """Airflow's hook for templates."""
        return rendered_copy(self, context)

    def create_similar_table(self) -> Table:
        """A new temporary table beside this one."""
        return Table(conn_id=self.conn_id, metadata=replace(self.metadata))

    def serialize(self) -> dict[str, Any]:
        """What is stored in XCom. As in the Astro SDK, `columns` is left out."""
        data: dict[str, Any] = {
            "name": self.name,
            "conn_id": to_xcom(self.conn_id),
            "metadata": {"schema": self.metadata.schema, "database": self.metadata.database},
            "temp": self.temp,
        }
        if self.contract is not None:
            data["contract"] = contract_address(self.contract)
        if self.check_options:
            options = _with_backend(self.check_options, to_xcom)
            given = ((option, getattr(options, option.name)) for option in fields(CheckOptions))
            data["check_options"] = {option.name: value for option, value in given if value is not option.default}
        return data

    @staticmethod
    def deserialize(data: dict[str, Any], version: int) -> Table:
        if version > Table.__version__:
            raise UsageError("This table was put in XCom by a newer release of dq. Upgrade airflow-dq-toolkit.")
        data = data | {"conn_id": from_xcom(data["conn_id"])}
        if "check_options" in data:
            data["check_options"] = _with_backend(CheckOptions(**data["check_options"]), from_xcom)
        return Table(**data)


def _with_backend(options: CheckOptions, change: Callable[[str], str]) -> CheckOptions:
    return replace(options, backend=options.backend and change(options.backend))


def contract_address(contract: Any) -> str:
    """The ref or path by which another process finds a contract, given one of those or a `dq.Contract`."""
    return str(getattr(contract, "path", None) or getattr(contract, "ref", contract))


def as_table(value: object) -> Table | None:
    """The value as a `Table`, if it is one of ours or has the shape of the Astro SDK's."""
    if isinstance(value, Table):
        return value
    if not has_shape(value, *_ASTRO_SHAPE):
        return None
    astro: Any = value
    metadata = Metadata(astro.metadata.schema, astro.metadata.database)
    return Table(astro.name, astro.conn_id, metadata, list(getattr(astro, "columns", ())), temp=astro.temp)
