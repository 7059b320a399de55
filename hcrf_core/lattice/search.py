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
from hcrf_core.base.jit import helper, span
from hcrf_core.base.simd import WIDTH, load, splat, store, total
from hcrf_core.lattice.recursions import Links, carry
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.semimarkov import Lattice, Messages
from hcrf_core.lattice.semiring import (
    Ring,
    is_scaled,
    plus_one,
    times,
    to_probability,
    to_score,
    zero,
)
from hcrf_core.lattice.viterbi import rank_of

_FIRST_THRESHOLD = 1e-2
_START, _END, _LABEL, _SIBLING = range(4)


class Search(NamedTuple):
    """Work space for one row, and the results for all."""

    fields: Links  # as scores
    candidates: Ints  # (room, 4): start, end, label, the previous candidate with the same end
    weights: Floats  # (room, 2): score, marginal
    last_ending: Ints  # (T + 1,): the last candidate with each end
    ranking: Floats  # (room + 1, k): the best scores of paths that end in each candidate
    trail: Ints  # (room + 1, k, 2): the candidate before it on each, and that path's rank
    labels: Ints  # (k, tokens): a field's label at its first token, -1 elsewhere
    confidences: Floats  # (k, tokens): the field's marginal, at the same places
    probabilities: Floats  # (rows, k): 0 where labellings run out


def new_search(fields: Links, rows: int, tokens: int, longest: int, k: int) -> Search:
    room = (round(1 / _FIRST_THRESHOLD) + 2) * longest + 2048 if k else 0
    return Search(
        fields,
        np.empty((room, 4), np.int64),
        np.empty((room, 2)),
        np.empty(longest + 1, np.int64),
        np.empty((room + 1, k)),
        np.empty((room + 1, k, 2), np.int32),
        np.full((k, tokens), -1),
        np.zeros((k, tokens)),
        np.zeros((rows, k)),
    )


@helper
def search_row(
    ring: Ring,
    lattice: Lattice,
    lanes: SegmentGraph,
    m: Messages,
    row: int,
    first: int,
    out: int,
    T: int,
    log_z: float,
    search: Search,
) -> None:
    """Write a row's results from token `out` on, given its forward and backward messages."""
    threshold, floor = _FIRST_THRESHOLD, min(1e-3, T * T * 1e-10)
    while True:
        count = _find_candidates(ring, lattice, lanes, m, first, T, threshold, search)
        if count < 0:
            return
        _rank_paths(search, count, T)
        for rank in range(len(search.labels)):
            search.probabilities[row, rank] = min(1.0, np.exp(search.ranking[count, rank] - log_z))
            _trace(search, count, rank, out, T)
        least = search.probabilities[row, -1]
        if least >= threshold or threshold <= floor:
            return
        threshold = max(0.999 * least, 0.03 * threshold, floor)


@helper
def _find_candidates(
    ring: Ring,
    lattice: Lattice,
    lanes: SegmentGraph,
    m: Messages,
    first: int,
    T: int,
    threshold: float,
    search: Search,
) -> int:
    """List the segments that reach `threshold`, by start. Returns how many, or -1 if too many.

    Each token's likeliest one-token segment is listed too, so that there is always a path.
    """
    tokens, base = lattice.tokens, lanes.slots[first]
    S, F = len(tokens.start), len(lattice.fields.start)
    count = 0
    for start in range(T):
        slot = lanes.slots[first + start] - base
        alpha, lane, ending = m.alpha[slot], m.states[0], m.states[1]
        for t in range(start, T):
            closing, following = lattice.closing[lanes.kind[base + slot]], lanes.onward[base + slot]
            ends, goes_on = splat(0.0), splat(0.0)
            for at in range(0, S, WIDTH):
                done = times(ring, load(alpha, at), load(closing, at))
                store(ending, at, done)
                ends = ends + to_probability(ring, times(ring, done, load(m.leaving[t], at)))
                if following >= 0:
                    onward = times(ring, load(alpha, at), load(m.onward[following - base], at))
                    goes_on = goes_on + to_probability(ring, onward)
            listed = count
            for f in range(len(tokens.blocks) - 1 if t == start or total(ends) >= threshold else 0):
                inside = _sum_block(ring, tokens.blocks, f, ending)
                marginal = times(ring, inside, m.leaving[t, tokens.blocks[f]])
                marginal = marginal if is_scaled(ring) else np.exp(marginal)
                has_spare = count > listed and search.weights[count - 1, 1] < threshold
                if has_spare and marginal > search.weights[count - 1, 1]:
                    count -= 1
                elif marginal < threshold and (t > start or count > listed):
                    continue
                if count == len(search.candidates):
                    return -1
                # The weight, for now, leaves out the scaling between the segment's ends.
                found = search.candidates[count]
                found[_START], found[_END], found[_LABEL] = start, t + 1, f
                search.weights[count, 0] = times(ring, inside, m.emit[t, S + F + f])
                search.weights[count, 1] = marginal
                count += 1
            if total(goes_on) < threshold:
                break
            for at in range(0, S, WIDTH):
                store(ending, at, carry(ring, alpha, tokens.step, tokens.reach, at))
            for at in range(0, S, WIDTH):
                store(lane, at, times(ring, load(ending, at), load(m.emit[t + 1], at)))
            alpha, slot = lane, following - base
    for c in range(count):
        start, end, f = search.candidates[c, 0], search.candidates[c, 1], search.candidates[c, 2]
        scaling = m.log_scale[end - 1] - (m.log_scale[start - 1] if start else 0.0)
        weight, way_in = search.weights[c, 0], m.entering[start, f]
        possible = weight != zero(ring)
        search.weights[c, 0] = (
            to_score(ring, weight) - to_score(ring, way_in) + scaling if possible else -1e300
        )
    return count


@helper
def _sum_block(ring: Ring, blocks: Ints, block: int, values: Floats) -> float:
    result = values[blocks[block]]
    for s in span(blocks[block] + 1, blocks[block + 1]):
        result = plus_one(ring, result, values[s])
    return result


@helper
def _rank_paths(search: Search, count: int, T: int) -> None:
    """Fill `ranking` and `trail`. Entry `count` stands for the end of the row."""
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
                place = rank_of(ranking[c], score)
                if place == k:
                    break
                for r in range(k - 1, place, -1):
                    ranking[c, r] = ranking[c, r - 1]
                    trail[c, r, 0], trail[c, r, 1] = trail[c, r - 1, 0], trail[c, r - 1, 1]
                ranking[c, place], trail[c, place, 0], trail[c, place, 1] = score, before, rank
            before = candidates[before, _SIBLING]
        if c < count:
            candidates[c, _SIBLING] = search.last_ending[candidates[c, _END]]
            search.last_ending[candidates[c, _END]] = c


@helper
def _trace(search: Search, count: int, rank: int, first: int, T: int) -> None:
    for t in range(first, first + T):
        search.labels[rank, t] = -1
    c, r = search.trail[count, rank, 0], search.trail[count, rank, 1]
    while c >= 0:
        at = first + search.candidates[c, _START]
        search.labels[rank, at] = search.candidates[c, _LABEL]
        search.confidences[rank, at] = min(1.0, search.weights[c, 1])
        c, r = search.trail[c, r, 0], search.trail[c, r, 1]
