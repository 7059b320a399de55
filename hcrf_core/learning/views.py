"""Splits the feature weights into three views of a token, one for each expert of an opinion pool.

The views are the token's neighbours, its letters, and everything else, such as its shape and place.
"""

import numpy as np

from hcrf_core.base.arrays import Ints, owners
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.features import attributes
from hcrf_core.features.templates import PLACE, FeatureSet

VIEWS = NEIGHBOURS, LETTERS, SHAPE_AND_PLACE = range(3)
LINK = -1  # Link weights, such as transitions, belong to no one view.

_LETTER_ATTRIBUTES = [
    index
    for index, name in enumerate(attributes.NAMES)
    if name.startswith(("text", "lower", "prefix", "suffix", "alpha_id"))
]


def template_views(features: FeatureSet) -> Ints:
    """Return each template's view. One that reads a neighbour is `NEIGHBOURS`, letters or not."""
    units, names, offsets = features.terms().transpose(2, 0, 1)
    reads_neighbour = ((units >= 0) & (offsets != 0)).any(axis=1)
    reads_letters = ((units != PLACE) & np.isin(names, _LETTER_ATTRIBUTES)).any(axis=1)
    return np.select([reads_neighbour, reads_letters], [NEIGHBOURS, LETTERS], SHAPE_AND_PLACE)


def views_of(layout: WeightLayout) -> Ints:
    """Return each weight's view, or `LINK`."""
    vocabulary, views = layout.vocabulary, np.full(layout.size, LINK)
    by_feature = template_views(layout.design.features)[vocabulary.templates]
    views[: layout.feature_weights] = by_feature[owners(vocabulary.offsets)]
    return views
