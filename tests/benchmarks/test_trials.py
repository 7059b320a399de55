import numpy as np
import pytest

from benchmarks.trials import count, estimate, gain, sample
from hcrf_core.crf.metrics import NOTHING, Outcomes


def source(right, wrong):
    return np.array(right * [[1, 1, 1]] + wrong * [[0, 1, 1]])


def test_counts_by_row_and_label():
    gold, predicted = np.array([0, 1, NOTHING, 0]), np.array([0, 0, 1, NOTHING])
    outcomes = Outcomes(["a", "b"], np.array([0, 0, 1, 1]), gold, predicted)
    assert count(outcomes, 2).tolist() == [[1, 2, 2], [0, 1, 1]]
    assert count(outcomes, 2, "a").tolist() == [[1, 1, 2], [0, 1, 0]]


def test_sources_weigh_equally_and_the_interval_is_the_binomial_one():
    found = estimate([source(200, 200), source(10, 0)])
    assert found.value == 0.75
    assert found.high - found.low == pytest.approx(1.96 * np.sqrt(0.25 / 400), rel=0.1)


def test_a_gain_is_paired_and_doubts_what_one_source_alone_shows():
    same = [source(5, 5)] * 3
    assert gain(same, same)[:3] == (0, 0, 0)
    found = gain([source(100, 0)] * 4, [source(0, 100), *[source(100, 0)] * 3])
    assert (found.value, found.low) == (0.25, 0)


def test_a_sample_is_fixed_and_limited_by_source():
    rows = [{"source": "ab"[i > 2], "id": i} for i in range(20)]
    assert sample(rows, 5) == sample(rows, 5)
    assert [row["source"] for row in sample(rows, 5)] == list("aaabbbbb")
