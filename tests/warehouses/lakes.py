"""A lake as another program sees it: through deltalake or PyIceberg alone."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

import dq
from tests.warehouses.place import Place


@dataclass
class Lake:
    place: Place

    def table(self, name="t"):
        return dq.Table(name, self.place.url)

    def rows(self, *columns, name="t"):
        table = self.read(name)
        return sorted(zip(*(table[column].to_pylist() for column in columns), strict=True), key=str)


class Delta(Lake):
    def folder(self, name="t"):
        return Path(self.place.backend.folder, self.place.schema, name)

    def open(self, name="t"):
        from deltalake import DeltaTable

        return DeltaTable(self.folder(name))

    def read(self, name="t"):
        return pa.table(self.open(name).scan())

    def create(self, rows, partition=None, **how):
        from deltalake import write_deltalake

        write_deltalake(self.folder(), rows, partition_by=partition, **how)

    def append(self, rows, name="t"):
        from deltalake import write_deltalake

        write_deltalake(self.folder(name), rows, mode="append")

    def write_ids(self):
        return [commit.get("dq.write_id") for commit in self.open().history()][::-1]

    def compact(self, name):
        self.open(name).optimize.z_order(["id"])


class Iceberg(Lake):
    @property
    def catalog(self):
        return self.place.backend.open_catalog()._catalog

    def folder(self, name="t"):
        return Path(self.open(name).location().removeprefix("file://"))

    def open(self, name="t"):
        return self.catalog.load_table((self.place.schema, name))

    def read(self, name="t"):
        return self.open(name).scan().to_arrow()

    def create(self, rows, partition=None, transform="identity"):
        table = self.catalog.create_table((self.place.schema, "t"), rows.schema)
        if partition:
            with table.update_spec() as update:
                update.add_field(partition, transform)
        table.append(rows)

    def append(self, rows, name="t"):
        self.open(name).append(rows)

    def write_ids(self):
        return [snapshot.summary.get("dq.write_id") for snapshot in self.open().snapshots()]

    def compact(self, name):
        self.open(name).overwrite(self.read(name))


def lake_at(place):
    return {"delta": Delta, "iceberg": Iceberg}[place.engine](place)
