"""A logarithmic opinion pool (Satpal, section 5.3), with one expert for each view of a token.

The pool is the normalised product of the experts' distributions, each to the power of its share:
a CRF whose weights are the same mixture of theirs. Unlike Smith and Osborne's, our experts keep
their prior.
"""

from dataclasses import replace

import numpy as np

from hcrf.training.fitting import Fit, Fitter
from hcrf.training.monitor import Monitor
from hcrf_core.base.arrays import Floats
from hcrf_core.learning.optimiser import Objective
from hcrf_core.learning.views import LINK, VIEWS, views_of
from hcrf_core.model import CoreModel


def pool(fitter: Fitter, fit: Fit, monitor: Monitor) -> Fit:
    layout, views = fit.model.layout, views_of(fit.model.layout)

    def expert(view: int) -> Floats:
        strengths = np.where(np.isin(views, (view, LINK)), fit.penalty.strengths, np.inf)
        penalty = replace(fit.penalty, strengths=strengths)
        return monitor.fit("Pooling", fitter, layout, fit.model.weights, penalty).model.weights

    experts = np.stack([expert(view) for view in VIEWS if view in views])
    mixture = shares(lambda weights: fitter.shards.sum("evaluate", weights), experts)
    return replace(fit, model=CoreModel(layout, np.einsum("e,ew", mixture, experts)))


def shares(likelihood: Objective, experts: Floats) -> Floats:
    """Find the likeliest mixture of the rows of `experts`. Shares are positive and sum to 1."""
    from scipy.optimize import minimize
    from scipy.special import softmax

    def cost(logits: Floats) -> tuple[float, Floats]:
        mixture = softmax(logits)
        loss, gradient = likelihood(np.einsum("e,ew", mixture, experts))
        slopes = np.einsum("ew,w", experts, gradient)
        return loss, mixture * (slopes - mixture @ slopes)

    start = np.zeros(len(experts))
    return np.asarray(softmax(minimize(cost, start, jac=True, method="L-BFGS-B", tol=1e-4).x))
