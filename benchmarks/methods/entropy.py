"""Entropy regularisation on unlabelled rows (Satpal, 5.1.1 and equations 9 to 11).

Shannon's entropy needs a recursion of its own. Rényi's, which tends to it as the order a tends to
1, is (log Z(a w) - a log Z(w)) / (1 - a): two calls of the engine give it and its exact gradient.
"""

from benchmarks.corpora import Row
from benchmarks.methods.hooks import partition, refit
from hcrf_core.arrays import Floats
from hcrf_core.model import Model
from hcrf_core.optimiser import Objective

ORDER = 1.01
GAMMA = 0.1
_ITERATIONS = 20


def entropy(log_z: Objective, weights: Floats) -> tuple[float, Floats]:
    (plain, uses), (sharp, sharp_uses) = log_z(weights), log_z(ORDER * weights)
    return (sharp - ORDER * plain) / (1 - ORDER), ORDER * (sharp_uses - uses) / (1 - ORDER)


def regularise(model: Model, rows: list[Row], target: list[Row]) -> Model:
    """The loss is not convex, so the search starts from the supervised weights."""
    log_z = partition(model.layout, target).evaluate

    def loss(likelihood: Objective, weights: Floats) -> tuple[float, Floats]:
        (cost, gradient), (doubt, slopes) = likelihood(weights), entropy(log_z, weights)
        return cost + GAMMA * doubt, gradient + GAMMA * slopes

    return refit(model, rows, loss, _ITERATIONS)
