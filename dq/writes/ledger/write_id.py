"""What all tries of one write share. Ids are stored, so they must be the same in every release."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from dq.core.run import RunContext

_HALF = 16


@dataclass(frozen=True)
class WriteId:
    value: str
    former: tuple[str, ...] = ()
    """The ids that release 0.1.0, which knew a mapped write by its index, may have given it; likeliest first."""
    siblings: frozenset[str] = frozenset()
    """For a mapped write, the ids of all instances that its task has now."""
    input_is_name: bool = True
    """False for an input, such as a frame, that gets another id when its data is corrected."""

    @property
    def task_part(self) -> str:
        """The end of the id, which the instances of a mapped task share."""
        return self.value[_HALF:]

    @classmethod
    def of_input(cls, task: Sequence[object], input_id: str) -> str:
        return cls.of(*task, input_id).value[:_HALF] + cls.of(*task).value[:_HALF]

    @classmethod
    def of(cls, *parts: object) -> WriteId:
        return cls(hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32])

    @classmethod
    def of_task(cls, run: RunContext) -> WriteId | None:
        """None outside Airflow, where no call is a retry of another."""
        return cls.of(run.dag_id, run.run_id, run.task_id, run.map_index) if run.dag_id and run.run_id else None
