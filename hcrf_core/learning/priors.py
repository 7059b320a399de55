"""The priors on the weights (Satpal, section 5.3), as penalties that are added to the loss.

To add a prior, put its name in `Prior` and its cost and gradient in `Penalty.cost`. Then offer it
in the `prior` option of `hcrf.settings.training`.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hcrf_core.base.arrays import Floats

Prior = Literal["gaussian", "exponential", "hyperbolic"]

_SHARPNESS = 10.0  # The hyperbolic prior differs from |d| only within about 1 / this of zero.


@dataclass(frozen=True)
class Penalty:
    """The negative log of a prior, with a strength and a centre for each weight.

    With d = weight - centre, a weight costs its strength times:

    - gaussian: d^2 / 2
    - exponential: d, which may not be negative
    - hyperbolic: log cosh(10 d) / 10, a smooth form of |d|

    An infinite strength tells the optimiser to hold the weight at its centre.
    """

    prior: Prior
    strengths: Floats
    centre: Floats

    @property
    def lower_bounds(self) -> Floats | None:
        """The least value that the prior allows each weight, or None if it allows any."""
        return self.centre if self.prior == "exponential" else None

    def cost(self, weights: Floats) -> tuple[float, Floats]:
        """Return the total penalty and its gradient. The strengths must be finite."""
        d = weights - self.centre
        if self.prior == "gaussian":
            gradient = self.strengths * d
            return float(np.einsum("i,i", gradient, d)) / 2, gradient
        if self.prior == "exponential":
            return float(np.einsum("i,i", self.strengths, d)), self.strengths
        costs = (np.logaddexp(_SHARPNESS * d, -_SHARPNESS * d) - np.log(2)) / _SHARPNESS
        gradient = self.strengths * np.tanh(_SHARPNESS * d)
        return float(np.einsum("i,i", self.strengths, costs)), gradient
