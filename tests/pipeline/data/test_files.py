import gzip
import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hcrf.data import plan
from hcrf.errors import InputError
from hcrf.storage import write_bytes
from tests.support.services import s3_server

ROW = '{"fields": ["a"]}\n'


def names(data, **options):
    return [os.path.basename(unit.file) for unit in plan(data, labelled=False, **options).units]


def test_listing(write, tmp_path, caplog):
    caplog.set_level("INFO")
    for name in ["b.jsonl", "ö [1]/a.jsonl", "_x/c.jsonl", ".d.jsonl", "out/e.jsonl", "README.md"]:
        write(name, ROW)
    twice = [tmp_path / "ö [1]", tmp_path, tmp_path / "out/../b.jsonl"]
    assert names(twice, skip=tmp_path / "out") == ["b.jsonl", "a.jsonl"]
    assert "README.md" in caplog.text
    assert names(f"{tmp_path}/*.jsonl") == ["b.jsonl"]
    assert names(f"{tmp_path}/**/[ab].jsonl") == ["b.jsonl", "a.jsonl"]
    for missing in ("nope.csv", "*.csv"):
        with pytest.raises(InputError, match="no such file"):
            names(tmp_path / missing)


def test_damaged_files_are_named(read, write, tmp_path):
    pq.write_table(pa.table({"fields": [["a"]]}), tmp_path / "good.parquet")
    half = write("half.parquet", (tmp_path / "good.parquet").read_bytes()[:200])
    found = read(tmp_path)
    assert (found.texts, found.plan.unreadable[0][0]) == ([["a"]], str(half))
    cut = write("cut.jsonl.gz", gzip.compress(ROW.encode() * 100_000)[:-50])
    with pytest.raises(InputError, match=r"cut\.jsonl\.gz"):
        read(cut)


def test_fingerprints_follow_content(write):
    def fingerprint(path):
        return plan(path, labelled=False).fingerprints[str(path)]

    first = fingerprint(write("a.jsonl", ROW))
    assert first == fingerprint(write("b.jsonl", ROW))
    assert first != fingerprint(write("a.jsonl", ROW.replace("a", "b")))


def test_an_object_store(read):
    with s3_server() as bucket:
        for key in ("a %41#?.jsonl", "c.jsonl"):
            write_bytes(f"{bucket}/in/{key}", ROW.encode() * 50)
        for path in ("in", "in/*.jsonl"):
            found = read(f"{bucket}/{path}", unit_bytes=300)
            assert found.numbers == [*range(1, 51)] * 2
            assert len(set(found.plan.fingerprints.values())) == 1


def test_reading_does_not_import_pandas(write, tmp_path):
    write("a.csv", "id,a\n1,2\n")
    write("b.jsonl", '{"id": 1, "fields": [{"text": "a", "spans": [{"start": 0, "end": 1}]}]}')
    pq.write_table(pa.table({"fields": [["a"]]}), tmp_path / "ö.parquet")
    script = f"""
import sys, hcrf.data
planned = hcrf.data.plan({str(tmp_path)!r}, labelled=True)
planned.extra_schema()
print(sum(len(rows) for unit in planned.units for rows in unit.read()), "pandas" in sys.modules)
"""
    env = {**os.environ, "LC_ALL": "C"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).split() == [
        b"3",
        b"False",
    ]


def test_a_schema_gives_each_source_its_reading_options(read, write, tmp_path):
    write("mls1.csv", "76°F:x\n".encode("cp1252"))
    write("other.csv", "61°F,a:b\n")
    schema = {"sources": {"mls*": {"encoding": "cp1252", "separator": ":"}}}
    assert read(tmp_path, schema=schema).texts == [["76°F", "x"], ["61°F", "a:b"]]
