import gzip
import threading
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dq
from dq.core.errors import FileError, UsageError
from dq.files.duckdb_sql import workspace
from dq.files.writer import write
from tests.support.object_storage import fake_bucket

TABLE = pa.table({"id": ["007", "010"], "note": ['a,"b"\n', None], "n": [1.5, None], "day": [date(2024, 1, 31)] * 2})


@pytest.fixture
def parts(tmp_path):
    folder = tmp_path / "day=1"
    folder.mkdir()
    (folder / "part-1.csv").write_text("id,n\n1,2\n")
    (folder / "part-2.csv.gz").write_bytes(gzip.compress(b"N;id\n3;007\n"))
    (folder / "_SUCCESS").touch()
    for aside in ("_temporary", ".ipynb_checkpoints"):
        (folder / aside).mkdir()
        (folder / aside / "part-1.csv").write_text("id,n\n1,2\n")


@pytest.mark.parametrize(("path", "options"), [("day=1/*", {}), ("day=1", {}), ("day=1/part-", {"filetype": "csv"})])
def test_several_files_are_matched_by_column_name(read, parts, path, options):
    assert read(None, path, **options).rows == [("1", 2), ("007", 3)]


def test_what_is_set_aside_is_read_when_it_is_asked_for(read, parts):
    for path in ("day=1/_temporary", "day=1/_*/*.csv", "day=1/.ipynb_checkpoints/*"):
        assert read(None, path).rows == [(1, 2)]


def test_every_file_of_a_zip_is_read(read, tmp_path):
    with ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("export/b.csv", "id,n\n008,2\n")
        archive.writestr("export/a.csv", "id,n\n007,1\n")
        archive.writestr("__MACOSX/export/._a.csv", b"\0\5")
    assert read(None, "export.zip").rows == [("007", 1), ("008", 2)]


