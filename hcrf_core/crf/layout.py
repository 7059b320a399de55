"""The layout of the weight vector: feature weights first, then link weights.

*Link* weights are those that no feature of the vocabulary multiplies: transitions, starts and ends,
label pairs, the features of whole segments and, last of all, the real-valued features.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, owners, renumbering
from hcrf_core.crf.design import Design
from hcrf_core.crf.sparse_weights import SparseIndex, index_sparse_weights
from hcrf_core.crf.vocabulary import FeatureCounts, Vocabulary
from hcrf_core.features.featurizer import SEPARATOR

WeightName = tuple[str, ...]

_FLAGS = {
    "always",
    "first",
    "last",
    "bracketed",
    "capitalized",
    "all_uppercase",
    "negative",
    "short_number",
}


class LinkWeights(NamedTuple):
    """The link weights as arrays. S counts states and F field labels, neither padded."""

    pair: Floats  # (S,) a token label with its field label: the paper's equation 7
    token_start: Floats  # (S,)
    token_end: Floats  # (S,)
    token_step: Floats  # (S, S): equation 8
    field_start: Floats  # (F,)
    field_end: Floats  # (F,)
    field_step: Floats  # (F, F): equation 5
    segment: Floats  # (exact lengths + matchers, F)
    vector: Floats  # (the components of all real-valued features, tags)


@dataclass(frozen=True)
class WeightLayout:
    design: Design
    vocabulary: Vocabulary

    @property
    def feature_weights(self) -> int:
        return len(self.vocabulary.tags)

    @cached_property
    def size(self) -> int:
        return self.feature_weights + int(self._ties[0].max()) + 1 + self.vector_weights

    @property
    def vector_weights(self) -> int:
        """The number of weights of real-valued features."""
        return sum(self.design.features.vectors.values()) * len(self.design.tags)

    @cached_property
    def sparse_index(self) -> SparseIndex:
        return index_sparse_weights(self.vocabulary, self.design.output_tags)

    def dense_part(self, weights: Floats) -> Floats:
        """Return a (dense features, tags) view of the weights of features that have every tag."""
        tags = len(self.design.tags)
        return weights[: self.vocabulary.dense * tags].reshape(-1, tags)

    def unpack(self, weights: Floats) -> LinkWeights:
        """Spread the links' weights over their arrays; a link that the graph lacks scores 0."""
        ties, shapes, offsets = self._ties
        first_vector = self.size - self.vector_weights
        links, vector = weights[self.feature_weights : first_vector], weights[first_vector:]
        flat = np.append(links, 0.0)[ties]
        parts = [flat[offsets[i] : offsets[i + 1]].reshape(s) for i, s in enumerate(shapes)]
        return LinkWeights._make([*parts, vector.reshape(-1, len(self.design.tags)).copy()])

    def pack(self, gradients: LinkWeights) -> Floats:
        """Sum the gradients of entries that share a link weight: the transpose of `unpack`."""
        flat = np.concatenate([part.ravel() for part in gradients[:-1]])
        return np.append(np.bincount(self._ties[0] + 1, flat)[1:], gradients.vector)

    @cached_property
    def _ties(self) -> tuple[Ints, list[tuple[int, ...]], Ints]:
        """Each entry's link weight, or -1, and the shapes and offsets of the arrays."""
        graph, states = self.design.graph, self.design.states
        token, field = states.token_of, np.arange(len(states.field_labels))
        chained, ends = graph.structure == "chain", not graph.plain
        same_field = states.field_of[:, None] == states.field_of
        segment_features = np.arange(graph.exact_lengths + len(self.design.matcher_names))
        trained_state, trained = (
            states.field_of < states.trained_labels,
            field < states.trained_labels,
        )
        # Entries with equal codes share a weight.
        parts = [
            (np.arange(len(states)), trained_state & (graph.structure != "fields")),
            (token, trained_state & (chained and ends)),
            (token, trained_state & (chained and ends)),
            (token[:, None] * len(states) + token, trained_state & chained & same_field),
            (field, trained & (graph.link and ends)),
            (field, trained & (graph.link and ends)),
            (field[:, None] * len(field) + field, trained[:, None] & trained & graph.link),
            (segment_features[:, None] * len(field) + field, trained & graph.segment),
        ]
        codes = [np.where(on, (i << 40) + code, -1).ravel() for i, (code, on) in enumerate(parts)]
        ties = np.unique(np.concatenate([*codes, [-1]]), return_inverse=True)[1][:-1] - 1
        return (
            ties,
            [code.shape for code, _ in parts],
            offsets_of(np.array([c.size for c in codes])),
        )

    def link_names(self) -> list[WeightName]:
        """Each link weight's part and labels, such as ('field_step', 'Zip', 'TempF')."""
        states, (ties, shapes, offsets) = self.design.states, self._ties
        fields = [(label,) for label in states.field_labels]
        tokens = [(states.token_names[k],) for k in states.token_of]
        pairs = [fields[f] + token for f, token in zip(states.field_of, tokens, strict=True)]
        lengths = [f"length {n + 1}" for n in range(self.design.graph.exact_lengths)]
        segment_features = [(name,) for name in [*lengths, *self.design.matcher_names]]
        axes = [
            [pairs],
            [tokens],
            [tokens],
            [tokens] * 2,
            [fields],
            [fields],
            [fields] * 2,
            [segment_features, fields],
        ]
        names: dict[int, WeightName] = {}
        for i, part in enumerate(LinkWeights._fields[:-1]):
            entries = ties[offsets[i] : offsets[i + 1]].reshape(shapes[i])
            for at in np.argwhere(entries >= 0).tolist():
                labels = (name for axis, j in zip(axes[i], at, strict=True) for name in axis[j])
                names[entries[tuple(at)]] = (part, *labels)
        return [names[i] for i in range(len(names))] + [
            ("vector", term, str(component), *tag)
            for term, components in self.design.features.vectors.items()
            for component in range(components)
            for tag in self.design.tags
        ]

    def matching(self, other: "WeightLayout") -> Ints:
        """For each weight, the one of the same name in `other`, or -1."""
        ours, theirs = self.vocabulary, other.vocabulary
        width = len(other.design.tags)
        tag = renumbering(self.design.tags, other.design.tags)[ours.tags]
        feature = theirs.index.find(ours.keys).astype(np.int64)[owners(ours.offsets)]
        known = np.append(owners(theirs.offsets) * width + theirs.tags, np.iinfo(np.int64).max)
        wanted = feature * width + tag
        at = known.searchsorted(wanted)
        features = np.where((feature >= 0) & (tag >= 0) & (known[at] == wanted), at, -1)
        links = {name: other.feature_weights + i for i, name in enumerate(other.link_names())}
        return np.append(features, [links.get(name, -1) for name in self.link_names()]).astype(
            np.int64
        )

    def features_for(self, design: Design, kept: Bools | None = None) -> FeatureCounts:
        """Convert this vocabulary to feature counts under another design.

        A feature counts as seen with each tag for which it has a weight, or with `kept`, a weight
        that is flagged there. Tags and templates that `design` lacks are left out.
        """
        ours = self.vocabulary
        tag = renumbering(self.design.tags, design.tags)[ours.tags]
        template = renumbering(self.design.features.templates, design.features.templates)[
            ours.templates
        ]
        feature = owners(ours.offsets)
        chosen = (tag >= 0) & (template[feature] >= 0) & (True if kept is None else kept)
        support = np.zeros((len(ours), len(design.tags)), bool)
        support[feature[chosen], tag[chosen]] = True
        return FeatureCounts(
            ours.keys, ours.counts, np.packbits(support, axis=1), template, ours.values
        )

    def feature_name(self, feature: int) -> str:
        """Return a name such as `first & lower[+1]=mph`. A flag is written without a value."""
        vocabulary = self.vocabulary
        terms = self.design.features.templates[vocabulary.templates[feature]].split("&")
        values = vocabulary.values[feature].split(SEPARATOR)
        return " & ".join(
            term
            if term.partition("[")[0] in _FLAGS and (value or "[" not in term)
            else f"{term}={value}"
            for term, value in zip(map(str.strip, terms), values, strict=True)
        )

    def feature_names(self, weights: Ints) -> list[WeightName]:
        """Return (feature name, scope, label) for each of these indices of feature weights."""
        features = self.vocabulary.offsets.searchsorted(weights, "right") - 1
        tags = (self.design.tags[c] for c in self.vocabulary.tags[weights])
        return [(self.feature_name(f), *tag) for f, tag in zip(features, tags, strict=True)]
