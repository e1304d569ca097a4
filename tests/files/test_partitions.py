from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq
from tests.support.checking import contract_of, report_of
from tests.support.pipeline import bag

CONTRACT = contract_of("rule: notNull, property: id", columns=["name: id", "name: day, logicalType: date"])


@pytest.fixture(params=["parquet", "csv", "jsonl"])
def lake(tmp_path, request):
    for id, folder in enumerate(["day=2024-01-01/town=a%2Fb", "day=2024-01-02/town=__HIVE_DEFAULT_PARTITION__"]):
        (path := tmp_path / "t" / folder / f"part.{request.param}").parent.mkdir(parents=True)
        if request.param == "parquet":
            pq.write_table(pa.table({"id": [id]}), path)
        else:
            path.write_text(f"id\n{id}\n" if request.param == "csv" else f'{{"id": {id}}}\n')
    return path


def test_a_key_is_a_column_only_where_it_is_declared(read, lake):
    assert read(None, "t").rows == [(0,), (1,)]
    assert read(None, "t", {"day": "date", "town": ""}).rows == [
        (0, date(2024, 1, 1), "a/b"),
        (1, date(2024, 1, 2), None),
    ]


@pytest.mark.slow
def test_a_key_is_a_column_where_the_target_has_it(duck, lake, tmp_path):
    duck.run("CREATE SCHEMA IF NOT EXISTS s; CREATE TABLE s.t (id INT, day DATE)")
    for if_exists in ("append", "replace"):
        dq.publish(dq.File(tmp_path / "t"), dq.Table("t", duck.url, dq.Metadata("s")), if_exists=if_exists)
        assert bag(duck, columns="*") == {(0, date(2024, 1, 1)): 1, (1, date(2024, 1, 2)): 1}


@pytest.mark.slow
def test_where_skips_the_other_folders(lake, tmp_path):
    def check(where):
        report = report_of(CONTRACT, target=dq.File(tmp_path / "t"), where=where)
        return report.status, report.row_count

    assert check("day = '2024-01-01' OR id = 1") == ("pass", 2)
    lake.write_bytes(b"\xff\0")
    assert check("day < '2024-01-02' AND id >= 0") == ("pass", 1)
    assert check("day = '2030-01-01'")[1] == 0
    assert check("id = 0")[0] == "error"


@pytest.mark.slow
def test_a_files_own_column_wins_over_its_folder(tmp_path):
    for day in ("2024-01-01", "2024-01-02"):
        (tmp_path / f"t/day={day}").mkdir(parents=True)
        (tmp_path / f"t/day={day}/part.csv").write_text("id,day\n1,2024-01-01\n")
    assert report_of(CONTRACT, target=dq.File(tmp_path / "t"), where="day = '2024-01-01'").row_count == 2
