"""The k most probable ways to cut one row into labelled fields, token labels summed out.

A dynamic program over all segments would be quadratic in the tokens. But a labelling is no more
probable than any of its fields, so only segments whose marginal reaches a threshold are candidates.
If the k-th best labelling among them reaches the threshold too, the answer is exact; if not, the
threshold is lowered. It stops at T^2 / 10^10, or when the candidates fill their table, which keeps
the time linear: labellings less probable than that may be passed over.
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import helper, unsigned_range
from hcrf_core.base.simd import WIDTH, load, splat, store, total
from hcrf_core.lattice.recursions import Links, propagate
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.semimarkov import Lattice, Messages
from hcrf_core.lattice.semiring import (
    Semiring,
    is_scaled,
    plus_scalar,
    times,
    to_probability,
    to_score,
    zero,
)
from hcrf_core.lattice.viterbi import rank_of

_QUICK_THRESHOLD, _FIRST_THRESHOLD = 0.1, 1e-2
_START, _END, _LABEL, _SIBLING = range(4)


class Search(NamedTuple):
    """Work space for one row, and the results for all."""

    fields: Links  # the field chain, in log space
    candidates: Ints  # (capacity, 4): start, end, label, the previous candidate with the same end
    weights: Floats  # (capacity, 2): score, marginal
    last_ending: Ints  # (T + 1,): the last candidate with each end
    ranking: Floats  # (capacity + 1, k): the best scores of paths that end in each candidate
    trail: Ints  # (capacity + 1, k, 2): the candidate before it on each, and that path's rank
    labels: Ints  # (k, tokens): a field's label at its first token, -1 elsewhere
    confidences: Floats  # (k, tokens): the field's marginal, at its first token
    probabilities: Floats  # (rows, k): 0 where labellings run out


def new_search(fields: Links, rows: int, tokens: int, longest: int, k: int) -> Search:
    capacity = (round(1 / _FIRST_THRESHOLD) + 2) * longest + 2048 if k else 0
    return Search(
        fields,
        np.empty((capacity, 4), np.int64),
        np.empty((capacity, 2)),
        np.empty(longest + 1, np.int64),
        np.empty((capacity + 1, k)),
        np.empty((capacity + 1, k, 2), np.int32),
        np.full((k, tokens), -1),
        np.zeros((k, tokens)),
        np.zeros((rows, k)),
    )


@helper
def search_row(
    semiring: Semiring,
    lattice: Lattice,
    graph: SegmentGraph,
    m: Messages,
    marginals: Floats,
    row: int,
    first: int,
    out: int,
    log_z: float,
    search: Search,
) -> None:
    """Write a row's results from token `out` on, given its forward and backward messages."""
    T = len(marginals)
    # Most rows are settled by a first round with few candidates, which may find no path at all.
    threshold, floor, quick = _QUICK_THRESHOLD, min(1e-3, T * T * 1e-10), True
    while True:
        likely = marginals if quick else marginals[:0]
        count = _find_candidates(semiring, lattice, graph, m, likely, first, T, threshold, search)
        if count < 0:
            return
        _rank_paths(search, count, T)
        for rank in range(len(search.labels)):
            search.probabilities[row, rank] = min(1.0, np.exp(search.ranking[count, rank] - log_z))
            _trace(search, count, rank, out, T)
        least = search.probabilities[row, -1]
        if least >= threshold or threshold <= floor:
            return
        lowest = _FIRST_THRESHOLD if quick else 0.03 * threshold
        threshold, quick = max(0.999 * least, lowest, floor), False


