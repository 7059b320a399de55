"""What the gold labels say of each token, as a few kinds of token and a table of their outputs."""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, owners, sizes_of
from hcrf_core.base.simd import padded
from hcrf_core.crf.design import Design
from hcrf_core.crf.labelled_fields import LabelledFields
from hcrf_core.crf.states import UNKNOWN

# Softmax-margin costs (Gimpel and Smith, 2010): in training, a rival labelling is handed this much
# for each token that it labels wrongly and for each field's start that it misses.
WRONG_TOKEN, MISSED_START = 1.5, 1.0


@dataclass(frozen=True)
class TokenConstraints:
    """Tokens with the same labels and the same place in their field have one role."""

    group_of: Ints  # for each case's tokens in turn
    states: Bools  # (roles, states): those that agree with the labels
    edges: Bools  # (roles, outputs): the begin and end of a labelled field
    labelled: Bools  # by role

    @classmethod
    def find(cls, design: Design, gold_fields: LabelledFields) -> "TokenConstraints":
        """`cases` are numbered as the design's states are."""
        states, offsets = design.states, gold_fields.offsets
        edge_flags, filled = np.zeros(offsets[-1], np.int64), sizes_of(offsets) > 0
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
        """(roles, outputs): those that the labels speak for."""
        outputs = self.edges.copy()
        outputs[:, : self.states.shape[1]] = self.states & self.labelled[:, None]
        return outputs

    def mask(self) -> Floats:
        """(roles, outputs): scores that forbid the states that disagree."""
        return self._on_other_states(-np.inf)

    def margins(self) -> Floats:
        """(roles, outputs): scores that add each labelling's cost to it, when segmenting."""
        costs, S = self._on_other_states(WRONG_TOKEN), padded(self.states.shape[1])
        begins = slice(S, (S + costs.shape[1]) // 2)
        starts = self.edges[:, begins].any(axis=1)
        costs[starts, :S] += MISSED_START
        costs[starts, begins] -= MISSED_START
        return costs

    def _on_other_states(self, score: float) -> Floats:
        scores = np.zeros(self.edges.shape)
        scores[:, : self.states.shape[1]][~self.states] = score
        return scores
