"""A row as one sequence of tagged tokens, which is how the baselines see it.

With S states, tag `s` is state `s` inside a field and tag `S + s` is that state at a field's start.
"""

from functools import cached_property

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, Keys, owners, ranges, select
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.prediction import Fields, Prediction
from hcrf_core.crf.states import UNKNOWN, States
from hcrf_core.features.featurizer import Featurizer
from hcrf_core.features.templates import FeatureSet
from hcrf_core.lattice.chain import Chain
from hcrf_core.text.batch import Batch, locate_fields

GENERALITY = FeatureSet(["text", "shape", "form"])  # Such as 25, two digits, a number.


class Sequences:
    """A batch's tokens, as often as they occur. `fields` and `rows` are offsets into them."""

    def __init__(self, batch: Batch) -> None:
        self._lexed, self._located = locate_fields(batch, segment=False)
        self._gold_fields = find_labelled_fields(batch, self._lexed.strings, self._located)
        self._tokens, self.fields = ranges(self._located.firsts, self._located.stops)
        self.rows = self.fields[self._located.rows]
        self.begins = np.isin(np.arange(len(self._tokens)), self.fields)

    def keys(self, features: FeatureSet) -> Keys:
        """Return the hashes of the features, with shape (templates, tokens)."""
        featurizer = Featurizer(features)
        return featurizer.keys(featurizer.analyse(self._lexed), featurizer.all, self._tokens)

    @cached_property
    def states(self) -> States:
        return States.choose(self._gold_fields.label_counts(), tokens=True, full_product=False)

    def field_labels(self) -> Ints:
        gold_fields = self._gold_fields.renumbered(self.states.field_labels, [])
        return gold_fields.labels[gold_fields.distinct_of]

    def tags(self) -> tuple[Ints, Ints, Bools]:
        """Each token's tag, the tag before it (2 S at a row's start), and if both are known."""
        states = self.states
        gold_fields = self._gold_fields.renumbered(states.field_labels, states.token_labels)
        token_labels = gold_fields.token_labels[
            select(gold_fields.offsets, gold_fields.distinct_of)[0]
        ]
        allowed = states.allowed(self.field_labels()[owners(self.fields)], token_labels)
        tags = allowed.argmax(axis=1) + len(states) * self.begins
        tags[allowed.sum(axis=1) != 1] = UNKNOWN
        before = np.roll(tags, 1)
        before[self.rows[self.rows < len(tags)]] = 2 * len(states)
        return tags, before, (tags != UNKNOWN) & (before != UNKNOWN)

    def decode(self, states: States, scores: Floats, steps: Floats) -> Prediction:
        """Decode within the given fields. `steps` is (2 S + 1, 2 S); its last row is the start."""
        size, field = 2 * len(states), np.tile(states.field_of, 2)
        begins = np.arange(size) >= len(states)
        step = np.where(begins | (field[:, None] == field), steps[:-1], -np.inf)
        chain = Chain(steps[-1], np.zeros(size), step, np.array([0, size]))
        scores = chain.pad(np.where(self.begins[:, None] == begins, scores, -np.inf))
        tags = chain.best(scores, self.rows, np.zeros(len(self.rows) - 1, np.int64))[0][0]
        return self.prediction(field[tags[self.fields[:-1]]], states.token_of[tags % len(states)])

    def prediction(self, field_labels: Ints, token_labels: Ints) -> Prediction:
        """Turn tags into a prediction. The baselines give no confidences."""
        located = self._located
        by_field, by_row, by_token = (
            np.full(len(each), np.nan) for each in (field_labels, self.rows[1:], token_labels)
        )
        fields = Fields(located.rows, located.firsts, located.stops, field_labels, by_field)
        return Prediction(self._lexed, fields, by_row, token_labels, by_token, [], located.origin)
