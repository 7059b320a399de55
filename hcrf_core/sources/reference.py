"""Statistics of the training rows, with which a model judges rows from other sources."""

from dataclasses import dataclass, replace

import numpy as np

from hcrf_core.base.arrays import Floats, owners, renumbering
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.states import UNKNOWN, States
from hcrf_core.sources.similarity import DescriptorCounts, Similarity, describe
from hcrf_core.text.batch import Batch, locate_fields


@dataclass(frozen=True)
class Reference:
    similarity: Similarity  # of a value to each field label
    repeats: Floats  # by field label: the share of its uses that follow another in their row
    order: float  # the weight of the field chain for a row that is labelled by itself
    trust: Floats  # the coefficients of `confidence`; empty to leave probabilities as they are

    @classmethod
    def learn(cls, batch: Batch, states: States, *, segment: bool) -> "Reference":
        """From a sample of labelled rows, not yet calibrated."""
        tokens, located = locate_fields(batch, segment=segment)
        gold_fields = find_labelled_fields(batch, tokens.strings, located).renumbered(
            states.field_labels, []
        )
        labels, F = gold_fields.labels[gold_fields.distinct_of], len(states.field_labels)
        known = (labels != UNKNOWN) & (located.firsts < located.stops)
        labels, rows = labels[known], owners(located.rows)[known]
        tally = DescriptorCounts(describe(tokens, located.firsts[known], located.stops[known]))
        uses = np.bincount(labels, minlength=F)
        repeats = uses - np.bincount(np.unique(rows * F + labels) % F, minlength=F)
        return cls(tally.learn(np.eye(F)[labels]), repeats / np.maximum(uses, 1), 1.0, np.empty(0))

    def with_labels(self, count: int) -> "Reference":
        """Make room for `count` more field labels, of which nothing is known."""
        ratios = np.pad(self.similarity.ratios, [(0, 0), (0, count)])
        similarity = Similarity(self.similarity.keys, ratios)
        return replace(self, similarity=similarity, repeats=np.pad(self.repeats, (0, count)))

    def filled_from(self, old: "Reference", states: States, old_states: States) -> "Reference":
        """Return the `old` model's reference, extended with this one's entries for new labels."""
        keys = np.union1d(self.similarity.keys, old.similarity.keys)
        was = renumbering(states.field_labels, old_states.field_labels)[:-1]
        ratios = np.where(
            was >= 0, old.similarity.spread_over(keys)[:, was], self.similarity.spread_over(keys)
        )
        repeats = np.where(was >= 0, old.repeats[was], self.repeats)
        return Reference(Similarity(keys, ratios), repeats, old.order, old.trust)
