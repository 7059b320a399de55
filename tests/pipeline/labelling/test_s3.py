"""An output folder in an object store."""

import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf import storage
from hcrf.labelling import lock
from hcrf.labelling.folder import open_folder
from tests.support import services
from tests.support.outputs import tuples, write


@pytest.fixture(scope="module")
def bucket():
    with services.s3_server() as bucket:
        yield bucket


@pytest.fixture(autouse=True)
def short_leases(monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)


def test_label_add_a_file_and_compare(bucket, data, model):
    crawl, out = f"{bucket}/crawl", f"{bucket}/night 1/"
    write(data / "e.jsonl", [*tuples("alpha"), "{broken"])
    for file in sorted(data.iterdir()):
        storage.write_bytes(f"{crawl}/{file.name}", file.read_bytes())
        result = hcrf.label(crawl, model, out)
    assert (result.rows_labelled, result.rows_reused, len(result.rejects)) == (160, 120, 1)
    system, path = storage.locate(out)
    assert pq.read_table(path, filesystem=system) == hcrf.label(data, model).table
    tonight = hcrf.label(data / "*.jsonl", model, f"{bucket}/night 2", baseline=bucket)
    assert [alarm.source for alarm in tonight.alarms] == ["bravo"]


def test_foreign_objects_are_refused(bucket, data, model):
    storage.write_bytes(f"{bucket}/taken/notes.txt", b"mine")
    with pytest.raises(hcrf.InputError, match=r"notes\.txt"):
        hcrf.label(data, model, f"{bucket}/taken")


def test_a_live_run_keeps_others_out(bucket, data, model):
    with open_folder(f"{bucket}/busy"), pytest.raises(hcrf.HcrfError, match="Another run"):
        hcrf.label(data, model, f"{bucket}/busy")


def test_the_lease_of_a_dead_run_expires(bucket, data, model, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 0.3)
    storage.write_bytes(f"{bucket}/left/_hcrf/leases/0-dead", b"new")
    assert hcrf.label(data, model, f"{bucket}/left").rows_labelled == 120


def test_a_run_that_lost_its_lease_publishes_nothing(bucket, data, model, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 60)
    other = hcrf.label(data, model, f"{bucket}/other")
    with open_folder(other.out) as finished, open_folder(f"{bucket}/slow") as folder:
        for name in folder.sizes("_hcrf/leases"):
            storage.remove(folder / name)
        with pytest.raises(hcrf.HcrfError, match="took over"):
            folder.publish(finished.manifest)
    assert not storage.exists(folder / "_manifest.json")


def test_input_that_moves_to_the_store_and_back_is_not_doubled(bucket, data, model, out):
    hcrf.label(data, model, out)
    for file in data.iterdir():
        storage.write_bytes(f"{bucket}/uploaded/{file.name}", file.read_bytes())
    for place in (f"{bucket}/uploaded", data):
        assert hcrf.label(place, model, out, keep_missing=True).rows_labelled == 120


def test_an_object_that_was_replaced_is_labelled_again(bucket, data, model):
    whole = hcrf.label(data, model, f"{bucket}/replaced").table
    part = f"{bucket}/replaced/part-000001-000000.parquet"
    storage.write_bytes(part, storage.read_bytes(part)[::-1])
    result = hcrf.label(data, model, f"{bucket}/replaced")
    assert result.rows_reused == 60 and result.table == whole
