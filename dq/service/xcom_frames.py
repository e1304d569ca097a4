"""Frames on their way between tasks: as Parquet, inside XCom when small and in storage when large."""

from __future__ import annotations

import base64
import getpass
import io
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

from dq.core import options, settings
from dq.core.errors import FileError, UsageError
from dq.core.file import File
from dq.core.frames import frame_kind, from_arrow_unchanged, to_arrow_unchanged
from dq.core.run import RunContext
from dq.service.xcom_decimals import exactly


def fingerprint(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class XComFrame:
    """Airflow stores what `serialize` gives, and hands the next task what `deserialize` makes of it: the frame."""

    __version__: ClassVar[int] = 2

    stored: dict[str, Any]

    def serialize(self) -> dict[str, Any]:
        return self.stored

    @staticmethod
    def deserialize(data: dict[str, Any], version: int) -> Any:
        import pyarrow.parquet as pq

        from dq.files import storage

        if version > XComFrame.__version__:
            raise UsageError("This frame was put in XCom by a newer release of dq. Upgrade airflow-dq-toolkit.")
        if "parquet" in data:
            return _restored(pq.read_table(io.BytesIO(base64.b64decode(data["parquet"]))), data)
        file = File(data["path"], data["conn_id"])
        if not storage.exists(file):
            raise FileError(
                f"The frame at {file.label} is gone. If dq.cleanup removed it, clear the task that made it too; "
                "if that task ran on another machine, set xcom_storage_url to a place that all workers share."
            )
        with tempfile.TemporaryDirectory() as folder:
            return _restored(pq.read_table(storage.fetch(file, Path(folder))[0].path), data)


def for_xcom(value: Any, run: RunContext) -> Any:
    """The value with each frame and decimal in it, alone or in lists, tuples and dicts, made ready for XCom."""
    return _packed(value, run, count())


def remove_stored(run: RunContext) -> None:
    """Delete the frames that a DAG run put in storage."""
    from dq.files import storage

    storage.remove(in_storage(run, ""))


def _packed(value: Any, run: RunContext, numbers: Iterator[int]) -> Any:
    if kind := frame_kind(value):
        return XComFrame({"kind": kind, **_store(value, kind, run, next(numbers))})
    if isinstance(value, Decimal):
        return exactly(value)
    if type(value) is dict:
        return {key: _packed(item, run, numbers) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_packed(item, run, numbers) for item in value)
    return value


def _store(frame: Any, kind: str, run: RunContext, number: int) -> dict[str, Any]:
    from dq.files import storage
    from dq.service.xcom_cells import with_cells_as_text

    plain, as_text = with_cells_as_text(frame) if kind == "pandas" else (frame, [])
    table = to_arrow_unchanged(plain)
    size = frame.memory_usage(deep=True).sum() if kind == "pandas" else 0
    record = {"as_text": as_text} if as_text else {}
    small = max(size, table.nbytes) <= settings.get(options.MAX_DATAFRAME_MEM_FOR_XCOM_DB) * 1024
    if small or settings.get(options.DATAFRAME_ALLOW_UNSAFE_STORAGE):
        _write_parquet(table, buffer := io.BytesIO())
        return {"parquet": base64.b64encode(buffer.getvalue()).decode(), **record}
    file = in_storage(run, f"{fingerprint(run.task_id, run.map_index, number)}.parquet")
    with tempfile.TemporaryDirectory() as folder:
        _write_parquet(table, draft := Path(folder, "frame"))
        storage.put(draft, file)
    return {"path": file.path, "conn_id": file.conn_id, **record}


def _write_parquet(table: Any, target: Path | io.BytesIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    for field in table.schema:
        try:
            pq.ParquetWriter(io.BytesIO(), pa.schema([field])).close()
        except pa.ArrowException:
            raise UsageError(
                f"The frame cannot be passed on: Parquet has no type for its column {field.name!r} ({field.type}). "
                "Convert it first, or write the frame to a table."
            ) from None
    pq.write_table(table, target)


def _restored(table: Any, stored: dict[str, Any]) -> Any:
    from dq.service.xcom_cells import restore_cells

    frame = from_arrow_unchanged(table, stored["kind"])
    restore_cells(frame, stored.get("as_text", ()))
    return frame


def in_storage(run: RunContext, name: str) -> File:
    """A place for a file that `dq.cleanup` removes with the run's frames."""
    root = settings.get(options.XCOM_STORAGE_URL).rstrip("/")
    if not root:
        # Everyone on the machine may look into the temp folder.
        private = Path(tempfile.gettempdir(), f"dq-{getpass.getuser()}")
        private.mkdir(mode=0o700, exist_ok=True)
        root = str(private)
    path = f"{root}/dq-frames-{fingerprint(run.dag_id, run.run_id)}/{name}"
    return File(path, settings.get(options.XCOM_STORAGE_CONN_ID) or None)
