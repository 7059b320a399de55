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
from hcrf_core.arrays import owners
from hcrf_core.batch import place
from hcrf_core.cases import find_cases
from hcrf_core.layout import Layout
from hcrf_core.model import Model
from hcrf_core.vocabulary import FeatureCounts, Vocabulary, count_features


def learn_unseen(model: Model, target: list[Row], rounds: int = 3) -> Model:
    """Each round raises log Z - sum(count * weight^2) / 2, over the new weights."""
    layout = _widened(model.layout, target)
    vocabulary, weights = layout.vocabulary, carry_over(model.weights, model.layout, layout)
    feature = owners(vocabulary.offsets)
    is_new = model.layout.vocabulary.index.find(vocabulary.keys) < 0
    of_field = np.array([role == "field" for role, _ in layout.design.columns])
    hidden = np.flatnonzero(is_new[feature] & of_field[vocabulary.columns])
    log_z = partition(layout, target)
    for _ in range(rounds):
        weights[hidden] = log_z.expectations(weights)[hidden] / vocabulary.counts[feature[hidden]]
    return replace(model, layout=layout, weights=weights)


def _widened(layout: Layout, target: list[Row]) -> Layout:
    """With the new features that occur at least twice; one that occurs once links nothing."""
    design, batch = layout.design, batch_of(target)
    tokens, placed = place(batch, segment=design.graph.segment)
    found = count_features(design, find_cases(batch, tokens.strings, placed).renumbered([], []))
    new = found.take(
        np.flatnonzero((layout.vocabulary.index.find(found.keys) < 0) & (found.counts > 1))
    )
    every_column = np.packbits(np.ones((len(new.keys), len(design.columns)), bool), axis=1)
    both = FeatureCounts.merge([layout.features_for(design), replace(new, support=every_column)])
    return Layout(design, Vocabulary.of(both, len(design.columns)))
