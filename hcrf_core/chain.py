"""Exact inference on chains of states: the paper's junction tree (its section 3.4).

Given a field's label its tokens form a plain chain, and all that the field tells its neighbours is
one number per label. So one routine serves twice. The token chain has a *block* of states for each
field label, and no path leaves its block. The field chain has one block, of field labels.

Sizes: N positions in V sequences, S states padded to the vector width, B blocks. Sequence `v` is
rows `offsets[v]:offsets[v + 1]` of `scores`, float64 (N, S), with -inf for a forbidden state and
for padding. Time is O(N x the sum of squared block sizes); work space is O(S x longest sequence).
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.arrays import Floats, Ints, owners, sizes_of
from hcrf_core.jit import helper, kernel, span
from hcrf_core.semiring import (
    BEST,
    LOG,
    SCALED,
    Ring,
    from_score,
    inverse,
    is_scaled,
    plus,
    plus_one,
    times,
    to_probability,
    to_score,
    zero,
)
from hcrf_core.simd import (
    WIDTH,
    Vector,
    add_to,
    aligned,
    extent,
    largest,
    load,
    maximum,
    minimum,
    padded,
    replace,
    smallest,
    splat,
    store,
)

# Within these bounds nothing that could matter later underflows in scaled probabilities.
_MAX_LINK = 60.0
_MAX_SPREAD = 300.0
_DRIFT = 1e60

_GROUP = 4  # Products with the steps are unrolled over this many states.


class Links(NamedTuple):
    """A chain as kernels see it, in one ring."""

    start: Floats  # (S,)
    end: Floats  # (S,)
    step: Floats  # (S, S), [previous, current]
    back: Floats  # (S, S), [current, previous]
    blocks: Ints  # (B + 1,) offsets
    reach: Ints  # (S / WIDTH, 2): the groups of states that share a block with any of a vector's


class Counts(NamedTuple):
    """Expected uses of a chain's scores."""

    start: Floats
    end: Floats
    step: Floats


class Chain:
    """Finite scores for a sequence's first state, its last, and each step inside a block."""

    def __init__(self, start: Floats, end: Floats, step: Floats, blocks: Ints) -> None:
        size = len(start)
        self.blocks = blocks
        self.width = padded(size)
        self.block_of = owners(blocks)
        self.largest = max(np.abs(part).max() for part in (start, end, step))
        table, scaled = aligned(2, 2 + 2 * self.width, self.width, value=-np.inf)
        table[0, :size], table[1, :size] = start, end
        table[2 : 2 + size, :size] = np.where(
            self.block_of[:, None] == self.block_of, step, -np.inf
        )
        table[2 + self.width :] = table[2 : 2 + self.width].T
        firsts = np.arange(0, size, WIDTH)
        lasts = np.minimum(firsts + WIDTH, size) - 1
        reach = np.stack([blocks[self.block_of[firsts]], blocks[self.block_of[lasts] + 1]], axis=1)
        reach = (reach + np.array([0, _GROUP - 1])) // _GROUP
        np.exp(np.minimum(table, 700), out=scaled)
        self._links = [
            Links(t[0], t[1], t[2 : 2 + self.width], t[2 + self.width :], blocks, reach)
            for t in (table, scaled)
        ]
        self._rings = (SCALED, LOG) if self.largest <= _MAX_LINK else (LOG,)

    def links(self, ring: Ring) -> Links:
        return self._links[ring is SCALED]

    def pad(self, scores: Floats) -> Floats:
        """Scores by state, widened as the other methods need them."""
        wide = aligned(len(scores), self.width, value=-np.inf)
        wide[:, : scores.shape[1]] = scores
        return wide

    def no_counts(self) -> Counts:
        table = aligned(2 + self.width, self.width, value=0.0)
        return Counts(table[0], table[1], table[2:])

    def complete(self, ring: Ring, counts: Counts) -> None:
        """Finish the counts that `count_steps` began."""
        if ring is SCALED:
            np.multiply(counts.step, self.links(ring).step, out=counts.step)

    def log_z(self, scores: Floats, offsets: Ints) -> Floats:
        """(V, B): the log of the summed weight of each block's paths; 0 for an empty sequence."""
        return self._sum(scores, offsets, np.empty((0, 0)))[0]

    def marginals(
        self, scores: Floats, offsets: Ints, weights: Floats | None = None
    ) -> tuple[Floats, Floats, Counts]:
        """`log_z`, and the gradients of `sum(weights * log_z)` by `scores` and by the links.

        With weights of one, the default, these are P(state | block) and expected counts.
        """
        if weights is None:
            weights = np.ones((len(offsets) - 1, len(self.blocks) - 1))
        return self._sum(scores, offsets, weights)

    def best(self, scores: Floats, offsets: Ints, blocks: Ints, k: int = 1) -> tuple[Ints, Floats]:
        """The k best paths of each sequence inside its given block.

        Returns their states, (k, N), and scores, (V, k), best first, -inf where paths run out.
        """
        longest = self._check(scores, offsets)
        paths = np.zeros((k, len(scores)), np.int64)
        totals = np.full((len(offsets) - 1, k), -np.inf)
        # `carry` reads other blocks' entries too, where a leftover NaN would spread.
        alpha, beam = aligned(longest, self.width, value=-np.inf), np.empty((2, k))
        trail = np.empty((longest, k, 2), np.int64)
        _best(self.links(BEST), scores, offsets, blocks, alpha, beam, trail, paths, totals)
        return paths, totals

    def _check(self, scores: Floats, offsets: Ints) -> int:
        assert scores.shape[1] == self.width and offsets[-1] <= len(scores)
        return int(sizes_of(offsets).max(initial=0))

    def _sum(self, scores: Floats, offsets: Ints, weights: Floats) -> tuple[Floats, Floats, Counts]:
        work = aligned(2, self._check(scores, offsets) + 2, self.width)
        log_z = np.zeros((len(offsets) - 1, len(self.blocks) - 1))
        marginals = aligned(len(scores) if len(weights) else 0, self.width)
        for ring in self._rings:
            counts = self.no_counts()
            links = self.links(ring)
            if _sum(ring, links, scores, offsets, weights, work, log_z, marginals, counts):
                break
        self.complete(ring, counts)
        return log_z, marginals, counts


