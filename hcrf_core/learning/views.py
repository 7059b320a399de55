"""Three views of a token, which split the features' weights between them."""

import re

import numpy as np

from hcrf_core.base.arrays import Ints, owners
from hcrf_core.crf.layout import WeightLayout

VIEWS = NEIGHBOURS, LETTERS, SHAPE_AND_PLACE = range(3)
LINK = -1


def view_of(template: str) -> int:
    if "[" in template:
        return NEIGHBOURS
    return LETTERS if re.search("text|lower|prefix|suffix|alpha_id", template) else SHAPE_AND_PLACE


def views_of(layout: WeightLayout) -> Ints:
    """Each weight's view, or `LINK`."""
    by_template = np.array([view_of(template) for template in layout.design.features.templates])
    vocabulary, views = layout.vocabulary, np.full(layout.size, LINK)
    views[: layout.feature_weights] = by_template[vocabulary.templates][owners(vocabulary.offsets)]
    return views
