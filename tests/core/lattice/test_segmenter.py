"""The segmenting lattice with more labels than one vector holds, against enumeration."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from hcrf_core.lattice.chain import Chain
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.segmenter import Segmenter


@pytest.mark.parametrize("scale", [1.0, 300.0])
@pytest.mark.parametrize("seed", range(3))
def test_many_labels_match_enumeration(seed, scale):
    rng = np.random.default_rng(seed)
    blocks = np.cumsum([0, *rng.integers(1, 4, size=11)])
    S, F, field_of = blocks[-1], 11, np.repeat(np.arange(11), np.diff(blocks))
    inner, outer = ([scale * rng.normal(size=s) for s in (n, n, (n, n))] for n in (S, F))
    tokens, fields = Chain(*inner, blocks), Chain(*outer, np.array([0, F]))
    begin, end = tokens.width, tokens.width + fields.width
    scores = scale * rng.normal(size=(2, end + fields.width)) / 4
    scores[:, S:begin] = -np.inf

    paths = {}
    for a, b, cut in product(range(S), range(S), [False, True]):
        f, g = field_of[a], field_of[b]
        used = [(0, a), (1, b), (0, begin + f), (1, end + g), *[(0, end + f), (1, begin + g)] * cut]
        between = inner[1][a] + outer[2][f, g] + inner[0][b] if cut else inner[2][a, b]
        edges = inner[0][a] + outer[0][f] + inner[1][b] + outer[1][g]
        if cut or f == g:
            paths[tuple(used)] = edges + between + sum(scores[at] for at in used)
    log_z, expected = logsumexp(list(paths.values())), np.zeros_like(scores)
    for used, score in paths.items():
        expected[tuple(np.transpose(used))] += np.exp(score - log_z)

    successor, signature = np.array([2, -1, -1], np.int32), np.zeros(3, np.int32)
    graph = SegmentGraph(np.array([0, 1, 3]), np.ones(2, bool), successor, signature)
    found = Segmenter(tokens, fields, np.zeros((1, F))).run(graph, np.array([0, 2]), scores)
    assert found.log_z[0] == pytest.approx(log_z, rel=1e-12)
    np.testing.assert_allclose(found.marginals, expected, atol=1e-10)
