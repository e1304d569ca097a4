"""A contract as the editor sees it. Whatever has no field here is kept in an `extra`."""

from __future__ import annotations

import re
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, SerializerFunctionWrapHandler, model_serializer

from dq.core.report import Severity
from dq.sql.columns import MOMENTS, NUMBERS, Kind

UNTYPED = "any"

_LOGICAL_TYPES: dict[Kind, str] = {
    **dict.fromkeys(NUMBERS, "number"),
    **dict.fromkeys(MOMENTS, "timestamp"),
    "date": "date",
    "time": "time",
    "interval": UNTYPED,
    "boolean": "boolean",
    "array": "array",
    "object": "object",
    "json": UNTYPED,
    "null": UNTYPED,
}


class DraftColumn(BaseModel):
    name: str
    logical_type: str = Field("string", validation_alias=AliasChoices("logical_type", "logicalType"))
    """An ODCS logical type, or `any` for a column whose type is not checked."""
    required: bool = False
    unique: bool = False
    description: str | None = None
    extra: dict[str, Any] = {}


class _Sparse(BaseModel):
    """A key that is not set is left out."""

    # With a return type, pydantic would put that type in the schema in place of the fields.
    @model_serializer(mode="wrap")
    def _without_unset(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        return {key: value for key, value in dump(self).items() if value is not None and value != {}}


class DraftCheck(_Sparse):
    rule: str
    column: str | None = None
    severity: Severity | None = None
    """`warning` if not given."""
    params: dict[str, Any] = {}
    extra: dict[str, Any] = {}


class DraftSla(_Sparse):
    property: str
    value: Any = None
    unit: str | None = None
    element: str | None = None
    severity: str | None = None
    extra: dict[str, Any] = {}


class Draft(BaseModel):
    id: str
    dataset: str | None
    version: int = Field(1, ge=0, lt=1_000_000_000)
    owner: str | None = None
    columns: list[DraftColumn] = []
    checks: list[DraftCheck] = []
    sla: list[DraftSla] = []
    extra: dict[str, Any] = {}
    source: str | None = None
    """The YAML that it was read from. A save changes only the lines that differ; with none, it writes ODCS."""
    follows: str | None = None
    """The ref of the version that was the newest when it was started. Later ones are merged from there."""


class SkippedTest(BaseModel):
    column: str | None
    test: Any
    reason: str


class ImportedDraft(Draft):
    skipped_tests: list[SkippedTest]
    datasets: list[str]
    """Everything in the dbt file that could be imported."""


def logical_type(kind: Kind) -> str:
    return _LOGICAL_TYPES.get(kind, "string")


def timestamp_as_date(logical_type: str) -> str:
    """ODCS v3.0's word for both, which clients of the API's first routes look for."""
    return "date" if logical_type == "timestamp" else logical_type


def id_from(name: str) -> str:
    """A table's or a file's name as a contract's id."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-").encode()[:200].decode(errors="ignore") or "contract"
