"""Exact inference on linear chains, which make up the junction tree of Goel's section 3.4.

Once a field's label is fixed, its tokens form a linear-chain CRF, and the neighbouring fields
depend on it only through its log Z under each label. `Chain` is therefore used at two levels. The
token chain has a *block* of states for each field label, with no transitions between blocks, so one
pass gives log Z for every label. The field chain has a single block, whose states are the field
labels.

There are N positions in V sequences, S states (padded to the vector width) and B blocks. Sequence
`v` is rows `offsets[v]:offsets[v + 1]` of `scores`, which is float64 (N, S), with -inf for
forbidden states and for padding. Time is O(N x the sum of squared block sizes), and work space is
O(S x longest sequence).
"""

from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, owners, runs, sizes_of
from hcrf_core.base.simd import WIDTH, add_rows, aligned, padded
from hcrf_core.lattice import recursions, viterbi
from hcrf_core.lattice.recursions import GROUP, MAX_LINK, Counts, Links
from hcrf_core.lattice.semiring import BEST, LOG, SCALED, Semiring

# Scores are made and used about this many at a time, which keeps them in the processor's cache.
SCORES_AT_ONCE = 1 << 17


class Chain:
    """A linear chain's start, end and transition (`step`) scores, which must be finite.

    Block `b` has the states `blocks[b]:blocks[b + 1]`.
    """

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
        # Find the range of states that can lead to each vector of states; see `Links.reach`.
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
        """Widen (N, states) scores to the padded width that the other methods need."""
        wide = aligned(len(scores), self.width, value=-np.inf)
        wide[:, : scores.shape[1]] = scores
        return wide

    def no_counts(self, steps: bool = True) -> Counts:
        table = aligned(2 + self.width * steps, self.width, value=0.0)
        return Counts(table[0], table[1], table[2:])

    def complete(self, semiring: Semiring, counts: Counts) -> None:
        """Multiply in the transition factor that `count_steps` leaves out of scaled counts."""
        if semiring is SCALED and len(counts.step):
            np.multiply(counts.step, self.links(semiring).step, out=counts.step)

    def forward(
        self, scores: Floats, offsets: Ints, workspace: Floats | None = None
    ) -> "Forward | SinglePathForward":
        """Run the forward pass, in scaled probabilities if that is exact and else in log space.

        The messages are stored in `workspace` if it is given. It must be aligned, and twice the
        size of `scores`.
        """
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
        """Return log Z (V, B), the state marginals (N, S) and the expected transition counts.

        Marginals are conditional on the block, and are multiplied by `weights` (V, B) if given.
        """
        forward, counts = self.forward(scores, offsets), self.no_counts()
        weights = np.ones_like(forward.log_z) if weights is None else weights
        return forward.log_z, forward.backward(weights, counts), counts

    def probabilities(self, scores: Floats, offsets: Ints) -> tuple[Floats, Floats]:
        """Return the log Z and marginals of `marginals`, faster, for labelling."""
        log_z, marginals = np.empty((len(offsets) - 1, len(self.blocks) - 1)), np.empty_like(scores)
        for low, high in runs(offsets, SCORES_AT_ONCE // 4 // self.width):
            part = slice(offsets[low], offsets[high])
            forward = self.forward(scores[part], offsets[low : high + 1] - part.start)
            log_z[low:high] = forward.log_z
            marginals[part] = forward.backward(np.ones_like(forward.log_z), self.no_counts(False))
        return log_z, marginals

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
    """The forward messages of some sequences, ready for the backward pass."""

    chain: Chain
    semiring: Semiring
    offsets: Ints
    emit: Floats
    alpha: Floats
    z: Floats
    log_z: Floats  # (V, B): the log of the summed weight of each block's paths; 0 if empty

    def backward(self, weights: Floats, counts: Counts) -> Floats:
        """Return the gradient of `sum(weights * log_z)` with respect to the state scores.

        The gradient for the start, end and transition scores goes into `counts`. This overwrites
        `alpha`, so it can be called only once.
        """
        links, work = self.chain.links(self.semiring), aligned(3, self.chain.width)
        recursions.backward(
            self.semiring, links, self.offsets, self.emit, self.alpha, self.z, weights, work, counts
        )
        self.chain.complete(self.semiring, counts)
        return self.alpha


class SinglePathForward:
    """A shortcut for `Forward` when every block has one state, as when no field has spans.

    Each block then has a single path, so its log Z is a plain sum of scores.
    """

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
