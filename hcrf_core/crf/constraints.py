"""The constraints that gold labels put on each token's state, and the softmax-margin costs."""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, owners, sizes_of
from hcrf_core.base.simd import padded
from hcrf_core.crf.design import Design
from hcrf_core.crf.labelled_fields import LabelledFields
from hcrf_core.crf.states import UNKNOWN

# Softmax-margin costs (Gimpel and Smith, 2010). In training, a labelling's score is raised by this
# much for each token that it labels wrongly and for each start of a field that it misses.
WRONG_TOKEN, MISSED_START = 1.5, 1.0


@dataclass(frozen=True)
class TokenConstraints:
    """The states that each token's gold labels allow.

    Tokens form one *group* if they have the same labels and agree on whether they begin and end
    their field. The tables have a row for each group, which keeps them small.
    """

    group_of: Ints  # each token's group, in the order of `LabelledFields.token_labels`
    states: Bools  # (groups, states): those that agree with the labels
    edges: Bools  # (groups, outputs): the begin and end of a labelled field
    labelled: Bools  # by group: whether its field label or token label is known

    @classmethod
    def find(cls, design: Design, gold_fields: LabelledFields) -> "TokenConstraints":
        """Group the tokens. The labels of `gold_fields` must be numbered as in `design.states`."""
        states, offsets = design.states, gold_fields.offsets
        edge_flags, filled = np.zeros(offsets[-1], np.int64), sizes_of(offsets) > 0
        # Bit 0 flags a field's first token, and bit 1 its last.
        edge_flags[offsets[:-1][filled]] += 1
        edge_flags[offsets[1:][filled] - 1] += 2
        shape = len(states.field_labels) + 1, len(states.token_labels) + 1, 4
        labels = gold_fields.labels[owners(offsets)] + 1, gold_fields.token_labels + 1
        codes = np.ravel_multi_index((*labels, edge_flags), shape)
        used = np.bincount(codes) > 0
        fields, tokens, edge_flags = np.unravel_index(np.flatnonzero(used), shape)
        fields, tokens = fields - 1, tokens - 1
        edges = np.zeros((len(fields), len(design.output_tags)), bool)
        if design.graph.segment:
            known = np.flatnonzero(fields != UNKNOWN)
            begins = padded(len(states)) + fields[known]
            edges[known, begins] = edge_flags[known] & 1
            edges[known, begins + padded(len(states.field_labels))] = edge_flags[known] >> 1
        labelled = (fields != UNKNOWN) | (tokens != UNKNOWN)
        return cls((used.cumsum() - 1)[codes], states.allowed(fields, tokens), edges, labelled)

    def outputs(self) -> Bools:
        """Flag the outputs that agree with each group's labels; an unlabelled group has none."""
        outputs = self.edges.copy()
        outputs[:, : self.states.shape[1]] = self.states & self.labelled[:, None]
        return outputs

    def mask(self) -> Floats:
        """Return (groups, outputs) scores: -inf for states that contradict the labels, else 0."""
        return self._on_other_states(-np.inf)

    def margins(self) -> Floats:
        """Return (groups, outputs) scores that add the softmax-margin cost to each labelling."""
        costs, S = self._on_other_states(WRONG_TOKEN), padded(self.states.shape[1])
        begins = slice(S, (S + costs.shape[1]) // 2)
        starts = self.edges[:, begins].any(axis=1)
        # Charge every state at a true start, and refund the charge if a field begins there.
        costs[starts, :S] += MISSED_START
        costs[starts, begins] -= MISSED_START
        return costs

    def _on_other_states(self, score: float) -> Floats:
        scores = np.zeros(self.edges.shape)
        scores[:, : self.states.shape[1]][~self.states] = score
        return scores
