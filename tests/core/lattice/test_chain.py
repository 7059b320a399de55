from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from hcrf_core.lattice.chain import Chain


def random_case(seed, scale, lengths=(1, 3, 0, 2, 4)):
    rng = np.random.default_rng(seed)
    blocks = np.cumsum([0, *rng.integers(1, 5, size=rng.integers(1, 6))])
    size = blocks[-1]
    links = [scale * rng.normal(size=shape) for shape in (size, size, (size, size))]
    chain = Chain(*links, blocks)
    offsets = np.cumsum([0, *lengths])
    scores = np.full((offsets[-1], chain.width), -np.inf)
    scores[:, :size] = scale * rng.normal(size=(offsets[-1], size))
    scores[rng.random(scores.shape) < 0.15] = -np.inf
    return chain, links, scores, offsets


def enumerate_paths(links, scores, states):
    start, end, step = links
    return {
        path: start[path[0]]
        + end[path[-1]]
        + sum(scores[t, s] for t, s in enumerate(path))
        + sum(step[pair] for pair in pairwise(path))
        for path in product(states, repeat=len(scores))
    }


@pytest.mark.parametrize("scale", [0.0, 1.0, 15.0, 1e3])
@pytest.mark.parametrize("seed", range(6))
def test_sums_match_enumeration(seed, scale):
    chain, links, scores, offsets = random_case(seed, scale)
    weights = np.random.default_rng(seed).normal(size=(len(offsets) - 1, len(chain.blocks) - 1))
    log_z, marginals, counts = chain.marginals(scores, offsets, weights)
    plain = chain.marginals(scores, offsets)[:2]
    for quick, full in zip(chain.probabilities(scores, offsets), plain, strict=True):
        np.testing.assert_allclose(quick, full, atol=1e-12)

    expected, expected_counts = np.zeros_like(scores), chain.no_counts()
    for (v, (first, last)), (b, block) in product(
        enumerate(pairwise(offsets)), enumerate(pairwise(chain.blocks))
    ):
        paths = enumerate_paths(links, scores[first:last], range(*block)) if last > first else {}
        total = logsumexp(list(paths.values())) if paths else 0.0
        assert log_z[v, b] == pytest.approx(total, rel=1e-12, abs=1e-12)
        for path, score in paths.items():
            share = weights[v, b] * np.exp(score - total) if score > -np.inf else 0.0
            expected[np.arange(first, last), path] += share
            expected_counts.start[path[0]] += share
            expected_counts.end[path[-1]] += share
            for pair in pairwise(path):
                expected_counts.step[pair] += share
    np.testing.assert_array_equal(chain.log_z(scores, offsets), log_z)
    for actual, wanted in zip([marginals, *counts], [expected, *expected_counts], strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-10)


@pytest.mark.parametrize("scale", [0.0, 1.0, 1e3])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("k", [1, 5])
def test_best_paths_match_enumeration(seed, scale, k):
    chain, links, scores, offsets = random_case(seed, scale, lengths=(1, 3, 2, 4))
    blocks = np.random.default_rng(seed).integers(len(chain.blocks) - 1, size=len(offsets) - 1)
    paths, totals = chain.best(scores, offsets, blocks, k)
    for v, (first, last) in enumerate(pairwise(offsets)):
        every = enumerate_paths(links, scores[first:last], range(*chain.blocks[blocks[v] :][:2]))
        best = sorted([*every.values(), *[-np.inf] * k], reverse=True)[:k]
        np.testing.assert_allclose(totals[v], best, rtol=1e-12, atol=1e-12)
        found = [tuple(paths[r, first:last]) for r in range(k) if best[r] > -np.inf]
        assert len(set(found)) == len(found)
        np.testing.assert_allclose([every[path] for path in found], best[: len(found)], atol=1e-9)


def test_a_label_far_behind_can_still_win_a_long_field():
    chain = Chain(np.zeros(2), np.zeros(2), np.zeros((2, 2)), np.arange(3))
    scores = np.full((2001, chain.width), -np.inf)
    scores[:1000, :2], scores[1000:, :2] = [5, -5], [-5, 5]
    np.testing.assert_allclose(chain.log_z(scores, np.array([0, 2001])), [[-5, 5]], atol=1e-8)
