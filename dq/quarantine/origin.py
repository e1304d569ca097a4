"""What a release needs to know of the run that held a row. It is stored with the row, as JSON."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace

from dq.checks.request import CheckRequest
from dq.core.errors import UsageError
from dq.writes.commit import PendingWrite
from dq.writes.modes.append import Append
from dq.writes.modes.base import WriteMode
from dq.writes.modes.merge import IfConflicts, Merge

FORMAT = 1


@dataclass(frozen=True)
class Origin:
    dataset: str
    table: str | None = None
    """Where the good rows went, in the quarantine table's schema. None if the bad ones were only copied."""
    keys: Sequence[str] = ()
    if_conflicts: IfConflicts | None = None
    contract_path: str | None = None
    select: Sequence[str] = ()
    sensitive: Sequence[str] = ()
    moments: Mapping[str, str] = field(default_factory=dict)
    """The run's logical date and data interval."""
    replace_where: str | None = None
    exclude: Sequence[str] = ()

    @classmethod
    def of(cls, request: CheckRequest, sensitive: frozenset[str], write: PendingWrite | None = None) -> Origin:
        origin = cls(
            request.own_dataset.name,
            table=write.stage.destination.name if write else None,
            contract_path=str(request.contract.path) if request.contract.path else None,
            select=request.options.globs or (),
            exclude=request.options.excluded_globs,
            sensitive=sorted(sensitive),
            moments={name: moment for name, moment in request.run.tokens().items() if name != "ds"},
            replace_where=write.batch.slice.text if write and write.batch.slice else None,
        )
        if write and isinstance(write.mode, Merge):
            return replace(origin, keys=write.mode.keys, if_conflicts=write.mode.if_conflicts)
        return origin

    @property
    def release_mode(self) -> WriteMode:
        held_from = (
            Merge(tuple(self.keys), self.if_conflicts or "exception") if self.keys else Append(self.replace_where)
        )
        return held_from.for_release()

    def to_json(self) -> str:
        stated = {name: value for name, value in asdict(self).items() if value}
        return json.dumps({"format": FORMAT} | stated, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Origin:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise UsageError("These rows were held by a newer release of dq. Upgrade airflow-dq-toolkit.")
        return cls(**{known.name: stored[known.name] for known in fields(cls) if known.name in stored})
