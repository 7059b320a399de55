"""The entropy of unlabelled rows' labellings (the second paper's 5.1.1, equations 9 to 11).

Shannon's entropy needs a recursion of its own. Rényi's, which tends to it as the order a tends to
1, is (log Z(a w) - a log Z(w)) / (1 - a): two calls of the engine give it and its exact gradient.
"""

from hcrf_core.base.arrays import Floats
from hcrf_core.learning.optimiser import Objective

ORDER = 1.01


def entropy(log_z: Objective, weights: Floats) -> tuple[float, Floats]:
    """Return the Rényi entropy and its gradient. `log_z` gives the rows' log Z and its gradient."""
    (plain, uses), (sharp, sharp_uses) = log_z(weights), log_z(ORDER * weights)
    return (sharp - ORDER * plain) / (1 - ORDER), ORDER * (sharp_uses - uses) / (1 - ORDER)
