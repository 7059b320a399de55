"""What a model is, apart from its vocabulary and weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hcrf_core.base.arrays import Bools
from hcrf_core.base.simd import padded
from hcrf_core.crf.states import States
from hcrf_core.features.featurizer import Analysis, Featurizer
from hcrf_core.features.templates import FeatureSet
from hcrf_core.features.word_vectors import WordVectors
from hcrf_core.lattice.segment_graph import Segments

Structure = Literal["fields", "tokens", "chain"]
ANY_FIELD = "(any field)"  # Begin and end weights that all labels share, which helps the rare ones.


@dataclass(frozen=True)
class Graph:
    """`structure` and `link` span the paper's six graphs.

    `fields` gives a field the set of its tokens' features (section 3.2), `tokens` labels each token
    (3.3), and `chain` links neighbouring tokens (3.4). `link` links neighbouring fields.
    """

    structure: Structure = "chain"
    link: bool = True
    segment: bool = False
    # Only the paper's feature functions, equations 4 to 8. Otherwise a token's features also weigh
    # on its field's label directly, and both chains score their first and last state.
    plain: bool = False
    exact_lengths: int = 1  # When segmenting, each length up to this many tokens has its own score.


@dataclass(frozen=True)
class Design:
    """A model's graph, feature set and states, and the scores that follow from them.

    A feature weight belongs to a feature and a *tag*. A tag is a scope and a label: ("token",
    "TempValue") applies to every state with that token label, ("field", "TempF") to every state of
    that field label, and the scopes "begin" and "end" to a field's first and last token when
    segmenting.

    A token's *outputs* are the scores that a lattice takes, each a sum over some tags. There is one
    for each state and, when segmenting, one for each field label beginning at the token and one for
    it ending there. Each of these groups is padded to the vector width.
    """

    graph: Graph
    features: FeatureSet
    states: States
    vectors: WordVectors | None = None  # Needed if the feature set has real-valued features.

    @cached_property
    def featurizer(self) -> Featurizer:
        return Featurizer(self.features)

    def segments(self, analysis: Analysis) -> Segments:
        """The fields that the analysed strings could be cut into."""
        return Segments(analysis, self.graph.exact_lengths, len(self.matcher_names))

    @property
    def matcher_names(self) -> list[str]:
        """The names of the gazetteers and then of the patterns."""
        return [*self.features.gazetteers, *self.features.patterns]

    @cached_property
    def tags(self) -> list[tuple[str, str]]:
        """Each tag's scope (token, field, begin or end) and label, in sorted order."""
        return self._tags_and_outputs[0]

    @cached_property
    def output_tags(self) -> Bools:
        """An (outputs, tags) matrix that flags the tags whose weights each output sums."""
        return self._tags_and_outputs[1]

    @cached_property
    def _tags_and_outputs(self) -> tuple[list[tuple[str, str]], Bools]:
        states, graph = self.states, self.graph
        S, F = padded(len(states)), padded(len(states.field_labels))
        spanless = ~states.has_spans
        outputs: dict[tuple[str, str], list[int]] = {}
        pairs = list(zip(states.field_of.tolist(), states.token_of.tolist(), strict=True))
        for s, (f, k) in enumerate(pairs[: states.trained_states]):
            if not spanless[f]:
                outputs.setdefault(("token", states.token_names[k]), []).append(s)
            if spanless[f] or not graph.plain:
                outputs.setdefault(("field", states.field_labels[f]), []).append(s)
        for f, label in enumerate(states.field_labels[: states.trained_labels * graph.segment]):
            outputs["begin", label], outputs["end", label] = [S + f], [S + F + f]
            for scope in () if graph.plain else ("begin", "end"):
                outputs.setdefault((scope, ANY_FIELD), []).extend(outputs[scope, label])
        tags = sorted(outputs)
        output_tags = np.zeros((S + 2 * F * graph.segment, len(tags)), bool)
        for index, tag in enumerate(tags):
            output_tags[outputs[tag], index] = True
        return tags, output_tags
