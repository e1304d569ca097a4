"""What the authoring functions return, to the command and the API alike."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from dq.contracts.diff.changes import Change as Change
from dq.contracts.edit.draft import Draft, DraftCheck
from dq.core.report import Severity, Status


class _Answer(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class Impact(_Answer):
    """A check of the new version that does not pass on live data."""

    check_name: str
    status: Status
    rows_failed: int | None
    row_level: bool
    """Whether `rows_failed` counts rows."""
    observed_value: str
    status_before: Status | None
    """None if the old version has no such check."""
    rows_failed_before: int | None


class Diff(_Answer):
    is_breaking: bool
    summary: str
    changes: list[Change]
    impact: list[Impact] | None = None
    """None unless a backend was given."""
    lines: str | None = None
    """Over the API, a unified diff of the two files."""


class InheritedColumn(_Answer):
    name: str
    physical_name: str
    logical_type: str
    base: str


class InheritedCheck(_Answer):
    rule: str
    column: str | None
    severity: Severity
    params: dict[str, Any]
    base: str


class OpenedDraft(Draft):
    """A draft, and what its bases and this environment add to it. A save ignores these fields."""

    inherited_columns: list[InheritedColumn] = Field(default_factory=list)
    inherited_checks: list[InheritedCheck] = Field(default_factory=list)
    variables: dict[str, str] = Field(default_factory=dict)


class Merged(_Answer):
    draft: OpenedDraft
    conflicts: list[str]
    """What the two had in different ways."""
    their_changes: Diff | None = None
    """What was saved since the draft was started."""


class DraftProblem(_Answer):
    message: str
    line: int | None = None
    """In the YAML that a save would write."""
    field: str | None = None
    """In the draft, such as `sla.0.value`."""


class Rendered(_Answer):
    yaml: str
    diff: Diff | None
    compared_with: int | None = None
    """The newest earlier version that loads."""
    problems: list[DraftProblem] = []
    """What `dq lint` would report, and new SLAs that would not be measured."""
    warnings: list[str] = []


class Saved(Rendered):
    saved: str | None
    """The file's path; in a proposal, its path on the branch."""
    branch: str | None = None
    push_error: str | None = None
    note: str | None = None
    """What did not go as asked, such as a proposal that was saved directly."""


class Version(_Answer):
    version: int
    created_at: datetime | None = None
    """None for a file that was not saved through dq."""
    created_by: str | None = None
    first_run_at: datetime | None = None
    is_breaking: bool | None = None
    diff_summary: str | None = None
    has_file: bool
    edited_after_run: bool = False
    problem: str | None = None
    """Why its file does not load."""


class Proposal(_Answer):
    version: int
    branch: str
    proposed_by: str | None
    proposed_at: datetime
    yaml: str
    diff: Diff | None
    """From the newest version. None if there is none, or the proposal does not load."""


class _Column(_Answer):
    name: str
    type: str
    logical_type: str


class TableColumn(_Column):
    fields: list[str]
    """The paths of the fields inside it."""


class ProfiledColumn(_Column):
    required: bool
    unique: bool
    nulls: int
    distinct: int | None
    description: str | None = None
    extra: dict[str, Any] = {}
    """As in a draft's column: `primaryKey` and `classification`."""


class Profile(_Answer):
    dataset: str
    row_count: int
    columns: list[ProfiledColumn]
    checks: list[DraftCheck]
    sampled: bool
    extra: dict[str, Any] = {}
    """As in a draft: the table's description, and `schemaChanges`."""
    notes: list[str] = []
    """What was left out that the reader may expect, and why."""


class Preview(_Answer):
    status: Status
    error: str | None = None
    rows_failed: int | None = None
    rows_scanned: int | None = None
    observed_value: str | None = None
    expected: str | None = None
    sample_json: str | None = None
    columns: list[str] = []
    sql: str | None = None