@helper
def _find_candidates(
    semiring: Semiring,
    lattice: Lattice,
    graph: SegmentGraph,
    m: Messages,
    marginals: Floats,
    first: int,
    T: int,
    threshold: float,
    search: Search,
) -> int:
    """List the segments that reach `threshold`, by start. Returns how many, or -1 if too many.

    Each token's likeliest one-token segment is listed too, so that there is always a path. But if
    the row's `marginals` are given, tokens at which a field is unlikely to begin are passed over.
    """
    tokens, base = lattice.tokens, graph.nodes[first]
    S, F = len(tokens.start), len(lattice.fields.start)
    count = 0
    for start in range(T):
        if len(marginals) and _sum(marginals[start], S, S + F) < threshold:
            continue
        node = graph.nodes[first + start] - base
        alpha, advanced, ending = m.alpha[node], m.states[0], m.states[1]
        for t in range(start, T):
            closing, following = (
                lattice.closing[graph.signature[base + node]],
                graph.successor[base + node],
            )
            ends, goes_on = splat(0.0), splat(0.0)
            for at in range(0, S, WIDTH):
                done = times(semiring, load(alpha, at), load(closing, at))
                store(ending, at, done)
                ends = ends + to_probability(
                    semiring, times(semiring, done, load(m.leaving[t], at))
                )
                if following >= 0:
                    onward = times(semiring, load(alpha, at), load(m.onward[following - base], at))
                    goes_on = goes_on + to_probability(semiring, onward)
            listed = count
            for f in range(len(tokens.blocks) - 1 if t == start or total(ends) >= threshold else 0):
                inside = _sum_block(semiring, tokens.blocks, f, ending)
                marginal = times(semiring, inside, m.leaving[t, tokens.blocks[f]])
                marginal = marginal if is_scaled(semiring) else np.exp(marginal)
                has_spare = count > listed and search.weights[count - 1, 1] < threshold
                if has_spare and marginal > search.weights[count - 1, 1]:
                    count -= 1
                elif marginal < threshold and (t > start or count > listed):
                    continue
                if count == len(search.candidates):
                    return -1
                # The loop at the end turns this into a score, and undoes the scaling.
                found = search.candidates[count]
                found[_START], found[_END], found[_LABEL] = start, t + 1, f
                search.weights[count, 0] = times(semiring, inside, m.emit[t, S + F + f])
                search.weights[count, 1] = marginal
                count += 1
            if total(goes_on) < threshold:
                break
            for at in range(0, S, WIDTH):
                store(ending, at, propagate(semiring, alpha, tokens.step, tokens.reach, at))
            for at in range(0, S, WIDTH):
                store(advanced, at, times(semiring, load(ending, at), load(m.emit[t + 1], at)))
            alpha, node = advanced, following - base
    for c in range(count):
        start, end, f = search.candidates[c, 0], search.candidates[c, 1], search.candidates[c, 2]
        scaling = m.log_scale[end - 1] - (m.log_scale[start - 1] if start else 0.0)
        weight, way_in = search.weights[c, 0], m.entering[start, f]
        possible = weight != zero(semiring)
        search.weights[c, 0] = (
            to_score(semiring, weight) - to_score(semiring, way_in) + scaling
            if possible
            else -1e300
        )
    return count


@helper
def _sum(values: Floats, start: int, stop: int) -> float:
    sums = splat(0.0)
    for at in range(start, stop, WIDTH):
        sums = sums + load(values, at)
    return total(sums)


@helper
def _sum_block(semiring: Semiring, blocks: Ints, block: int, values: Floats) -> float:
    result = values[blocks[block]]
    for s in unsigned_range(blocks[block] + 1, blocks[block + 1]):
        result = plus_scalar(semiring, result, values[s])
    return result


@helper
def _rank_paths(search: Search, count: int, T: int) -> None:
    """Run k-best Viterbi over the candidates, filling `ranking` and `trail`.

    The extra entry at index `count` stands for the end of the row.
    """
    fields, candidates, ranking, trail = (
        search.fields,
        search.candidates,
        search.ranking,
        search.trail,
    )
    k = ranking.shape[1]
    for end in range(T + 1):
        search.last_ending[end] = -1
    # ranking[c] = score[c] + the k best of ranking[b] + step[b, c], over b that end where c starts
    for c in range(count + 1):
        start, own = (candidates[c, _START], search.weights[c, 0]) if c < count else (T, 0.0)
        links = fields.back[candidates[c, _LABEL]] if c < count else fields.end
        for r in range(k):
            ranking[c, r], trail[c, r, 0] = -np.inf, -1
        if start == 0:
            ranking[c, 0] = fields.start[candidates[c, _LABEL]] + own
        before = search.last_ending[start]
        while before >= 0:
            for rank in range(k):
                score = ranking[before, rank] + links[candidates[before, _LABEL]] + own
                position = rank_of(ranking[c], score)
                if position == k:
                    break
                for r in range(k - 1, position, -1):
                    ranking[c, r] = ranking[c, r - 1]
                    trail[c, r, 0], trail[c, r, 1] = trail[c, r - 1, 0], trail[c, r - 1, 1]
                ranking[c, position], trail[c, position, 0], trail[c, position, 1] = (
                    score,
                    before,
                    rank,
                )
            before = candidates[before, _SIBLING]
        if c < count:
            candidates[c, _SIBLING] = search.last_ending[candidates[c, _END]]
            search.last_ending[candidates[c, _END]] = c


@helper
def _trace(search: Search, count: int, rank: int, first: int, T: int) -> None:
    """Follow the back-pointers of the labelling of this rank, and write out its fields."""
    for t in range(first, first + T):
        search.labels[rank, t] = -1
    c, r = search.trail[count, rank, 0], search.trail[count, rank, 1]
    while c >= 0:
        at = first + search.candidates[c, _START]
        search.labels[rank, at] = search.candidates[c, _LABEL]
        search.confidences[rank, at] = min(1.0, search.weights[c, 1])
        c, r = search.trail[c, r, 0], search.trail[c, r, 1]
