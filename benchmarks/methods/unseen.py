"""Weights for features that only the target has (Satpal, 5.1.3, equation 13 and figure 1).

The trained weights are fixed. Each new feature has a hidden weight for each field label, with a
Gaussian prior of variance 1 / its count. This is a cheaper relative of Taskar, Wong and Koller's
method: EM finds the weights' mode, not their posterior, and the prior has no meta-features.
"""

from dataclasses import replace

import numpy as np

from benchmarks.corpora import Row
from benchmarks.methods.hooks import batch_of, partition
from hcrf.training.fitting import carry_over
from hcrf_core.base.arrays import owners
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.vocabulary import FeatureCounts, Vocabulary, count_features
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import locate_fields


def learn_unseen(model: CoreModel, target: list[Row], rounds: int = 3) -> CoreModel:
    """Each round raises log Z - sum(count * weight^2) / 2, over the new weights."""
    layout = _widened(model.layout, target)
    vocabulary, weights = layout.vocabulary, carry_over(model.weights, model.layout, layout)
    feature = owners(vocabulary.offsets)
    is_new = model.layout.vocabulary.index.find(vocabulary.keys) < 0
    of_field = np.array([scope == "field" for scope, _ in layout.design.tags])
    hidden = np.flatnonzero(is_new[feature] & of_field[vocabulary.tags])
    log_z = partition(layout, target)
    for _ in range(rounds):
        weights[hidden] = log_z.expectations(weights)[hidden] / vocabulary.counts[feature[hidden]]
    return replace(model, layout=layout, weights=weights)


def _widened(layout: WeightLayout, target: list[Row]) -> WeightLayout:
    """Add the new features that occur at least twice, since a single use links no fields."""
    design, batch = layout.design, batch_of(target)
    tokens, located = locate_fields(batch, segment=design.graph.segment)
    found = count_features(
        design, find_labelled_fields(batch, tokens.strings, located).renumbered([], [])
    )
    new = found.take(
        np.flatnonzero((layout.vocabulary.index.find(found.keys) < 0) & (found.counts > 1))
    )
    every_tag = np.packbits(np.ones((len(new.keys), len(design.tags)), bool), axis=1)
    both = FeatureCounts.merge([layout.features_for(design), replace(new, support=every_tag)])
    return WeightLayout(design, Vocabulary.of(both, len(design.tags)))