def test_a_name_that_looks_like_a_glob_is_that_file(read):
    read("a,b\nother,0\n", "x1.csv")
    assert read("a,b\nmine,1\n", "x[1].csv").rows == [("mine", 1)]
    assert read("a,b\nmine,1\n", "it's (2).csv").rows == [("mine", 1)]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (None, "absent.csv", "No file matches"),
        (None, "*.csv", "No file matches"),
        ("x", "book.xlsx", "cannot be read as a workbook"),
        ("x", "book.xls", "Save an .xls or .ods workbook as .xlsx"),
        ("a,b\n1,2\n", "cut.parquet", "cut.parquet cannot be read"),
        (gzip.compress(b"a,b\n" * 99)[:-9], "cut.csv.gz", "cut.csv.gz cannot be unpacked"),
        ("a,b\n", "plain.zip", "plain.zip cannot be unpacked"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_missing_or_foreign_file_is_refused(read, content, name, cause):
    with pytest.raises(FileError, match=cause):
        read(content, name)


@pytest.mark.parametrize(
    "name", ["o.csv", "o.tsv", "new/o.csv.gz", "o.csv.zip", "o.json.xz", "o.json", "o.ndjson", "o.parquet"]
)
def test_what_is_written_reads_back(read, tmp_path, name):
    assert write(TABLE.to_reader(), dq.File(tmp_path / name)) == 2
    assert read(None, name).rows == [tuple(row.values()) for row in TABLE.to_pylist()]


def test_a_written_file_is_as_its_name_and_options_say(tmp_path):
    write(TABLE.to_reader(), dq.File(tmp_path / "o.psv"))
    assert (tmp_path / "o.psv").read_text().startswith("id|note|n|day")
    with pytest.raises(UsageError, match="whatever encoding and decimal said"):
        write(TABLE.to_reader(), dq.File(tmp_path / "o.csv", decimal=",", encoding="cp1252"))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def batches():
        yield from TABLE.to_batches()
        raise OSError("the warehouse went away")

    pq.write_table(TABLE, tmp_path / "o.parquet")
    with pytest.raises(FileError, match="went away"):
        write(pa.RecordBatchReader.from_batches(TABLE.schema, batches()), dq.File(tmp_path / "o.parquet"))
    assert pq.read_table(tmp_path / "o.parquet") == TABLE


@pytest.mark.slow
def test_object_storage_is_reached_through_a_connection(read, monkeypatch):
    with fake_bucket(monkeypatch) as bucket:
        bucket.put("in/a.csv", "id,n\n007,1\n")
        bucket.put("in/b.csv", "id,n\n008,2\n")
        assert read(None, bucket.url("in/*.csv"), conn_id="lake").rows == [("007", 1), ("008", 2)]
        write(TABLE.to_reader(), dq.File(bucket.url("out.parquet"), "lake"))
        assert read(None, bucket.url("out.parquet"), conn_id="lake")["id"] == ["007", "010"]
        with pytest.raises(FileError, match="No file matches s3://"):
            read(None, bucket.url("absent.csv"), conn_id="lake")
        with pytest.raises(FileError, match="Connection 'lkae'"):
            read(None, bucket.url("in/a.csv"), conn_id="lkae")


@pytest.mark.slow
def test_a_task_killed_while_it_exports_leaves_the_old_object(monkeypatch):
    def killed(source, target):
        target.write(source.read(5))
        raise SystemExit(143)

    with fake_bucket(monkeypatch) as bucket:
        bucket.put("out.csv", "old")
        monkeypatch.setattr("dq.files.storage.shutil", SimpleNamespace(copyfileobj=killed))
        with pytest.raises(SystemExit):
            write(TABLE.to_reader(), dq.File(bucket.url("out.csv"), "lake"))
        assert bucket.get("out.csv") == "old"


def test_a_web_address_is_read_and_its_signature_never_shown(read, tmp_path):
    (tmp_path / "a.csv").write_text("id,n\n007,1\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        try:
            assert read(None, f"{site}/a.csv?sig=s3cret").rows == [("007", 1)]
            with pytest.raises(FileError, match=r"b\.csv cannot be reached") as refusal:
                read(None, f"{site}/b.csv?sig=s3cret%2F")
        finally:
            server.shutdown()
    assert "s3cret" not in str(refusal.value)


def test_duckdb_downloads_no_extension():
    with workspace() as (connection, _):
        assert connection.sql("SELECT current_setting('autoinstall_known_extensions')").fetchall() == [(False,)]


@pytest.mark.parametrize(
    ("archive", "member"),
    [("a.zip", "_2024.csv"), ("a.zip", "_export/a.csv"), ("a.csv.zip", "-"), ("a.zip", "a.csv.gz")],
)
def test_a_member_is_read_whatever_its_name(read, tmp_path, archive, member):
    with ZipFile(tmp_path / archive, "w") as packed:
        packed.writestr(member, gzip.compress(b"id,n\n007,1\n") if member.endswith(".gz") else "id,n\n007,1\n")
        packed.writestr("_SUCCESS", "")
    assert read(None, archive).rows == [("007", 1)]


@pytest.mark.parametrize(
    ("own", "neighbour", "option"),
    [
        ("k,v\nx,01/02/2024\n", "k,v\nx,31/01/2024\n", "day_first"),
        ("k,v\nx,1.234\n", "k;v\nx;1.234,5\n", "decimal"),
        ("k;v\nx;1.234\n", "k,v\nx,1.5\n", "decimal"),
    ],
)
def test_a_neighbour_does_not_decide_how_a_value_is_read(read, tmp_path, own, neighbour, option):
    (tmp_path / "a.csv").write_text(own)
    (tmp_path / "b.csv").write_text(neighbour)
    with pytest.raises(FileError, match=f"a.csv, .*{option}="):
        read(None, "*.csv")


def test_files_that_each_settle_their_own_dates_and_spell_a_name_differently(read, tmp_path):
    (tmp_path / "a.csv").write_text("k,Paid On\nx,01/02/2024\nx,31/01/2024\n")
    (tmp_path / "b.csv").write_text("k,paid_on\nx,31/01/2024\n")
    assert read(None, "*.csv", {"paid_on": "date"})["paid_on"] == [date(2024, 2, 1), *[date(2024, 1, 31)] * 2]


@pytest.mark.parametrize("path", ["orders", "orders/day=1", "orders/*/*.parquet"])
def test_a_delta_table_is_not_read_as_parquet(read, tmp_path, path):
    for folder in ("_delta_log", "day=1"):
        (tmp_path / "orders" / folder).mkdir(parents=True)
    pq.write_table(TABLE, tmp_path / "orders/day=1/part-0.parquet")
    with pytest.raises(FileError, match="Delta table"):
        read(None, path)
