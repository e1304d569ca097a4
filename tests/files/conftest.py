from dataclasses import dataclass

import duckdb
import pytest

import dq
from dq.files.attach import attach


@dataclass
class Rows:
    types: dict
    rows: list

    def __getitem__(self, name):
        return [row[list(self.types).index(name)] for row in self.rows]


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes under a name, and gives the rows as a check would see them."""

    def read(content, name="data.csv", declared=None, **options):
        if content is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with duckdb.connect() as connection:
            attach(connection, "t", dq.File(name if "://" in name else tmp_path / name, **options), declared or {})
            table = connection.table("t")
            return Rows(dict(zip(table.columns, map(str, table.types), strict=True)), table.fetchall())

    return read
