"""A job that stays in its process gives the same result on any number of cores."""

import pytest

import hcrf
from hcrf.data import rows
from hcrf.training import shard
from hcrf_core.crf import partitions
from tests.support.rows import SEEN, SITES, fit, write


@pytest.fixture(autouse=True)
def small_pieces_on_three_cores(monkeypatch):
    monkeypatch.setattr("hcrf.cluster.available_cores", lambda: 3)
    monkeypatch.setattr(partitions, "SCORES_AT_ONCE", 2000)
    monkeypatch.setattr(shard, "_BATCH_TEXT", 2000)
    monkeypatch.setattr(rows, "BATCH_ROWS", 16)


@pytest.mark.parametrize("segment", [False, True])
def test_training_gives_the_same_bytes(segment):
    options = {"segment": segment, "max_iterations": 3}
    assert fit(SEEN, **options).digest == fit(SEEN, workers=1, **options).digest


def test_labelling_gives_the_same_rows(model, tmp_path):
    files = [write(tmp_path / f"{site}.jsonl", found) for site, found in SITES.items()]
    threaded = hcrf.label(files, model, tmp_path / "out")
    assert threaded.table.to_pylist() == hcrf.label(files, model, workers=1).table.to_pylist()
