"""Looking a batch's features up in a vocabulary."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hcrf_core.base.arrays import Ints, owners, sizes_of
from hcrf_core.base.jit import kernel
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.sparse_weights import AHEAD, Entries, list_entries
from hcrf_core.features.featurizer import Analysis
from hcrf_core.features.real_valued import RealFeatures, real_features

_TOKENS_AT_ONCE = 2000  # So that the keys stay in the processor's cache.


class FeatureLists(NamedTuple):
    """The feature ids of each item, which is a token or a token type.

    Item `i` has `common[bounds[i, 0]:bounds[i + 1, 0]]` and `rare[bounds[i, 1]:bounds[i + 1, 1]]`.
    Common features are those with a precomputed row of outputs, and rare ones are listed as their
    entries (see `sparse_weights.py`). Both lists end in `AHEAD` zeros, so that prefetching may read
    past the last item.
    """

    bounds: NDArray[np.uint32]
    common: NDArray[np.uint32]
    rare: Entries
    counts: NDArray[np.uint16]  # how many features each item has
    base: NDArray[np.uint32]  # the row of already summed scores that each item starts from


class Encoded(NamedTuple):
    """A batch's features: those of each token type, scored once, and of each token's context."""

    types: FeatureLists
    tokens: FeatureLists
    real: list[RealFeatures]  # One for each entry of `FeatureSet.vectors`.

    def known(self) -> Ints:
        """Count each token's features that are in the vocabulary."""
        return self.types.counts[self.tokens.base].astype(np.int64) + self.tokens.counts


def encode(layout: WeightLayout, analysis: Analysis, precision: type = np.float64) -> Encoded:
    """`precision` is that of the real-valued features. Only gradients need more than float32."""
    graph, featurizer = layout.design.graph, layout.design.featurizer
    examples, size = analysis.examples, len(analysis.tokens.starts)
    own, context, groups = featurizer.own, featurizer.context, np.empty(0, np.int64)
    if graph.structure == "fields" and not graph.segment:  # A field has each feature once.
        own, context, groups = own[:0], featurizer.all, owners(analysis.tokens.offsets)
    return Encoded(
        _look_up(layout, analysis, own, examples, groups[:0], np.zeros_like(examples)),
        _look_up(layout, analysis, context, np.arange(size), groups, analysis.token_types),
        real_features(layout.design.features.vectors, layout.design.vectors, analysis, precision),
    )


def _look_up(
    layout: WeightLayout,
    analysis: Analysis,
    templates: Ints,
    tokens: Ints,
    groups: Ints,
    base: Ints,
) -> FeatureLists:
    vocabulary = layout.vocabulary
    bounds = np.zeros((len(tokens) + 1, 2), np.uint32)
    common, rare = (np.empty(len(tokens) * len(templates) + AHEAD, np.uint32) for _ in range(2))
    last_group = np.full(len(vocabulary) if len(groups) else 0, -1)
    for at in range(0, len(tokens), _TOKENS_AT_ONCE):
        keys = layout.design.featurizer.keys(analysis, templates, tokens[at : at + _TOKENS_AT_ONCE])
        ids = vocabulary.index.find(keys)
        _pack(ids, layout.sparse_index.rows, groups[at:], last_group, bounds[at:], common, rare)
    commons, rares = bounds[-1].tolist()
    common.resize(commons + AHEAD, refcheck=False)
    common[commons:] = 0
    counts = sizes_of(bounds[:, 0] + bounds[:, 1]).astype(np.uint16)
    entries = list_entries(layout.sparse_index, rare[:rares], bounds[:, 1])
    return FeatureLists(bounds, common, entries, counts, base.astype(np.uint32))


@kernel
def _pack(
    ids: Ints, rows: int, groups: Ints, last_group: Ints, bounds: Ints, common: Ints, rare: Ints
) -> None:
    """Append the known features in `ids`, (templates, tokens), to `common` and `rare`.

    If `groups` is not empty, it gives each token's field, and a feature is kept once a field.
    """
    commons, rares = np.uint64(bounds[0, 0]), np.uint64(bounds[0, 1])
    for i in range(ids.shape[1]):
        for j in range(len(ids) if len(groups) else 0):
            feature = ids[j, i]
            if feature >= 0:
                if last_group[feature] == groups[i]:
                    ids[j, i] = -1
                last_group[feature] = groups[i]
        # Write to both lists, and advance only the one that the feature belongs to, if any. This
        # avoids branches, which the processor would often mispredict.
        for j in range(len(ids)):
            feature = ids[j, i]
            common[commons] = rare[rares] = max(feature, 0)
            commons += np.uint64((feature >= 0) & (feature < rows))
            rares += np.uint64(feature >= rows)
        bounds[i + 1, 0], bounds[i + 1, 1] = commons, rares
