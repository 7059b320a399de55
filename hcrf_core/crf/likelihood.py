"""The negative log-likelihood of labelled rows, and its gradient (Goel's equations 2 and 3).

A row's loss is log Z over all its labellings, minus log Z over those that agree with its known
labels. If only one labelling agrees, the second term is the dot product of the weights with the
empirical feature counts, which are computed once.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from hcrf_core.base.arrays import (
    Bools,
    Floats,
    Ints,
    count_in,
    offsets_of,
    owners,
    ranges,
    select,
    sizes_of,
)
from hcrf_core.base.simd import aligned
from hcrf_core.crf.constraints import TokenConstraints
from hcrf_core.crf.encoding import Encoded, encode
from hcrf_core.crf.labelled_fields import LabelledFields
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.partitions import (
    MESSAGES_KEPT,
    BatchPass,
    ExtraScores,
    SegmentPartition,
    TuplePartition,
)
from hcrf_core.crf.scoring import Gradient, Potentials
from hcrf_core.lattice.segment_graph import Segments
from hcrf_core.text.batch import Batch, locate_fields
from hcrf_core.text.lexer import Tokens, lex

Partition = TuplePartition | SegmentPartition
Terms = list[tuple[Partition, float]]

STRIDES = (64, 16, 4, 1)  # A sample holds one batch in each of these many.


@dataclass
class _Sample:
    known: Floats  # The empirical feature counts of its fully labelled rows.
    batches: list[tuple[Encoded, Terms]] = field(default_factory=list)
    tokens: int = 0


class Likelihood:
    """The training objective over some encoded batches. `evaluate` depends only on the weights.

    The fraction `unlinked` of each row's loss is computed without the transitions between fields.
    That makes the model learn to label a field from its own text, even where the order of the
    training rows would be enough. With `margin`, a segmenting model uses the softmax-margin loss;
    see `constraints.py`.
    """

    def __init__(self, layout: WeightLayout, unlinked: float = 0.0, margin: bool = False) -> None:
        self.layout, self._unlinked, self._margin = layout, unlinked, margin
        self._workspace = aligned(MESSAGES_KEPT)  # The system gives it memory only as it is used.
        self.samples = {stride: _Sample(np.zeros(layout.size)) for stride in STRIDES}
        # Each weight's count under the gold labels, with unknown labels weighted uniformly.
        self.uses = np.zeros(layout.size)

    def add(self, gold_fields: LabelledFields, in_every_sample: bool = True) -> None:
        """Add labelled rows, whose labels are numbered as the layout's states are."""
        index = len(self.samples[1].batches)
        samples = [s for stride, s in self.samples.items() if in_every_sample or not index % stride]
        encoded, terms, segments = self._add(
            samples,
            lex(gold_fields.strings),
            gold_fields.rows,
            gold_fields.string_of[gold_fields.distinct_of],
        )
        constraints = TokenConstraints.find(self.layout.design, gold_fields)
        if segments and self._margin:
            terms[0] = (
                replace(
                    terms[0][0], added=ExtraScores(constraints.margins(), constraints.group_of)
                ),
                1.0,
            )
        ambiguous = (
            count_in(
                gold_fields.offsets, (constraints.states.sum(axis=1) != 1)[constraints.group_of]
            )
            > 0
        )
        partly_labelled = count_in(gold_fields.rows, ambiguous[gold_fields.distinct_of]) > 0
        zero = np.zeros(self.layout.size)
        for rows in (partly_labelled, ~partly_labelled):
            if rows.any():
                agreeing = self._agreeing(gold_fields, constraints, rows, segments)
                uses = self._sum(zero, [(encoded, [(agreeing, 1.0)])])[1]
                self.uses += uses
                if rows is partly_labelled:
                    terms.append((agreeing, -1.0))
                else:
                    for sample in samples:
                        sample.known += uses

    def add_unlabelled(self, batch: Batch) -> None:
        """Add rows whose term in the loss is just log Z, as entropy regularisation needs."""
        if self.layout.design.graph.segment:
            self._add([self.samples[1]], lex(batch.whole()), batch.rows[:0], batch.rows[:0])
        else:
            tokens, located = locate_fields(batch, segment=False)
            self._add([self.samples[1]], tokens, located.rows, located.string_of)

    def _add(
        self, samples: list[_Sample], tokens: Tokens, rows: Ints, string_of: Ints
    ) -> tuple[Encoded, Terms, Segments | None]:
        design = self.layout.design
        analysis, segments = design.featurizer.analyse(tokens), None
        everything = tokens.offsets, np.arange(len(tokens.starts)), None
        if design.graph.segment:
            segments = design.segments(analysis)
            terms: Terms = [(SegmentPartition(*everything, *segments.free()), 1.0)]
            count = len(tokens.starts)
        else:
            terms = [(TuplePartition(*everything, rows, string_of, self._unlinked), 1.0)]
            count = int(sizes_of(tokens.offsets)[string_of].sum())
        encoded = encode(self.layout, analysis)
        for sample in samples:
            sample.batches.append((encoded, terms))
            sample.tokens += count
        return encoded, terms, segments

    @property
    def tokens(self) -> int:
        return self.samples[1].tokens

    def evaluate(self, weights: Floats, stride: int = 1) -> tuple[float, Floats]:
        """Return the loss and its gradient, for all the rows or for the sample of a `stride`."""
        sample = self.samples[stride]
        loss, gradient = self._sum(weights, sample.batches)
        gradient -= sample.known
        return loss - float(np.einsum("i,i", weights, sample.known)), gradient

    def expectations(self, weights: Floats) -> Floats:
        """Return each weight's expected count under the model, ignoring the gold labels."""
        batches = self.samples[1].batches
        free = [(e, [(replace(terms[0][0], added=None), 1.0)]) for e, terms in batches]
        return self._sum(weights, free)[1]

    def _sum(
        self, weights: Floats, batches: Iterable[tuple[Encoded, Terms]]
    ) -> tuple[float, Floats]:
        potentials, gradient, total = Potentials(self.layout, weights), Gradient(self.layout), 0.0
        for encoded, terms in batches:
            work = BatchPass(potentials, encoded, gradient, self._workspace)
            total += sum(partition.evaluate(work, sign) for partition, sign in terms)
            work.finish()
        return float(total), gradient.total()

    def _agreeing(
        self,
        gold_fields: LabelledFields,
        constraints: TokenConstraints,
        rows: Bools,
        segments: Segments | None,
    ) -> Partition:
        """The labellings of some rows that agree with their labels."""
        fields, by_row = select(gold_fields.rows, np.flatnonzero(rows))
        used = np.bincount(gold_fields.distinct_of[fields], minlength=len(gold_fields.labels)) > 0
        firsts, stops = gold_fields.firsts[used], gold_fields.stops[used]
        tokens, offsets = ranges(firsts, stops)
        mask = ExtraScores(
            constraints.mask(), constraints.group_of[used[owners(gold_fields.offsets)]]
        )
        if segments:  # When segmenting, every field is distinct and they are in row order.
            graph = segments.given(firsts[firsts < stops], stops[firsts < stops])
            return SegmentPartition(offsets[by_row], tokens, mask, *graph)
        sequence_of = offsets_of(used)[gold_fields.distinct_of[fields]]
        return TuplePartition(offsets, tokens, mask, by_row, sequence_of, self._unlinked)
