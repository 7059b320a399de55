"""The forward and backward kernels of a linear chain. `chain.py` describes their arrays."""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import helper, kernel, unsigned_range
from hcrf_core.base.simd import (
    WIDTH,
    Vector,
    add_to,
    extent,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    replace,
    smallest,
    splat,
    store,
)
from hcrf_core.lattice.semiring import (
    Semiring,
    from_score,
    inverse,
    is_scaled,
    plus,
    plus_scalar,
    times,
    to_probability,
    zero,
)

# Scaled probabilities are used only while transition scores are within `MAX_LINK` of zero and a
# position's scores are within `_MAX_SPREAD` of each other, so that no path that could matter later
# underflows. Messages are rescaled when they are a factor of `_DRIFT` away from 1.
MAX_LINK = 60.0
_MAX_SPREAD = 300.0
_DRIFT = 1e60

_AHEAD = 8  # Messages are prefetched this many positions ahead.
GROUP = 4  # Loops over the transition matrix are unrolled in groups of this many states.


class Links(NamedTuple):
    """A chain's start, end and transition scores, as values of one semiring."""

    start: Floats  # (S,)
    end: Floats  # (S,)
    step: Floats  # (S, S), [previous, current]
    back: Floats  # (S, S), [current, previous]
    blocks: Ints  # (B + 1,) offsets
    # (S / WIDTH, 2): for each vector of states, the range of groups of `GROUP` states that share a
    # block with it. Transitions from all other states are impossible and are skipped.
    reach: Ints


class Counts(NamedTuple):
    """The expected counts of each start state, end state and transition.

    Only training needs those of transitions. They are not counted if `step` has no rows.
    """

    start: Floats
    end: Floats
    step: Floats


