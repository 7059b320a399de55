"""The two ways to adapt a model: minimising its entropy on the target, and selecting features.

The rules that select features differ in how they raise each weight's penalty, which
`Shift.penalty_factors` computes.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hcrf.training.collapse import check_forgetting
from hcrf.training.fitting import Fit, Fitter, carry_over, carry_penalty
from hcrf.training.monitor import Monitor
from hcrf_core.base.arrays import Floats
from hcrf_core.learning.shift import Shift
from hcrf_core.model import CoreModel

_ENTROPY_WEIGHT = 0.1
_SELF_TRAINING_ROUNDS = 2
_LISTED = 500  # At most this many dropped weights are reported.


@dataclass(frozen=True)
class AdaptedFit:
    """The result of a rule, before it has been checked on the target."""

    fit: Fit
    description: str
    dropped: int = 0
    features: list[dict[str, Any]] = field(default_factory=list)


def minimise_entropy(fitter: Fitter, fit: Fit, monitor: Monitor) -> AdaptedFit:
    """Train on, with the entropy of the target's labellings added to the loss."""
    fitter.set_entropy_weight(_ENTROPY_WEIGHT)
    adapted = monitor.fit("Adapting", fitter, fit.model.layout, fit.model.weights, fit.penalty)
    return AdaptedFit(adapted, "made surer of the target's rows")


def select_features(
    fitter: Fitter, fit: Fit, monitor: Monitor, shift: Shift, confidence: float
) -> AdaptedFit:
    """Shrink the weights of features that differ on the target. `auto` then self-trains.

    `confidence` is the model's mean confidence in the target's fields.
    """
    settings, layout = fitter.settings, fit.model.layout
    factors = shift.penalty_factors(settings.adapt_rule, settings.adapt_threshold, confidence)
    adapted = replace(fit, model=CoreModel(layout, fit.model.weights / np.sqrt(factors)))
    if factors.max() > 1:
        if settings.relearn:
            penalty = replace(fit.penalty, strengths=fit.penalty.strengths * factors)
            adapted = monitor.fit("Adapting", fitter, layout, adapted.model.weights, penalty)
        check_forgetting(fitter, fit, factors)
    dropped, features = _dropped_weights(shift, factors, adapted.model.weights)
    description = f"{dropped:,} of {layout.size:,} weights dropped or shrunk by half"
    if settings.adapt_rule == "auto" and settings.relearn:
        least_factor = factors[: layout.feature_weights].min()
        for _ in range(_SELF_TRAINING_ROUNDS):
            adapted, rows = _self_train(fitter, adapted, least_factor, monitor)
        if rows:
            description += f"; learnt from {rows:,} of the target's rows"
    return AdaptedFit(adapted, description, dropped, features)


def _self_train(fitter: Fitter, fit: Fit, factor: float, monitor: Monitor) -> tuple[Fit, int]:
    """Train again with pseudo-labelled target rows, and return the fit and the number of them.

    Features that only the target has join the model, with their penalty multiplied by `factor`.
    """
    old, rows = fit.model.layout, fitter.pseudo_label(fit.model)
    if not rows:
        return fit, 0
    layout = fitter.choose_layout(old.design.features, fit.model, old.design.vectors)
    start = carry_over(fit.model.weights, old, layout)
    penalty = carry_penalty(fit.penalty, old, layout, factor * fitter.penalty(layout).strengths)
    return monitor.fit("Learning from the target", fitter, layout, start, penalty), rows


def _dropped_weights(
    shift: Shift, factors: Floats, adapted: Floats
) -> tuple[int, list[dict[str, Any]]]:
    """Count the weights that shrank by more than half, and describe those that mattered most."""
    sizes = np.abs(shift.weights)
    dropped = np.flatnonzero((factors > 1) & (np.abs(adapted) < sizes / 2))
    largest = dropped[np.argsort(-(sizes * shift.uses)[dropped], kind="stable")[:_LISTED]]
    return len(dropped), [
        dict(zip(("feature", "role", "label"), name, strict=True))
        | {
            "weight": shift.weights[w],
            "adapted_weight": adapted[w],
            "uses_per_token": shift.uses[w] / shift.tokens,
            "on_target": shift.target_uses[w] / shift.target_tokens,
        }
        for w, name in zip(largest, shift.layout.feature_names(largest), strict=True)
    ]
