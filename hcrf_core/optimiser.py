"""Minimising a likelihood plus a penalty per weight, with SciPy's L-BFGS-B."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from hcrf_core.arrays import Floats

Prior = Literal["gaussian", "exponential", "hyperbolic"]
Objective = Callable[[Floats], tuple[float, Floats]]

_HISTORY = 6
_PERIOD = 5  # Iterations over which the loss must keep falling.
_SHARPNESS = 10.0  # The hyperbolic prior is rounded within about 1 / this of zero.


@dataclass(frozen=True)
class Penalty:
    """A prior on each weight (the second paper's section 5.3), as a cost.

    With d = weight - centre, a weight costs its strength times: d^2 / 2 (gaussian); d, which may
    not be negative (exponential); or a smooth |d|, log cosh(10 d) / 10 (hyperbolic). An infinite
    strength holds the weight at its centre.
    """

    prior: Prior
    strengths: Floats
    centre: Floats

    def cost(self, weights: Floats) -> tuple[float, Floats]:
        d = weights - self.centre
        if self.prior == "gaussian":
            slopes = self.strengths * d
            return float(np.einsum("i,i", slopes, d)) / 2, slopes
        if self.prior == "exponential":
            return float(np.einsum("i,i", self.strengths, d)), self.strengths
        costs = (np.logaddexp(_SHARPNESS * d, -_SHARPNESS * d) - np.log(2)) / _SHARPNESS
        return float(np.einsum("i,i", self.strengths, costs)), self.strengths * np.tanh(
            _SHARPNESS * d
        )


@dataclass(frozen=True)
class Step:
    """Where the optimiser stands after an iteration."""

    iteration: int
    weights: Floats
    loss: float
    gradient_norm: float


class NotFiniteError(ArithmeticError):
    """The loss or its gradient was NaN or infinite."""


def minimise(
    objective: Objective,
    penalty: Penalty,
    start: Floats,
    *,
    scales: Floats,
    max_iterations: int,
    tolerance: float,
    watch: Callable[[Step], str | None] = lambda step: None,
) -> tuple[Step, str]:
    """Returns the last step and the reason for stopping; `watch` may give one of its own.

    The search runs over weights / `scales`, which should make the curvature similar along each.
    It has converged when five iterations lower the loss by less than a share `tolerance`.
    """
    from scipy.optimize import Bounds, minimize  # Slow to import, and labelling never needs it.

    held = np.isinf(penalty.strengths)
    scales = np.where(held, 0.0, scales)
    penalty = Penalty(penalty.prior, np.where(held, 0.0, penalty.strengths), penalty.centre)
    bounded = penalty.prior == "exponential"
    start = np.where(held, penalty.centre, np.maximum(start, penalty.centre) if bounded else start)
    steps: list[Step] = []  # The last iteration and the last evaluation.
    losses: list[float] = []
    reason = ""

    def evaluate(point: Floats) -> tuple[float, Floats]:
        weights = start + scales * point
        (loss, gradient), (cost, slopes) = objective(weights), penalty.cost(weights)
        gradient = gradient + slopes
        norm = float(np.sqrt(np.einsum("i,i", gradient, gradient)))
        if not np.isfinite(loss + norm):
            raise NotFiniteError("the loss or its gradient is not a finite number")
        step = Step(len(losses) + 1, weights, loss + cost, norm)
        steps[:] = steps[0] if steps else Step(0, weights, step.loss, norm), step
        return step.loss, np.multiply(gradient, scales, out=gradient)

    def accept(intermediate_result: Any) -> None:
        nonlocal reason
        steps[0] = step = steps[1]
        losses.append(step.loss)
        reason = watch(step) or ""
        if (
            not reason
            and len(losses) > _PERIOD
            and losses[-1 - _PERIOD] - step.loss < tolerance * abs(step.loss)
        ):
            reason = "converged: the loss has stopped falling"
        if not reason and step.iteration >= max_iterations:
            reason = "reached the limit on iterations"
        if reason:
            raise StopIteration

    if max_iterations < 1:
        evaluate(np.zeros(len(start)))
        return steps[0], "reached the limit on iterations"
    floor = (penalty.centre - start) / np.where(held, 1.0, scales)
    options = {"maxcor": _HISTORY, "ftol": 0.0, "gtol": 1e-9, "maxiter": 1 << 30, "maxfun": 1 << 30}
    result = minimize(
        evaluate,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(floor, np.inf) if bounded else None,
        callback=accept,
        options=options,
    )
    flat = (
        "converged: the gradient is zero" if result.success else "no step lowers the loss further"
    )
    return steps[0], reason or flat