@helper
def propagate(semiring: Semiring, source: Floats, matrix: Floats, reach: Ints, at: int) -> Vector:
    """Return entries `at:at + WIDTH` of `source @ matrix`, skipping the zeros between blocks."""
    even = odd = splat(zero(semiring))  # Two sums, so that each step need not wait for the last.
    for group in range(reach[at // WIDTH, 0], reach[at // WIDTH, 1]):
        for pair in range(2):
            j, k = _in_group(group, 2 * pair), _in_group(group, 2 * pair + 1)
            even = plus(semiring, even, times(semiring, source[j], load(matrix[j], at)))
            odd = plus(semiring, odd, times(semiring, source[k], load(matrix[k], at)))
    return plus(semiring, even, odd)


@helper
def count_steps(
    semiring: Semiring,
    links: Links,
    before: Floats,
    after: Vector,
    weight: Vector,
    at: int,
    out: Floats,
) -> None:
    """out[j, k] += weight[k] * before[j] * step[j, k] * after[k], for one vector of k.

    In scaled probabilities the factor `step` is left to `Chain.complete`.
    """
    for group in range(links.reach[at // WIDTH, 0], links.reach[at // WIDTH, 1] if len(out) else 0):
        for i in range(GROUP):
            j = _in_group(group, i)
            if is_scaled(semiring):
                add_to(out[j], at, before[j] * (after * weight))
            else:
                path = before[j] + load(links.step[j], at) + after
                add_to(out[j], at, to_probability(semiring, path) * weight)


@helper
def _in_group(group: int, i: int) -> np.uint64:
    return np.uint64(GROUP * group + i)


@kernel
def forward(
    semiring: Semiring,
    links: Links,
    scores: Floats,
    offsets: Ints,
    emit: Floats,
    alpha: Floats,
    z: Floats,
    log_scale: Floats,
) -> bool:
    """Fill `emit`, `alpha`, `z` and `log_scale`. Return False if scaling would lose precision.

    A block's true Z is the stored `z` times exp(log_scale).
    """
    for v in range(len(offsets) - 1):
        part = slice(offsets[v], offsets[v + 1])
        if not _forward_one(semiring, links, scores[part], emit[part], alpha[part], log_scale[v]):
            return False
        last = offsets[v + 1] - 1
        for b in range(len(links.blocks) - 1):
            if last < offsets[v]:  # An empty sequence has one path, with a score of 0.
                z[v, b] = 1.0 if is_scaled(semiring) else 0.0
                continue
            mass = zero(semiring)
            for s in unsigned_range(links.blocks[b], links.blocks[b + 1]):
                mass = plus_scalar(semiring, mass, times(semiring, alpha[last, s], links.end[s]))
            z[v, b] = mass
    return True


@helper
def _forward_one(
    semiring: Semiring, links: Links, scores: Floats, emit: Floats, alpha: Floats, log_scale: Floats
) -> bool:
    """Run the forward pass over one sequence.

    Every scaling factor is also applied to `emit`, so the backward pass needs none of its own.
    """
    T, S = scores.shape
    B = len(links.blocks) - 1
    for b in range(B):
        log_scale[b] = 0.0
    common = 0.0
    # alpha[t, k] = emit[t, k] * sum_j alpha[t-1, j] * step[j, k]
    for t in range(T):
        bottom, top = extent(scores[t], 0, S)
        if is_scaled(semiring) and B > 1 and top - bottom > _MAX_SPREAD:
            return False
        common += top
        low, high = splat(1.0), splat(1.0)
        for at in range(0, S, WIDTH):
            if t == 0:
                incoming = load(links.start, at)
            else:
                incoming = propagate(semiring, alpha[t - 1], links.step, links.reach, at)
            prefetch(alpha[t], at + _AHEAD * S)
            prefetch(emit[t], at + _AHEAD * S)
            emitted = from_score(semiring, load(scores[t], at) - top)
            reached = times(semiring, emitted, incoming)
            store(emit[t], at, emitted)
            store(alpha[t], at, reached)
            low, high = minimum(low, replace(reached, 0.0, 1.0)), maximum(high, reached)
        if is_scaled(semiring) and (smallest(low) < 1 / _DRIFT or largest(high) > _DRIFT):
            _rescale(links.blocks, emit[t], alpha[t], log_scale)
    for b in range(B):
        log_scale[b] += common
    return True


@helper
def _rescale(blocks: Ints, emit: Floats, alpha: Floats, log_scale: Floats) -> None:
    for b in range(len(blocks) - 1):
        mass = 0.0
        for s in unsigned_range(blocks[b], blocks[b + 1]):
            mass += alpha[s]
        if mass > 0:
            log_scale[b] += np.log(mass)
            for s in unsigned_range(blocks[b], blocks[b + 1]):
                emit[s] /= mass
                alpha[s] /= mass


@kernel
def backward(
    semiring: Semiring,
    links: Links,
    offsets: Ints,
    emit: Floats,
    alpha: Floats,
    z: Floats,
    weights: Floats,
    work: Floats,
    counts: Counts,
) -> None:
    """Overwrite `alpha` with the weighted marginals, and add the expected counts to `counts`."""
    S = alpha.shape[1]
    beta, ahead, weight = work[0], work[1], work[2]
    for s in range(S):
        beta[s], weight[s] = zero(semiring), 0.0
    for v in range(len(offsets) - 2, -1, -1):  # Memory is read fastest in one direction.
        first, last = offsets[v], offsets[v + 1] - 1
        for b in range(len(links.blocks) - 1):
            share = inverse(semiring, z[v, b])
            for s in unsigned_range(links.blocks[b], links.blocks[b + 1]):
                beta[s], weight[s] = times(semiring, links.end[s], share), weights[v, b]
        # beta[t-1, j] = sum_k step[j, k] * emit[t, k] * beta[t, k]
        for t in range(last, first - 1, -1):
            for at in range(0, S, WIDTH):
                prefetch(alpha[t], at - _AHEAD * S)
                prefetch(emit[t], at - _AHEAD * S)
                through = times(semiring, load(alpha[t], at), load(beta, at))
                marginal = to_probability(semiring, through) * load(weight, at)
                store(alpha[t], at, marginal)
                if t == last:
                    add_to(counts.end, at, marginal)
                if t == first:
                    add_to(counts.start, at, marginal)
                else:
                    after = times(semiring, load(emit[t], at), load(beta, at))
                    store(ahead, at, after)
                    count_steps(
                        semiring, links, alpha[t - 1], after, load(weight, at), at, counts.step
                    )
            for at in range(0, S if t > first else 0, WIDTH):
                store(beta, at, propagate(semiring, ahead, links.back, links.reach, at))
