"""A logarithmic opinion pool (Satpal, 5.3), with one expert for each view of a token.

The pool is the normalised product of the experts' distributions, each to the power of its share:
a CRF whose weights are the same mixture of theirs. Unlike Smith and Osborne's, our experts keep
their prior.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from benchmarks.corpora import Row
from benchmarks.methods.hooks import fitter_for
from benchmarks.methods.views import VIEWS, view_of
from hcrf.training.fitting import Fitter, carry_over
from hcrf_core.arrays import Floats
from hcrf_core.model import Model
from hcrf_core.optimiser import Objective

_ITERATIONS = 30


def shares(likelihood: Objective, experts: Floats) -> Floats:
    """The likeliest mixture of `experts`, (experts, weights). Shares are positive and sum to 1."""

    def cost(logits: Floats) -> tuple[float, Floats]:
        mixture = softmax(logits)
        loss, gradient = likelihood(mixture @ experts)
        slopes = experts @ gradient
        return loss, mixture * (slopes - mixture @ slopes)

    start = np.zeros(len(experts))
    return softmax(minimize(cost, start, jac=True, method="L-BFGS-B", tol=1e-4).x)


def pool(model: Model, rows: list[Row]) -> Model:
    with fitter_for(model, rows) as fitter:
        experts = np.stack([_expert(fitter, model, view) for view in VIEWS])
        fitter.encode(model.layout)
        mixture = shares(lambda weights: fitter.shards.sum("evaluate", weights), experts)
    return replace(model, weights=mixture @ experts)


def _expert(fitter: Fitter, model: Model, view: str) -> Floats:
    """The weights of a model of one view, in the whole model's layout."""
    features = model.layout.design.features
    templates = [template for template in features.templates if view_of(template) == view]
    layout = fitter.lay_out(replace(features, templates=templates))
    start = carry_over(model.weights, model.layout, layout)
    fit = fitter.fit(layout, start, fitter.penalty(layout), iterations=_ITERATIONS)
    return carry_over(fit.model.weights, layout, model.layout)
