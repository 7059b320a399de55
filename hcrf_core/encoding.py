"""Looking a batch's features up in a vocabulary."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hcrf_core.arrays import Ints, owners
from hcrf_core.features import Analysis
from hcrf_core.jit import kernel
from hcrf_core.layout import Layout

_TOKENS_AT_ONCE = 1 << 11  # So that the keys stay in the processor's cache.


class FeatureLists(NamedTuple):
    """Item `i` has dense features from `bounds[2i]` on, and sparse ones from `bounds[2i + 1]`."""

    bounds: Ints
    features: NDArray[np.uint32]
    base: Ints  # the row of already summed scores that each item starts from


class Encoded(NamedTuple):
    """A token's score is that of its type, summed once, plus that of its context."""

    types: FeatureLists
    tokens: FeatureLists


def encode(layout: Layout, analysis: Analysis) -> Encoded:
    graph, featurizer = layout.design.graph, layout.design.featurizer
    examples, size = analysis.examples, len(analysis.tokens.starts)
    own, context, groups = featurizer.own, featurizer.context, np.empty(0, np.int64)
    if graph.structure == "fields" and not graph.segment:  # A field has each feature once.
        own, context, groups = own[:0], featurizer.all, owners(analysis.tokens.offsets)
    return Encoded(
        _look_up(layout, analysis, own, examples, groups[:0], np.zeros(len(examples), np.int64)),
        _look_up(layout, analysis, context, np.arange(size), groups, analysis.token_types.copy()),
    )


def _look_up(
    layout: Layout, analysis: Analysis, templates: Ints, tokens: Ints, groups: Ints, base: Ints
) -> FeatureLists:
    vocabulary = layout.vocabulary
    bounds = np.zeros(2 * len(tokens) + 1, np.int64)
    features = np.empty(len(tokens) * len(templates) + 1, np.uint32)
    last_group = np.full(len(vocabulary) if len(groups) else 0, -1)
    for at in range(0, len(tokens), _TOKENS_AT_ONCE):
        keys = layout.design.featurizer.keys(analysis, templates, tokens[at : at + _TOKENS_AT_ONCE])
        ids = vocabulary.index.find(keys)
        _pack(ids, vocabulary.dense, groups[at:], last_group, bounds[2 * at :], features)
    features.resize(bounds[-1], refcheck=False)
    return FeatureLists(bounds, features, base)


@kernel
def _pack(
    ids: Ints, dense: int, groups: Ints, last_group: Ints, bounds: Ints, out: NDArray[np.uint32]
) -> None:
    """Append the known features of `ids`, (templates, tokens); once a group if there are groups."""
    at = bounds[0]
    for i in range(ids.shape[1]):
        for j in range(len(ids) if len(groups) else 0):
            feature = ids[j, i]
            if feature >= 0:
                if last_group[feature] == groups[i]:
                    ids[j, i] = -1
                last_group[feature] = groups[i]
        # Always write, and step on only past a keeper: branches here would be mispredicted.
        for j in range(len(ids)):
            out[at] = max(ids[j, i], 0)
            at += int((ids[j, i] >= 0) & (ids[j, i] < dense))
        bounds[2 * i + 1] = at
        for j in range(len(ids)):
            out[at] = max(ids[j, i], 0)
            at += int(ids[j, i] >= dense)
        bounds[2 * i + 2] = at
