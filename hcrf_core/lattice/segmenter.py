"""Exact inference with field boundaries unknown: log Z, marginals and the best labellings."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, sizes_of
from hcrf_core.base.jit import kernel
from hcrf_core.base.simd import WIDTH, aligned, padded, prefetch
from hcrf_core.lattice.chain import Chain
from hcrf_core.lattice.recursions import GROUP
from hcrf_core.lattice.search import Search, new_search, search_row
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.semimarkov import (
    MAX_BOUNDARY,
    Expected,
    Lattice,
    Messages,
    Projection,
    backward,
    forward,
)
from hcrf_core.lattice.semiring import BEST, LOG, SCALED, Semiring


class Segmented(NamedTuple):
    log_z: Floats  # (rows,)
    marginals: Floats  # laid out as the scores are
    expected: Expected
    best: Search


class Segmenter:
    """A semi-Markov CRF, with a token chain inside each field and a field chain between fields.

    `signature_scores` is float64 (signatures, field labels); `segment_graph.py` defines signatures.
    Time and space are linear in the number of tokens.
    """

    def __init__(self, tokens: Chain, fields: Chain, signature_scores: Floats) -> None:
        self._tokens, self._fields = tokens, fields
        self._field_of = tuple(tokens.block_of.tolist())
        self._closing = np.tile(tokens.links(LOG).end, (len(signature_scores), 1))
        self._closing[:, : len(tokens.block_of)] += signature_scores[:, tokens.block_of]
        self._headroom = float(
            MAX_BOUNDARY - 3 * tokens.largest - fields.largest - np.abs(signature_scores).max()
        )

    def run(self, graph: SegmentGraph, offsets: Ints, scores: Floats, k: int = 0) -> Segmented:
        """Run forward-backward on each row, and find its k best labellings if `k` is not 0.

        Row `r` is the tokens `offsets[r]:offsets[r + 1]` of `graph`.

        `scores`, float64 (tokens, S + 2F), starts at token `offsets[0]`. Only state scores may be
        -inf. A search needs the graph of all segmentations, and does not count transitions.
        """
        S, F = self._tokens.width, self._fields.width
        assert scores.shape == (offsets[-1] - offsets[0], S + 2 * F)
        assert offsets[-1] <= len(graph.can_begin)
        T = int(sizes_of(offsets).max(initial=0))
        nodes = int(sizes_of(graph.nodes[offsets]).max(initial=0))
        shapes = [(T, S + 2 * F), (T,), (T, F), (T, F), (T, S), *[(nodes, S)] * 3, (2, S), (2, F)]
        messages = Messages(*(aligned(*shape) for shape in shapes))
        log_z, marginals = np.zeros(len(offsets) - 1), aligned(*scores.shape)
        for semiring in (SCALED, LOG) if self._headroom > 0 else (LOG,):
            closing = np.exp(self._closing) if semiring is SCALED else self._closing
            links = self._tokens.links(semiring), self._fields.links(semiring)
            lattice = Lattice(
                *links, closing, *_projections(self._field_of, semiring is SCALED), self._headroom
            )
            counts = self._tokens.no_counts(not k), self._fields.no_counts(not k)
            expected = Expected(*counts, aligned(*closing.shape, value=0.0))
            best = new_search(self._fields.links(BEST), len(log_z), len(scores), T, k)
            if _run(
                semiring,
                lattice,
                graph,
                offsets,
                scores,
                messages,
                log_z,
                marginals,
                expected,
                best,
            ):
                break
        self._tokens.complete(semiring, expected.tokens)
        self._fields.complete(semiring, expected.fields)
        expected.tokens.end[:] = expected.closing.sum(axis=0)
        return Segmented(log_z, marginals, expected, best)


@lru_cache(maxsize=16)
def _projections(field_of: tuple[int, ...], scaled: bool) -> tuple[Projection, Projection]:
    """Return the projections from field labels to their states, and from states to labels."""
    member = np.zeros((padded(field_of[-1] + 1), padded(len(field_of))), bool)
    member[field_of, np.arange(len(field_of))] = True

    def projection(ones: Bools) -> Projection:
        matrix = aligned(*ones.shape)
        matrix[:] = ones if scaled else np.where(ones, 0.0, -np.inf)
        used = ones.reshape(len(ones) // GROUP, GROUP, -1, WIDTH).max(axis=(1, 3))
        reach = [used.argmax(axis=0), len(used) - used[::-1].argmax(axis=0)]
        return Projection(matrix, np.stack(reach, axis=1))

    return projection(member), projection(member.T)


@kernel
def _run(
    semiring: Semiring,
    lattice: Lattice,
    graph: SegmentGraph,
    offsets: Ints,
    scores: Floats,
    messages: Messages,
    log_z: Floats,
    marginals: Floats,
    expected: Expected,
    best: Search,
) -> bool:
    for row in range(len(offsets) - 1):
        first = offsets[row]
        low, high = first - offsets[0], offsets[row + 1] - offsets[0]
        if low == high:
            continue
        for at in range(0, (high - low) * marginals.shape[1], WIDTH):
            prefetch(marginals[low], at)
        log_z[row] = forward(semiring, lattice, graph, first, scores[low:high], messages)
        if np.isnan(log_z[row]):
            return False
        backward(semiring, lattice, graph, first, messages, marginals[low:high], expected)
        if len(best.labels):
            own = marginals[low:high]
            search_row(semiring, lattice, graph, messages, own, row, first, low, log_z[row], best)
    return True
