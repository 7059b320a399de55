"""The k best paths through a `chain`."""

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.jit import helper, kernel, unsigned_range
from hcrf_core.base.simd import WIDTH, load, store
from hcrf_core.lattice.recursions import Links, propagate
from hcrf_core.lattice.semiring import BEST


@helper
def rank_of(ranking: Floats, score: float) -> int:
    """Return the index at which to insert `score` into a descending list, after any ties."""
    position = len(ranking)
    while position and ranking[position - 1] < score:
        position -= 1
    return position


@kernel
def best(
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
    """Find the k best paths by a Viterbi forward pass and a backward beam search of width k.

    The forward pass gives the exact best score of any prefix, so the beam ranks each suffix by its
    best complete path and loses none of the k best. `beam` holds the suffixes' scores, and `trail`
    holds each one's first state and the rank of the suffix that follows it.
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
                    incoming = propagate(BEST, alpha[t - 1], links.step, links.reach, at)
                store(alpha[t], at, incoming + load(scores[first + t], at))
        alive, tails[0] = 1, 0.0
        for t in range(T - 1, -1, -1):
            for r in range(k):
                ranking[r] = -np.inf
            found = 0
            for parent in range(alive):
                onward = links.end if t == T - 1 else links.back[trail[t + 1, parent, 0]]
                for s in unsigned_range(low, high):
                    tail = tails[parent] + onward[s]
                    position = rank_of(ranking, alpha[t, s] + tail)
                    if position < k:
                        for r in range(k - 1, position, -1):
                            ranking[r], new_tails[r] = ranking[r - 1], new_tails[r - 1]
                            trail[t, r, 0], trail[t, r, 1] = trail[t, r - 1, 0], trail[t, r - 1, 1]
                        ranking[position] = alpha[t, s] + tail
                        new_tails[position] = tail + scores[first + t, s]
                        trail[t, position, 0], trail[t, position, 1] = s, parent
                        found += 1
            alive, tails, new_tails = min(found, k), new_tails, tails
        for rank in range(alive):
            r = rank
            for t in range(T):
                paths[rank, first + t], r = trail[t, r, 0], trail[t, r, 1]
