"""What an iteration costs besides the workers' gradients: the optimiser, and moving the vectors."""

from pathlib import Path
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.corpora import print_table
from benchmarks.speed.timing import per_call
from hcrf.cluster import open_cluster
from hcrf_core.base.arrays import Floats
from hcrf_core.learning.optimiser import minimise
from hcrf_core.learning.priors import Penalty

_WEIGHTS = (100_000, 1_000_000, 10_000_000)
_ITERATIONS = 30


def _optimiser(size: int) -> float:
    """Seconds an iteration with a full history, on a quadratic whose own time is taken out."""
    curves, inside, moments = np.geomspace(1, 1e4, size), [0.0], []

    def objective(weights: Floats) -> tuple[float, Floats]:
        started = perf_counter()
        gradient = curves * weights
        loss = float(gradient @ weights) / 2
        inside[0] += perf_counter() - started
        return loss, gradient

    ones = np.ones(size)
    with threadpool_limits(1):
        minimise(
            objective,
            Penalty("gaussian", ones, 0 * ones),
            ones,
            scales=ones,
            max_iterations=_ITERATIONS,
            tolerance=0.0,
            watch=lambda step: moments.append(perf_counter() - inside[0]),
        )
    return float(np.median(np.diff(moments)[_ITERATIONS // 2 :]))


def driver(corpora: Path, work: Path) -> None:
    class Echo:  # Defined here so that Ray sends its code.
        def evaluate(self, weights: Floats) -> tuple[float, Floats]:
            return 0.0, weights

    lines = []
    with open_cluster(2) as cluster, cluster.hold(Echo, [(), ()]) as shards:
        for size in _WEIGHTS:
            weights = np.ones(size)
            moving = per_call(lambda weights=weights: shards.sum("evaluate", weights), 21)
            times = (f"{1e3 * seconds:.1f}" for seconds in (_optimiser(size), moving))
            lines.append([f"{size:,}", f"{weights.nbytes / 1e6:g}", *times])
    header = ["weights", "a vector, MB", "optimiser, ms", "to two workers and back, ms"]
    print_table("The driver's part of an iteration", header, lines)