@helper
def carry(ring: Ring, source: Floats, matrix: Floats, reach: Ints, at: int) -> Vector:
    """One vector of the product `source @ matrix`, skipping the zeros between blocks."""
    even = odd = splat(zero(ring))  # Two sums, so that each step need not wait for the last.
    for group in range(reach[at // WIDTH, 0], reach[at // WIDTH, 1]):
        for pair in range(2):
            j, k = _in_group(group, 2 * pair), _in_group(group, 2 * pair + 1)
            even = plus(ring, even, times(ring, source[j], load(matrix[j], at)))
            odd = plus(ring, odd, times(ring, source[k], load(matrix[k], at)))
    return plus(ring, even, odd)


@helper
def count_steps(
    ring: Ring, links: Links, before: Floats, after: Vector, weight: Vector, at: int, out: Floats
) -> None:
    """out[j, k] += weight[k] * before[j] * step[j, k] * after[k], for one vector of k.

    In scaled probabilities the factor `step` is left to `Chain.complete`.
    """
    for group in range(links.reach[at // WIDTH, 0], links.reach[at // WIDTH, 1]):
        for i in range(_GROUP):
            j = _in_group(group, i)
            if is_scaled(ring):
                add_to(out[j], at, before[j] * (after * weight))
            else:
                path = before[j] + load(links.step[j], at) + after
                add_to(out[j], at, to_probability(ring, path) * weight)


@helper
def _in_group(group: int, i: int) -> np.uint64:
    return np.uint64(_GROUP * group + i)


@helper
def _forward(
    ring: Ring, links: Links, scores: Floats, emit: Floats, alpha: Floats, log_scale: Floats
) -> bool:
    """Fill `emit` and `alpha`, and say whether the ring was exact.

    A block's true alpha is the one stored times exp(log_scale). Every scaling is folded into
    `emit`, so the backward pass needs none of its own.
    """
    T, S = scores.shape
    B = len(links.blocks) - 1
    for b in range(B):
        log_scale[b] = 0.0
    common = 0.0
    # alpha[t, k] = emit[t, k] * sum_j alpha[t-1, j] * step[j, k]
    for t in range(T):
        bottom, top = extent(scores[t], 0, S)
        if is_scaled(ring) and B > 1 and top - bottom > _MAX_SPREAD:
            return False
        common += top
        low, high = splat(1.0), splat(1.0)
        for at in range(0, S, WIDTH):
            if t == 0:
                incoming = load(links.start, at)
            else:
                incoming = carry(ring, alpha[t - 1], links.step, links.reach, at)
            emitted = from_score(ring, load(scores[t], at) - top)
            reached = times(ring, emitted, incoming)
            store(emit[t], at, emitted)
            store(alpha[t], at, reached)
            low, high = minimum(low, replace(reached, 0.0, 1.0)), maximum(high, reached)
        if is_scaled(ring) and (smallest(low) < 1 / _DRIFT or largest(high) > _DRIFT):
            _rescale(links.blocks, emit[t], alpha[t], log_scale)
    for b in range(B):
        log_scale[b] += common
    return True


@helper
def _rescale(blocks: Ints, emit: Floats, alpha: Floats, log_scale: Floats) -> None:
    for b in range(len(blocks) - 1):
        mass = 0.0
        for s in span(blocks[b], blocks[b + 1]):
            mass += alpha[s]
        if mass > 0:
            log_scale[b] += np.log(mass)
            for s in span(blocks[b], blocks[b + 1]):
                emit[s] /= mass
                alpha[s] /= mass


@kernel
def _sum(
    ring: Ring,
    links: Links,
    scores: Floats,
    offsets: Ints,
    weights: Floats,
    work: Floats,
    log_z: Floats,
    marginals: Floats,
    counts: Counts,
) -> bool:
    """Forward, and backward too if there are `weights`. False if the ring was not exact."""
    S = scores.shape[1]
    emit, alpha = work[0], work[1]
    beta, ahead, weight = emit[-1], emit[-2], alpha[-1]
    for s in range(S):
        beta[s], weight[s] = zero(ring), 0.0
    for v in range(len(offsets) - 1):
        first, T = offsets[v], offsets[v + 1] - offsets[v]
        if T == 0:
            continue
        if not _forward(ring, links, scores[first : first + T], emit, alpha, log_z[v]):
            return False
        for b in range(len(links.blocks) - 1):
            z = zero(ring)
            for s in span(links.blocks[b], links.blocks[b + 1]):
                z = plus_one(ring, z, times(ring, alpha[T - 1, s], links.end[s]))
            log_z[v, b] += to_score(ring, z)
            if len(weights):
                share = inverse(ring, z)
                for s in span(links.blocks[b], links.blocks[b + 1]):
                    beta[s], weight[s] = times(ring, links.end[s], share), weights[v, b]
        if len(weights) == 0:
            continue
        # beta[t-1, j] = sum_k step[j, k] * emit[t, k] * beta[t, k]
        for t in range(T - 1, -1, -1):
            for at in range(0, S, WIDTH):
                through = times(ring, load(alpha[t], at), load(beta, at))
                marginal = to_probability(ring, through) * load(weight, at)
                store(marginals[first + t], at, marginal)
                if t == T - 1:
                    add_to(counts.end, at, marginal)
                if t == 0:
                    add_to(counts.start, at, marginal)
                else:
                    after = times(ring, load(emit[t], at), load(beta, at))
                    store(ahead, at, after)
                    count_steps(ring, links, alpha[t - 1], after, load(weight, at), at, counts.step)
            for at in range(0, S if t else 0, WIDTH):
                store(beta, at, carry(ring, ahead, links.back, links.reach, at))
    return True


@helper
def rank_of(ranking: Floats, score: float) -> int:
    """Where `score` belongs in a descending ranking, after its equals; its length if nowhere."""
    place = len(ranking)
    while place and ranking[place - 1] < score:
        place -= 1
    return place


@kernel
def _best(
    links: Links,
    scores: Floats,
    offsets: Ints,
    blocks: Ints,
    alpha: Floats,
    beam: Floats,
    trail: Ints,
    paths: Ints,
    totals: Floats,
) -> None:
    """Max-sum forward, then a backward beam of the k best endings.

    The forward pass knows the best way into every ending, so a beam of k loses none of the k best.
    """
    tails, new_tails = beam[0], beam[1]
    k = len(tails)
    for v in range(len(offsets) - 1):
        first, T = offsets[v], offsets[v + 1] - offsets[v]
        low, high = links.blocks[blocks[v]], links.blocks[blocks[v] + 1]
        ranking = totals[v]
        if T == 0:
            ranking[0] = 0.0
        # alpha[t, k] = scores[t, k] + max_j alpha[t-1, j] + step[j, k]
        for t in range(T):
            for at in range(low - low % WIDTH, high, WIDTH):
                if t == 0:
                    incoming = load(links.start, at)
                else:
                    incoming = carry(BEST, alpha[t - 1], links.step, links.reach, at)
                store(alpha[t], at, incoming + load(scores[first + t], at))
        alive, tails[0] = 1, 0.0
        for t in range(T - 1, -1, -1):
            for r in range(k):
                ranking[r] = -np.inf
            found = 0
            for parent in range(alive):
                onward = links.end if t == T - 1 else links.back[trail[t + 1, parent, 0]]
                for s in span(low, high):
                    tail = tails[parent] + onward[s]
                    place = rank_of(ranking, alpha[t, s] + tail)
                    if place < k:
                        for r in range(k - 1, place, -1):
                            ranking[r], new_tails[r] = ranking[r - 1], new_tails[r - 1]
                            trail[t, r, 0], trail[t, r, 1] = trail[t, r - 1, 0], trail[t, r - 1, 1]
                        ranking[place] = alpha[t, s] + tail
                        new_tails[place] = tail + scores[first + t, s]
                        trail[t, place, 0], trail[t, place, 1] = s, parent
                        found += 1
            alive, tails, new_tails = min(found, k), new_tails, tails
        for rank in range(alive):
            r = rank
            for t in range(T):
                paths[rank, first + t], r = trail[t, r, 0], trail[t, r, 1]
