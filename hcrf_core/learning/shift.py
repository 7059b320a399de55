"""How features' expected values differ between the training rows and a target domain."""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Floats, owners
from hcrf_core.crf.layout import WeightLayout

_SOFTNESS = 30.0  # The soft rule's extra penalty on a feature that only one side has.
# The `auto` rule changes nothing for rows with given fields, whose features differ mostly because
# sources have different columns. On raw strings, a nearby domain gains from a stronger prior on
# every feature, by a factor of up to `_CAUTION`, and loses from the `soft` rule. So `soft` takes
# over only as the distance grows and the model's confidence falls.
_CAUTION = 4.0
# Each pair is the range over which an effect rises from nothing to its full size.
_OTHER = (0.01, 0.03)  # The distances that bring in the stronger prior.
_FAR = (0.06, 0.1)  # The distances that bring in the soft rule.
_UNSURE = (0.05, 0.1)  # The values of 1 - confidence that the soft rule also needs.


@dataclass(frozen=True)
class Shift:
    """Token counts and expected feature counts (`uses`) in the training rows and in the target.

    Both expectations are taken under the model with `weights`.
    """

    layout: WeightLayout
    weights: Floats
    tokens: int
    uses: Floats
    target_tokens: int
    target_uses: Floats

    def _difference(self, uses: Floats, target_uses: Floats, noise: float) -> Floats:
        """Return the relative difference, from 0 to 1, between the two rates per token.

        The absolute difference is reduced by `noise` standard errors and divided by the larger
        rate.
        """
        ours, theirs = uses / self.tokens, target_uses / self.target_tokens
        pooled = (uses + target_uses) / (self.tokens + self.target_tokens)
        error = np.sqrt(pooled * (1 / self.tokens + 1 / self.target_tokens))
        difference = np.maximum(np.abs(ours - theirs) - noise * error, 0)
        return difference / np.maximum(np.maximum(ours, theirs), 1e-300)

    def _by_feature(self, noise: float) -> Floats:
        """Return `_difference` for each weight, from the summed counts of its whole feature."""
        size, feature = self.layout.feature_weights, owners(self.layout.vocabulary.offsets)
        uses, target_uses = (np.bincount(feature, v[:size]) for v in (self.uses, self.target_uses))
        return self._difference(uses, target_uses, noise)[feature]

    def distance(self) -> float:
        """Measure how far the target is from the training rows, from 0 to 1.

        This is the mean relative difference beyond three standard errors. Each weight counts in
        proportion to its absolute value times its expected count in training.
        """
        size = self.layout.feature_weights
        stake = (np.abs(self.weights) * self.uses)[:size]
        difference = self._difference(self.uses[:size], self.target_uses[:size], 3.0)
        return float(stake @ difference / max(stake.sum(), 1e-300))

    def _blend(self, confidence: float) -> tuple[float, float]:
        """For `auto`: the share of the soft rule, and the extra penalty on every feature."""
        graph = self.layout.design.graph
        if not graph.segment:
            return 0.0, 0.0
        distance = self.distance()
        share = np.interp(distance, _FAR, [0, 1]) * np.interp(1 - confidence, _UNSURE, [0, 1])
        if graph.plain:  # The paper's few features do not overfit.
            return share, 0.0
        return share, (1 - share) * np.interp(distance, _OTHER, [0, _CAUTION - 1])

    def penalty_factors(self, rule: str, threshold: float, confidence: float = 0.0) -> Floats:
        """By how much to multiply each weight's penalty; infinity drops it.

        The factors of link weights are always 1.

        `confidence` is the model's mean confidence in the target's fields.
        """
        size, factors = self.layout.feature_weights, np.ones(self.layout.size)
        if rule in ("soft", "auto"):
            share, caution = self._blend(confidence) if rule == "auto" else (1.0, 0.0)
            factors[:size] += caution
            factors[:size] += share * _SOFTNESS * self._by_feature(1.0) ** 2
            return factors
        difference = self._difference(self.uses[:size], self.target_uses[:size], 0.0)
        dropped = {
            "expected": self.target_uses[:size] < 1e-9,
            "difference": difference > threshold,
            "weighted": difference * np.abs(self.weights[:size]) > threshold,
        }[rule]
        factors[:size][dropped] = np.inf
        return factors
