"""What earlier releases stored must open whole and mean what it meant. See `make.py`."""

import hashlib
import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf import storage
from tests.released.make import BUCKET
from tests.support import services

RELEASES = [path.parent for path in Path(__file__).parent.glob("*/table.hcrf")]
WEIGHED = ["confidence"]  # A later release may weigh the evidence of a source differently.


@pytest.fixture(params=RELEASES, ids=lambda path: path.name, autouse=True)
def release(request, tmp_path, monkeypatch):
    """Each test works in a copy of one release's files."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))


@pytest.fixture
def bucket():
    """The crawl and its output folder, at the addresses where they were made."""
    with services.s3_server(BUCKET) as bucket:
        for file in [*Path("crawl").iterdir(), *Path("output").rglob("*")]:
            if file.is_file():
                storage.write_bytes(f"{bucket}/{file}", file.read_bytes())
        yield bucket


def assert_holds(found, stored, ignored=()):
    """All that was stored is found again. A later release may add keys, and round differently."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            if key not in ignored:
                assert_holds(found[key], value, ignored)
    elif isinstance(stored, list):
        for ours, theirs in zip(found, stored, strict=True):
            assert_holds(ours, theirs, ignored)
    else:
        assert found == (pytest.approx(stored, abs=1e-4) if isinstance(stored, float) else stored)


def rows_of(table, source):
    return table.filter(pc.field("source") == source)


def labels_of(table):
    return [[field["label"] for field in fields] for fields in table["fields"].to_pylist()]


def test_the_first_release_is_here():
    assert "0.1.0" in [path.name for path in RELEASES]


@pytest.mark.parametrize("file", ["table.hcrf", "segmenter.hcrf"])
def test_a_model_keeps_its_bytes_and_so_its_digest(file):
    model, content = hcrf.load(file), Path(file).read_bytes()
    model.save("copy.hcrf")
    assert Path("copy.hcrf").read_bytes() == content
    assert model.digest == hashlib.sha256(content).hexdigest()


def test_models_give_the_stored_labels():
    stored = json.loads(Path("labels.json").read_bytes())
    table, segmenter = hcrf.load("table.hcrf"), hcrf.load("segmenter.hcrf")
    assert_holds(table.label(stored["rows"], top_k=2), stored["table"])
    assert_holds(table.label(stored["rows"], one_source=True), stored["table, one source"], WEIGHED)
    assert_holds(segmenter.label(stored["strings"], top_k=2), stored["segmenter"])
    assert_holds(segmenter.label(stored["rows"]), stored["segmenter, split rows"])


@pytest.mark.parametrize("file", ["table.hcrf", "segmenter.hcrf"])
def test_training_starts_from_a_stored_model(file):
    model = hcrf.train("labelled.jsonl", init=file, max_iterations=0).model
    assert hcrf.evaluate("labelled.jsonl", model, independent=True).overall.field_f1 == 1


def test_training_resumes_from_the_checkpoint(caplog):
    with caplog.at_level("INFO", "hcrf"):
        resumed = hcrf.train("labelled.jsonl", "interrupted.hcrf")
    assert "from iteration 6 " in caplog.text
    assert resumed.loss == pytest.approx(25.44, rel=2e-3)  # The release itself ends there.
    assert not Path("interrupted.hcrf.checkpoint").exists()


def test_the_crawl_gets_the_stored_labels_in_a_new_folder():
    found = hcrf.label("crawl", "table.hcrf", "new", wide=True)
    assert_holds(found.table.to_pylist(), pq.read_table("output").to_pylist(), WEIGHED)
    assert found.rows_rejected == 1


def test_the_output_folder_is_reused_whole(bucket):
    result = hcrf.label(f"{bucket}/crawl", "table.hcrf", f"{bucket}/output", wide=True)
    stored = pq.read_table("output")
    assert result.rows_reused == result.rows_labelled == len(stored)
    assert_holds(result.table.to_pylist(), stored.to_pylist())
    assert result.rejects["row"].to_pylist() == [25]


def test_the_output_folder_grows_with_its_stored_profiles(bucket):
    """Two rows are too few for a profile of their own, so they get the stored one."""
    lines = Path("crawl/echo.jsonl").read_bytes().splitlines(keepends=True)
    storage.write_bytes(f"{bucket}/crawl/later.jsonl", b"".join(lines[:2]))
    result = hcrf.label(f"{bucket}/crawl", "table.hcrf", f"{bucket}/output", wide=True)
    stored = pq.read_table("output")
    system, path = storage.locate(f"{bucket}/output")
    grown = pq.read_table(path, filesystem=system)
    assert result.rows_reused == len(stored)
    expected = pa.concat_tables([stored, rows_of(stored, "echo")[:2]])
    assert_holds(grown.to_pylist(), expected.to_pylist(), WEIGHED)


def test_the_output_folder_serves_as_a_baseline():
    assert not hcrf.label("crawl", "table.hcrf", "same", baseline="output").alarms
    for file in (Path("crawl/echo.jsonl"), Path("crawl/charlie.csv")):
        file.write_text(file.read_text("utf-8").replace("°", " degrees "), "utf-8")
    Path("crawl/bravo.parquet").unlink()
    alarms = hcrf.label("crawl", "table.hcrf", "changed", baseline="output").alarms
    kinds = {alarm.source: alarm.kinds for alarm in alarms}
    assert kinds["bravo"] == ["vanished"]
    assert "format" in kinds["echo"] and "format" in kinds["charlie"]


def test_the_output_folder_can_be_reviewed_and_trained_on():
    assert len(hcrf.review("output", rows=3).rows) == 3
    model = hcrf.train("output", max_iterations=5).model
    assert set(model.field_labels) == {x for row in labels_of(pq.read_table("output")) for x in row}


def test_the_parts_of_the_output_folder_gain_names_from_their_headers(bucket):
    table = hcrf.label(f"{bucket}/crawl", "table.hcrf", f"{bucket}/output", wide=True).table
    header = Path("crawl/charlie.csv").read_text("utf-8").splitlines()[0].split(",")
    for source, expected in [("charlie", header), ("echo", [None] * 6)]:
        assert [f["name"] for f in rows_of(table, source)["fields"][0].as_py()] == expected
