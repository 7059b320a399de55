"""Minimising a likelihood plus a penalty per weight, by L-BFGS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Floats
from hcrf_core.learning.lbfgs import Curvature
from hcrf_core.learning.priors import Penalty

Objective = Callable[[Floats], tuple[float, Floats]]

_BACKTRACKS = 20
_PERIOD = 5  # Iterations over which the loss must keep falling.
_WARM_PERIOD = 2  # With known curvature the first steps are already good, so fewer of them tell.


@dataclass(frozen=True)
class Step:
    """The optimiser's state after an iteration."""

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
    curvature: Curvature | None = None,
) -> tuple[Step, str]:
    """Minimise `objective` plus `penalty`. Return the last step and the reason for stopping.

    `watch` is called after each iteration, and stops the search by returning a reason. The search
    runs over weights / `scales`, a diagonal preconditioner. It has converged when five iterations
    together lower the loss by less than the fraction `tolerance`. If the prior has lower bounds,
    each step is projected onto them.

    The search starts from `curvature` and updates it, so that a search of a like objective with the
    same `scales` can go on from there. Such a search is judged by two iterations, not five.
    """
    held = np.isinf(penalty.strengths)
    scales = np.where(held, 0.0, scales)
    penalty = Penalty(penalty.prior, np.where(held, 0.0, penalty.strengths), penalty.centre)
    floor = penalty.lower_bounds
    start = np.where(held, penalty.centre, start if floor is None else np.maximum(start, floor))

    def evaluate(iteration: int, weights: Floats) -> tuple[Step, Floats]:
        (loss, gradient), (cost, slopes) = objective(weights), penalty.cost(weights)
        gradient = gradient + slopes
        norm = float(np.sqrt(gradient @ gradient))
        if not np.isfinite(loss + norm):
            raise NotFiniteError("the loss or its gradient is not a finite number")
        scaled = np.multiply(gradient, scales, out=gradient).astype(np.float32)
        return Step(iteration, weights, loss + cost, norm), scaled

    def search(direction: Floats) -> tuple[Step, Floats, Floats] | None:
        """Backtrack until the loss falls enough. Returns the new point and the step taken."""
        for _ in range(_BACKTRACKS):
            weights, taken = step.weights + scales * direction, direction
            if floor is not None:
                weights = np.maximum(weights, floor)
                taken = ((weights - step.weights) / (scales + held)).astype(np.float32)
            slope, share = float(taken @ gradient), 0.5
            if slope < 0:
                trial, new_gradient = evaluate(step.iteration + 1, weights)
                if trial.loss < step.loss + 1e-4 * slope:
                    return trial, new_gradient, taken
                share = min(max(slope / (2 * (slope + (step.loss - trial.loss))), 0.1), 0.5)
            direction = share * direction
        return None

    step, gradient = evaluate(0, start)
    curvature = Curvature(len(start)) if curvature is None else curvature
    period, losses = (_WARM_PERIOD, [step.loss]) if curvature else (_PERIOD, [])
    while step.iteration < max_iterations:
        free = None if floor is None else (step.weights > floor) | (gradient < 0)
        projected = gradient if free is None else gradient * free
        if projected @ projected < 1e-18:
            return step, "converged: the gradient is zero"
        direction = curvature.direction(projected)
        found = search(direction if free is None else direction * free)
        if found is None:
            if not curvature:
                return step, "no step lowers the loss further"
            curvature.forget()
            continue
        step, new_gradient, taken = found
        change, gradient = new_gradient - gradient, new_gradient
        curvature.learn(taken, change if free is None else change * free)
        losses.append(step.loss)
        if reason := watch(step):
            return step, reason
        if len(losses) > period and losses[-1 - period] - step.loss < tolerance * abs(step.loss):
            return step, "converged: the loss has stopped falling"
    return step, "reached the limit on iterations"
