"""Rules on paths give plain Python's verdict, however the same rows are stored."""

import json

import pyarrow as pa
import pytest

import dq
from tests.support import random_documents as documents
from tests.support.checking import report_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("engine", "storage"),
    [
        *(("duck", storage) for storage in ("struct", "JSON")),
        *(pytest.param("postgres", storage, marks=pytest.mark.postgres) for storage in ("struct", "json", "jsonb")),
    ],
)
def test_in_a_table(request, engine, storage):
    warehouse = request.getfixturevalue(engine)
    rows, found, contract = documents.drawn(f"{engine} {storage}")
    warehouse.run("; ".join(documents.statements(rows, warehouse.engine, storage)))
    assert documents.disagreements(report_of(contract, warehouse), found) == []


@pytest.mark.parametrize("source", ["file", "frame"])
def test_in_a_file_and_a_frame(tmp_path, source):
    rows, found, contract = documents.drawn(source)
    records = [{"id": id} | row for id, row in enumerate(rows)]
    (tmp_path / "t.ndjson").write_text("\n".join(map(json.dumps, records)))
    target = dq.File(str(tmp_path / "t.ndjson")) if source == "file" else pa.Table.from_pylist(records)
    known = pa.table({name: (values * 2)[:3] for name, values in zip("ifs", documents.KNOWN.values(), strict=True)})
    assert documents.disagreements(report_of(contract, target=target, tables={"known": known}), found) == []
