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

from hcrf_core.base.arrays import Floats, Ints, owners, sizes_of
from hcrf_core.base.simd import WIDTH, add_rows, aligned, padded
from hcrf_core.lattice import recursions, viterbi
from hcrf_core.lattice.recursions import GROUP, MAX_LINK, Counts, Links
from hcrf_core.lattice.semiring import BEST, LOG, SCALED, Semiring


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
        reach = (reach + np.array([0, GROUP - 1])) // GROUP
        np.exp(np.minimum(table, 700), out=scaled)
        self._links = [
            Links(t[0], t[1], t[2 : 2 + self.width], t[2 + self.width :], blocks, reach)
            for t in (table, scaled)
        ]
        self._semirings = (SCALED, LOG) if self.largest <= MAX_LINK else (LOG,)

    def links(self, semiring: Semiring) -> Links:
        return self._links[semiring is SCALED]

    def pad(self, scores: Floats) -> Floats:
        """Scores by state, widened as the other methods need them."""
        wide = aligned(len(scores), self.width, value=-np.inf)
        wide[:, : scores.shape[1]] = scores
        return wide

    def no_counts(self) -> Counts:
        table = aligned(2 + self.width, self.width, value=0.0)
        return Counts(table[0], table[1], table[2:])

    def complete(self, semiring: Semiring, counts: Counts) -> None:
        """Finish the counts that `count_steps` began."""
        if semiring is SCALED:
            np.multiply(counts.step, self.links(semiring).step, out=counts.step)

    def forward(
        self, scores: Floats, offsets: Ints, workspace: Floats | None = None
    ) -> "Forward | SinglePathForward":
        """The messages go in `room`, which is aligned and twice the size of `scores`, if given."""
        assert scores.shape == (offsets[-1], self.width) and offsets[0] == 0
        if len(self.blocks) > len(self.block_of):
            return SinglePathForward(self.links(LOG), scores, offsets)
        z, log_z = np.zeros((2, len(offsets) - 1, len(self.blocks) - 1))
        emit, alpha = (aligned(2 * scores.size) if workspace is None else workspace).reshape(
            2, *scores.shape
        )
        for semiring in self._semirings:
            if recursions.forward(
                semiring, self.links(semiring), scores, offsets, emit, alpha, z, log_z
            ):
                break
        with np.errstate(divide="ignore"):
            log_z += np.log(z) if semiring is SCALED else z
        return Forward(self, semiring, offsets, emit, alpha, z, log_z)

    def log_z(self, scores: Floats, offsets: Ints) -> Floats:
        return self.forward(scores, offsets).log_z

    def marginals(
        self, scores: Floats, offsets: Ints, weights: Floats | None = None
    ) -> tuple[Floats, Floats, Counts]:
        """`log_z` and `Forward.backward`. With no `weights`, P(state | block) and its counts."""
        forward, counts = self.forward(scores, offsets), self.no_counts()
        weights = np.ones_like(forward.log_z) if weights is None else weights
        return forward.log_z, forward.backward(weights, counts), counts

    def best(self, scores: Floats, offsets: Ints, blocks: Ints, k: int = 1) -> tuple[Ints, Floats]:
        """The k best paths of each sequence inside its given block.

        Returns their states, (k, N), and scores, (V, k), best first, -inf where paths run out.
        """
        assert scores.shape == (offsets[-1], self.width)
        longest = int(sizes_of(offsets).max(initial=0))
        paths = np.zeros((k, len(scores)), np.int64)
        totals = np.full((len(offsets) - 1, k), -np.inf)
        # `carry` reads other blocks' entries too, where a leftover NaN would spread.
        alpha, beam = aligned(longest, self.width, value=-np.inf), np.empty((2, k))
        trail = np.empty((longest, k, 2), np.int64)
        viterbi.best(self.links(BEST), scores, offsets, blocks, alpha, beam, trail, paths, totals)
        return paths, totals


class Forward(NamedTuple):
    """Some sequences after the forward pass."""

    chain: Chain
    semiring: Semiring
    offsets: Ints
    emit: Floats
    alpha: Floats
    z: Floats
    log_z: Floats  # (V, B): the log of the summed weight of each block's paths; 0 if empty

    def backward(self, weights: Floats, counts: Counts) -> Floats:
        """The gradient of `sum(weights * log_z)` by the scores. That by the links goes in `counts`.

        It overwrites `alpha`, so it can be called once.
        """
        links, work = self.chain.links(self.semiring), aligned(3, self.chain.width)
        recursions.backward(
            self.semiring, links, self.offsets, self.emit, self.alpha, self.z, weights, work, counts
        )
        self.chain.complete(self.semiring, counts)
        return self.alpha


class SinglePathForward:
    """`Forward` where each block is one state and so has one path, as when no field has spans."""

    def __init__(self, links: Links, scores: Floats, offsets: Ints) -> None:
        B, sizes = len(links.blocks) - 1, sizes_of(offsets)
        self._sequence_of, self._width = owners(offsets), scores.shape[1]
        self._uses = np.stack([sizes > 0, np.maximum(sizes - 1, 0)]).astype(float)
        sums = aligned(len(sizes), self._width, value=0.0)
        add_rows(sums, self._sequence_of, scores, np.arange(len(scores)))
        links_alone = np.stack([links.start + links.end, links.step.diagonal()])[:, :B]
        self.log_z = sums[:, :B] + self._uses.T @ links_alone

    def backward(self, weights: Floats, counts: Counts) -> Floats:
        B, wide = self.log_z.shape[1], np.zeros((len(self.log_z), self._width))
        np.multiply(weights[:, :B], self.log_z > -np.inf, out=wide[:, :B])
        ends, steps = self._uses @ wide
        counts.start[:], counts.end[:] = ends, ends
        np.fill_diagonal(counts.step, steps)
        out = aligned(len(self._sequence_of), self._width)
        return wide.take(self._sequence_of, axis=0, out=out, mode="clip")
