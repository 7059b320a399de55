"""Large data is fitted on growing samples first."""

from collections import Counter

import pytest

import hcrf
from hcrf.training import shard

HERE = {"track": False, "workers": 1, "calibrate": False, "vectors": "none"}


def row(source, **texts):
    return {"source": source, "fields": [{"text": t, "label": x} for x, t in texts.items()]}


@pytest.fixture
def rows():
    rows = [row("big", Zip=f"9{i % 977:04}", Temp=f"{i % 89}°F") for i in range(4000)]
    rows[2100:2100] = [row("small", Colour=name) for name in ("red", "green", "blue") * 2]
    return rows


@pytest.fixture
def strides(monkeypatch):
    """Count the evaluations of each sample, with batches so small that there are forty."""
    evaluate, counts = shard.Shard.evaluate, Counter()

    def counting(self, weights, stride):
        counts[stride] += 1
        return evaluate(self, weights, stride)

    monkeypatch.setattr(shard, "_BATCH_TEXT", 1200)
    monkeypatch.setattr(shard.Shard, "evaluate", counting)
    return counts


def test_samples_save_passes_over_all_the_rows_and_reach_the_same_optimum(rows, strides):
    exact = hcrf.train(rows, tolerance=0, max_iterations=60, **HERE)
    assert list(strides) == [1]
    strides.clear()
    sampled = hcrf.train(rows, tolerance=1e-4, **HERE)
    assert len(strides) > 1 and strides[1] < 25
    assert sampled.loss == pytest.approx(exact.loss, rel=1e-3)


def test_a_small_source_with_its_own_label_is_in_every_sample(rows, strides):
    fit = hcrf.train(rows, **HERE)
    assert len(strides) > 1
    [field] = fit.model.label([["green"]])[0]["fields"]
    assert field["label"] == "Colour" and field["confidence"] > 0.7
