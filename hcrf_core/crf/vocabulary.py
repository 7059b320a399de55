"""Counting features, and choosing those that get weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hcrf_core.base.arrays import Bytes, Ints, Keys, offsets_of, owners, ranges
from hcrf_core.base.hashing import KeyIndex
from hcrf_core.base.jit import kernel
from hcrf_core.base.strings import Strings
from hcrf_core.crf.constraints import TokenConstraints
from hcrf_core.crf.design import Design
from hcrf_core.crf.labelled_fields import LabelledFields
from hcrf_core.text.lexer import lex

# A feature that was seen with this share of the tags gets a weight for every tag. Such a dense row
# is quick to add, and lets the feature count against labels that it was never seen with.
DENSE_SHARE = 0.2
_TOKENS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class FeatureCounts:
    """Features, with each one's count, its template and value, and the tags it was seen with."""

    keys: Keys
    counts: Ints
    support: Bytes  # (features, tags / 8), packed bits
    templates: Ints
    values: Strings

    def take(self, features: Ints) -> "FeatureCounts":
        keys, counts, support = self.keys[features], self.counts[features], self.support[features]
        return FeatureCounts(
            keys, counts, support, self.templates[features], self.values.take(features)
        )

    def commonest(self, limit: int, min_count: int = 1) -> "FeatureCounts":
        """At most `limit` features that were seen with a label, the commonest first."""
        usable = np.flatnonzero((self.counts >= min_count) & self.support.any(axis=1))
        return self.take(usable[np.lexsort((self.keys[usable], -self.counts[usable]))[:limit]])

    @classmethod
    def merge(cls, parts: Sequence["FeatureCounts"]) -> "FeatureCounts":
        keys, counts, support, templates = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("keys", "counts", "support", "templates")
        )
        index = KeyIndex()
        ids = index.add(keys)
        total, seen, first = _tallies(len(index.keys), support.shape[1])
        _tally(ids, counts, np.arange(len(ids)), support, total, seen, first)
        values = Strings.concatenate([part.values for part in parts])
        return cls(index.keys, total, seen, templates[first], values.take(first))


def count_features(design: Design, gold_fields: LabelledFields) -> FeatureCounts:
    """Count a batch's features. The labels must be numbered as in `design.states`."""
    featurizer, size = design.featurizer, len(gold_fields.token_labels)
    analysis = featurizer.analyse(lex(gold_fields.strings))
    tokens, offsets = ranges(gold_fields.firsts, gold_fields.stops)
    uses = np.bincount(gold_fields.distinct_of, minlength=len(gold_fields.labels))[owners(offsets)]
    constraints = TokenConstraints.find(design, gold_fields)
    support = np.packbits(constraints.outputs() @ design.output_tags.astype(np.float32) > 0, axis=1)
    index, ids = KeyIndex(), np.empty((len(featurizer.all), size), np.int32)
    for at in range(0, size, _TOKENS_AT_ONCE):
        keys = featurizer.keys(analysis, featurizer.all, tokens[at : at + _TOKENS_AT_ONCE])
        ids[:, at : at + _TOKENS_AT_ONCE] = index.add(keys.ravel()).reshape(keys.shape)
    total, seen, first = _tallies(len(index.keys), support.shape[1])
    templates = np.empty(len(first), np.int64)
    for template, row in enumerate(ids):
        _tally(row, uses, constraints.group_of, support, total, seen, first)
        templates[row[row >= 0]] = template
    values = featurizer.values(analysis, templates, tokens[first])
    return FeatureCounts(index.keys, total, seen, templates, values)


def _tallies(size: int, width: int) -> tuple[Ints, Bytes, Ints]:
    return np.zeros(size, np.int64), np.zeros((size, width), np.uint8), np.full(size, -1)


@kernel
def _tally(
    ids: Ints, uses: Ints, group_of: Ints, support: Bytes, total: Ints, seen: Bytes, first: Ints
) -> None:
    """Add up each feature's `total` count, the tags it was `seen` with, and its `first` index."""
    for i in range(len(ids)):
        feature = ids[i]
        if feature >= 0:
            total[feature] += uses[i]
            if first[feature] < 0:
                first[feature] = i
            for byte in range(support.shape[1]):
                seen[feature, byte] |= support[group_of[i], byte]


@dataclass(frozen=True)
class Vocabulary:
    """The features that have weights.

    Feature `i` has the weights `offsets[i]:offsets[i + 1]`, and `tags` gives each weight's tag. The
    first `dense` features have a weight for every tag.
    """

    keys: Keys
    counts: Ints
    templates: Ints
    values: Strings
    offsets: Ints
    tags: NDArray[np.uint16]
    dense: int

    @classmethod
    def of(
        cls, features: FeatureCounts, tags: int, dense_share: float = DENSE_SHARE
    ) -> "Vocabulary":
        """Keeps the features' order, except that the dense ones come first."""
        sizes = np.bitwise_count(features.support).sum(axis=1)
        is_dense = sizes >= max(dense_share * tags, min(3, tags))
        features = features.take(np.argsort(~is_dense, kind="stable"))
        dense = int(is_dense.sum())
        support = np.unpackbits(features.support, axis=1, count=tags).view(bool)
        support[:dense] = True
        offsets, chosen = offsets_of(support.sum(axis=1)), np.nonzero(support)[1].astype(np.uint16)
        return cls(
            features.keys,
            features.counts,
            features.templates,
            features.values,
            offsets,
            chosen,
            dense,
        )

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.keys)

    def unnamed(self) -> "Vocabulary":
        """Return a smaller copy without the features' names, which lookups do not need."""
        return replace(self, templates=np.empty(0, np.int64), values=Strings.of([]))
