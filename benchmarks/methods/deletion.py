"""Training against feature deletion (Satpal, 5.3 and equation 14).

This is a cheaper relative of Globerson and Roweis's method. Their adversary deletes any K features
from each example, under a hinge loss. Ours deletes one view from all rows, under the likelihood,
and the maximum over its choices is smoothed to a norm.
"""

from functools import partial

import numpy as np

from benchmarks.corpora import Row
from benchmarks.methods.hooks import refit
from hcrf_core.base.arrays import Bools, Floats
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.learning.optimiser import Objective
from hcrf_core.learning.views import VIEWS, views_of
from hcrf_core.model import CoreModel

NORM = 8
_ITERATIONS = 20


def survivors(layout: WeightLayout) -> Bools:
    """Flag the weights left after deleting each view, as (views, weights). Links always stay."""
    return views_of(layout) != np.array(VIEWS)[:, None]


def worst_case(kept: Bools, likelihood: Objective, weights: Floats) -> tuple[float, Floats]:
    costs, gradients = map(np.array, zip(*map(likelihood, kept * weights), strict=True))
    worst = float(np.linalg.norm(costs, NORM))
    return worst, (costs / worst) ** (NORM - 1) @ (kept * gradients)


def harden(model: CoreModel, rows: list[Row]) -> CoreModel:
    return refit(model, rows, partial(worst_case, survivors(model.layout)), _ITERATIONS)
