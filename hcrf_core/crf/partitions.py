"""Sums of log Z over rows, with their gradients. The likelihood is a difference of two of these.

Threads score pieces of a batch and run their lattices. The calling thread alone adds the results to
the gradient, in order, so the sums do not depend on the number of threads.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, runs
from hcrf_core.base.simd import add_rows, aligned
from hcrf_core.base.threads import in_order
from hcrf_core.crf.encoding import Encoded
from hcrf_core.crf.scoring import Gradient, Potentials
from hcrf_core.lattice.chain import SCORES_AT_ONCE, Forward, SinglePathForward
from hcrf_core.lattice.recursions import Counts
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.segmenter import Segmented, Segmenter

# Up to this many floats of forward messages are kept for the backward pass. The rest are
# recomputed, which bounds the memory.
MESSAGES_KEPT = 24 << 20

Piece = tuple[int, int]  # The first of some consecutive sequences or rows, and their stop.


class ExtraScores(NamedTuple):
    """The `i`th token of a partition gets `table[rows[i]]` on top of its scores."""

    table: Floats
    rows: Ints


class BatchPass:
    """One evaluation of one batch. It computes token scores, and adds marginals to the gradient."""

    def __init__(
        self, potentials: Potentials, encoded: Encoded, gradient: Gradient, workspace: Floats
    ) -> None:
        self.workspace = workspace  # This holds forward messages until the backward pass.
        self.potentials, self.gradient, self._encoded = potentials, gradient, encoded
        self._types = potentials.type_scores(encoded)
        self._by_type = aligned(*self._types.shape, value=0.0)

    def scores(self, tokens: Ints) -> Floats:
        return self.potentials.scores(self._encoded, self._types, tokens)

    def take(self, tokens: Ints, marginals: Floats) -> None:
        self.gradient.add_scores(self._encoded, self._by_type, tokens, marginals)

    def finish(self) -> None:
        self.gradient.add_types(self._encoded, self._by_type)


@dataclass(frozen=True)
class _Sequences:
    """Sequence `v` is `tokens[offsets[v]:offsets[v + 1]]`."""

    offsets: Ints
    tokens: Ints
    added: ExtraScores | None

    def _tokens(self, piece: Piece) -> Ints:
        return self.tokens[self.offsets[piece[0]] : self.offsets[piece[1]]]

    def _scores(self, work: BatchPass, piece: Piece) -> Floats:
        part = slice(self.offsets[piece[0]], self.offsets[piece[1]])
        scores = work.scores(self.tokens[part])
        if self.added:
            add_rows(scores, np.arange(len(scores)), self.added.table, self.added.rows[part])
        return scores


@dataclass(frozen=True)
class TuplePartition(_Sequences):
    """Rows of fields, where equal fields are one sequence.

    The token chain runs forward once a sequence, the field chain once a row, and the token chain
    backward once a sequence, weighted by the marginals of all its occurrences.
    """

    rows: Ints  # offsets into `sequence_of`
    sequence_of: Ints
    unlinked: float  # the share of log Z that is taken with the fields not linked

    def evaluate(self, work: BatchPass, sign: float) -> float:
        """Return `sign` times the rows' summed log Z, and add its gradient to `work`."""
        tokens, F = work.potentials.tokens, len(work.potentials.parts.field_start)
        pieces = list(runs(self.offsets, SCORES_AT_ONCE // tokens.width))
        kept: dict[Piece, Forward | SinglePathForward] = {}
        inside = np.full((len(self.offsets) - 1, work.potentials.fields.width), -np.inf)

        def forward(piece: Piece) -> Forward | SinglePathForward:
            scores, offsets = self._scores(work, piece), self.offsets[piece[0] : piece[1] + 1]
            workspace = work.workspace[2 * tokens.width * offsets[0] :][: 2 * scores.size]
            if len(workspace) < 2 * scores.size:
                return tokens.forward(scores, offsets - offsets[0])
            kept[piece] = tokens.forward(scores, offsets - offsets[0], workspace)
            return kept[piece]

        def backward(piece: Piece) -> tuple[Ints, Floats, Counts]:
            messages, counts = kept.pop(piece, None) or forward(piece), tokens.no_counts()
            return self._tokens(piece), messages.backward(weights[slice(*piece)], counts), counts

        for (low, high), messages in zip(pieces, in_order(forward, pieces), strict=True):
            inside[low:high, :F] = messages.log_z
        total, weights = self._sum_rows(work, inside, sign)
        for which, marginals, counts in in_order(backward, reversed(pieces)):
            work.take(which, marginals)
            work.gradient.add_token_links(counts)
        return sign * total

    def _sum_rows(self, work: BatchPass, inside: Floats, sign: float) -> tuple[float, Floats]:
        """Run the field chain over `inside`, which is each sequence's log Z under each label.

        Returns the rows' summed log Z, and `sign` times its gradient with respect to `inside`.
        """
        potentials = work.potentials
        linked = 1 - self.unlinked if potentials.layout.design.graph.link else 0.0

        def run(piece: Piece) -> tuple[Ints, Floats, Floats, Counts]:
            rows = self.rows[piece[0] : piece[1] + 1]
            sequences = self.sequence_of[rows[0] : rows[-1]]
            scores, share = inside.take(sequences, 0), np.full((len(rows) - 1, 1), sign * linked)
            return sequences, *potentials.fields.marginals(scores, rows - rows[0], share)

        total, weights = 0.0, np.zeros_like(inside)
        pieces = runs(self.rows, SCORES_AT_ONCE // inside.shape[1]) if linked else ()
        for sequences, log_z, marginals, counts in in_order(run, pieces):
            total += linked * log_z.sum()
            work.gradient.add_field_links(counts)
            add_rows(weights, sequences, marginals, np.arange(len(marginals)))
        if linked < 1:  # Each field is then a row of its own, so equal fields count once.
            uses = (1 - linked) * np.bincount(self.sequence_of, minlength=len(inside))[:, None]
            alone = potentials.field_chain(0.0)
            log_z, marginals, _ = alone.marginals(inside, np.arange(len(inside) + 1), sign * uses)
            total += (uses * log_z).sum()
            weights += marginals
        return total, weights


@dataclass(frozen=True)
class SegmentPartition(_Sequences):
    """Rows of tokens, one sequence each, which may be cut into fields as `graph` allows."""

    graph: SegmentGraph
    signature_features: Floats  # (signatures, segment features)

    def evaluate(self, work: BatchPass, sign: float) -> float:
        potentials, gradient = work.potentials, work.gradient
        states = potentials.layout.design.states
        segmenter = Segmenter(
            potentials.tokens, potentials.fields, self.signature_features @ potentials.parts.segment
        )

        def run(piece: Piece) -> tuple[Ints, Segmented]:
            offsets, scores = self.offsets[piece[0] : piece[1] + 1], self._scores(work, piece)
            return self._tokens(piece), segmenter.run(self.graph, offsets, scores)

        total, pieces = 0.0, runs(self.offsets, SCORES_AT_ONCE // potentials.tokens.width)
        for which, (log_z, marginals, expected, _) in in_order(run, pieces):
            if sign != 1:
                for array in (marginals, *expected.tokens, *expected.fields, expected.closing):
                    array *= sign
            total += log_z.sum()
            work.take(which, marginals)
            gradient.add_token_links(expected.tokens)
            gradient.add_field_links(expected.fields)
            by_signature = np.add.reduceat(expected.closing, states.blocks[:-1], axis=1)
            gradient.parts.segment[:] += self.signature_features.T @ by_signature
        return sign * total
