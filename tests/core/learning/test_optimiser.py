"""Our L-BFGS against SciPy's L-BFGS-B."""

import numpy as np
import pytest
from scipy.optimize import minimize

from hcrf_core.learning.lbfgs import Curvature
from hcrf_core.learning.optimiser import minimise
from hcrf_core.learning.priors import Penalty


def logistic_loss(seed, size):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(200, size)) * rng.uniform(0.1, 5, size)

    def loss(weights):
        scores = inputs @ weights + 1
        return np.logaddexp(0, scores).sum(), inputs.T @ (1 + np.tanh(scores / 2)) / 2

    return loss


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("prior", ["gaussian", "exponential", "hyperbolic"])
def test_the_minimum_is_scipys(prior, seed):
    rng, size = np.random.default_rng(seed), 40
    loss, centre = logistic_loss(seed, size), rng.normal(size=size) / 10
    strengths, held = rng.uniform(0.5, 2, size), np.arange(size) % 9 == 0
    lows = np.where(held | (prior == "exponential"), centre, -np.inf)

    def total(weights):
        (a, gradient), (b, slopes) = loss(weights), Penalty(prior, strengths, centre).cost(weights)
        return a + b, gradient + slopes

    bounds = list(zip(lows, np.where(held, centre, np.inf), strict=True))
    expected = minimize(total, centre, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-14)
    penalty = Penalty(prior, np.where(held, np.inf, strengths), centre)
    options = {"scales": rng.uniform(0.5, 2, size), "max_iterations": 2000, "tolerance": 1e-13}
    step, reason = minimise(loss, penalty, np.zeros(size), **options)
    assert "limit" not in reason
    assert step.loss == pytest.approx(expected.fun, rel=1e-9)
    np.testing.assert_allclose(step.weights, expected.x, atol=1e-4)


@pytest.mark.parametrize("pairs", [1, 4, 13])
def test_the_direction_is_that_of_dense_bfgs_on_the_last_ten_pairs(pairs):
    rng, size = np.random.default_rng(pairs), 20
    steps = rng.normal(size=(pairs, size)).astype(np.float32)
    changes = steps * rng.uniform(1, 3, (pairs, size)).astype(np.float32)
    curvature = Curvature(size)
    for step, change in zip(steps, changes, strict=True):
        curvature.learn(step, change)
        curvature.learn(step, -change)  # Curves downward.
    inverse = np.eye(size) * (steps[-1] @ changes[-1]) / (changes[-1] @ changes[-1])
    for s, y in zip(steps[-10:], changes[-10:], strict=True):
        left = np.eye(size) - np.outer(s, y) / (s @ y)
        inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
    gradient = rng.normal(size=size).astype(np.float32)
    np.testing.assert_allclose(curvature.direction(gradient), -inverse @ gradient, atol=1e-5)
