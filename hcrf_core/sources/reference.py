"""What a model remembers of its training rows, to judge rows from other sources by."""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Floats, owners, renumbering
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.states import UNKNOWN, States
from hcrf_core.sources.similarity import DescriptorCounts, Similarity, describe
from hcrf_core.text.batch import Batch, locate_fields


@dataclass(frozen=True)
class Reference:
    likeness: Similarity  # of a value to each field label
    repeats: Floats  # by field label: the share of its uses that follow another in their row
    order: float  # the weight of the field chain for a row that is labelled by itself
    trust: Floats  # the coefficients of `confidence`; empty to leave probabilities as they are

    @classmethod
    def learn(cls, batch: Batch, states: States, *, segment: bool) -> "Reference":
        """From a sample of labelled rows, not yet calibrated."""
        tokens, placed = locate_fields(batch, segment=segment)
        cases = find_labelled_fields(batch, tokens.strings, placed).renumbered(
            states.field_labels, []
        )
        labels, F = cases.labels[cases.case_of], len(states.field_labels)
        known = (labels != UNKNOWN) & (placed.firsts < placed.stops)
        labels, rows = labels[known], owners(placed.rows)[known]
        tally = DescriptorCounts(describe(tokens, placed.firsts[known], placed.stops[known]))
        uses = np.bincount(labels, minlength=F)
        repeats = uses - np.bincount(np.unique(rows * F + labels) % F, minlength=F)
        return cls(tally.learn(np.eye(F)[labels]), repeats / np.maximum(uses, 1), 1.0, np.empty(0))

    def filled_from(self, old: "Reference", states: States, old_states: States) -> "Reference":
        """An older model's reference, with ours for the field labels that it lacks."""
        keys = np.union1d(self.likeness.keys, old.likeness.keys)
        was = renumbering(states.field_labels, old_states.field_labels)[:-1]
        ratios = np.where(
            was >= 0, old.likeness.spread_over(keys)[:, was], self.likeness.spread_over(keys)
        )
        repeats = np.where(was >= 0, old.repeats[was], self.repeats)
        return Reference(Similarity(keys, ratios), repeats, old.order, old.trust)
