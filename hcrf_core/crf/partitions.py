"""Sums of log Z over rows, with their gradients. The likelihood is a difference of two of these."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, runs
from hcrf_core.base.simd import add_rows, aligned
from hcrf_core.crf.encoding import Encoded
from hcrf_core.crf.scoring import Gradient, Potentials
from hcrf_core.lattice.chain import Forward, SinglePathForward
from hcrf_core.lattice.segment_graph import SegmentGraph
from hcrf_core.lattice.segmenter import Segmenter

# Scores are made and used about this many at a time, which keeps them in the processor's cache.
SCORES_AT_ONCE = 1 << 17
# Up to this many floats of forward messages are kept for the backward pass. The rest are
# recomputed, which bounds the memory.
MESSAGES_KEPT = 24 << 20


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

    def _scores(self, work: BatchPass, low: int, high: int) -> tuple[Ints, Floats]:
        part = slice(self.offsets[low], self.offsets[high])
        scores = work.scores(self.tokens[part])
        if self.added:
            add_rows(scores, np.arange(len(scores)), self.added.table, self.added.rows[part])
        return self.tokens[part], scores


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
        potentials, gradient = work.potentials, work.gradient
        tokens, F = potentials.tokens, len(potentials.parts.field_start)
        pieces = list(runs(self.offsets, SCORES_AT_ONCE // tokens.width))
        kept: dict[int, tuple[Ints, Forward | SinglePathForward]] = {}
        inside = np.full((len(self.offsets) - 1, potentials.fields.width), -np.inf)

        def forward(low: int, high: int) -> tuple[Ints, Forward | SinglePathForward]:
            which, scores = self._scores(work, low, high)
            offsets = self.offsets[low : high + 1]
            workspace = work.workspace[2 * tokens.width * offsets[0] :][: 2 * scores.size]
            fits = len(workspace) == 2 * scores.size
            passed = (
                which,
                tokens.forward(scores, offsets - offsets[0], workspace if fits else None),
            )
            if fits:
                kept[low] = passed
            return passed

        for low, high in pieces:
            inside[low:high, :F] = forward(low, high)[1].log_z

        total, weights = 0.0, np.zeros_like(inside)
        linked = 1 - self.unlinked if potentials.layout.design.graph.link else 0.0
        for low, high in runs(self.rows, SCORES_AT_ONCE // inside.shape[1]) if linked else ():
            sequences = self.sequence_of[self.rows[low] : self.rows[high]]
            rows, share = (
                self.rows[low : high + 1] - self.rows[low],
                np.full((high - low, 1), sign * linked),
            )
            log_z, marginals, counts = potentials.fields.marginals(
                inside.take(sequences, 0), rows, share
            )
            total += linked * log_z.sum()
            gradient.add_field_links(counts)
            add_rows(weights, sequences, marginals, np.arange(len(marginals)))
        if linked < 1:  # Each field is then a row of its own, so equal fields count once.
            uses = (1 - linked) * np.bincount(self.sequence_of, minlength=len(inside))[:, None]
            alone = potentials.field_chain(0.0)
            log_z, marginals, _ = alone.marginals(inside, np.arange(len(inside) + 1), sign * uses)
            total += (uses * log_z).sum()
            weights += marginals

        for low, high in reversed(pieces):
            which, messages = kept.pop(low) if low in kept else forward(low, high)
            counts = tokens.no_counts()
            work.take(which, messages.backward(weights[low:high], counts))
            gradient.add_token_links(counts)
        return sign * total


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
        total = 0.0
        for low, high in runs(self.offsets, SCORES_AT_ONCE // potentials.tokens.width):
            which, scores = self._scores(work, low, high)
            log_z, marginals, expected, _ = segmenter.run(
                self.graph, self.offsets[low : high + 1], scores
            )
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
