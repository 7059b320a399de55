"""How many copies of the weights each Ray node sends, by the kernel's counts. It needs `ss`."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.corpora import print_table
from hcrf.cluster import open_cluster
from hcrf_core.base.arrays import Floats
from tests.support import services

_NODES, _WEIGHTS, _ROUNDS = 11, 1_000_000, 10


def _bytes_sent() -> Counter[int]:
    """Count the bytes that each process has sent on the TCP connections that it has open."""
    listing = subprocess.run(["ss", "-tinpOH"], capture_output=True, text=True, check=True).stdout
    sent: Counter[int] = Counter()
    for pid, count in re.findall(r"pid=(\d+).*?bytes_acked:(\d+)", listing):
        sent[int(pid)] += int(count)
    return sent


def relay(corpora: Path, work: Path) -> None:
    class Sink:  # Defined here so that Ray sends its code.
        def evaluate(self, weights: Floats) -> tuple[float]:
            return (float(weights[-1]),)

    weights = np.ones(_WEIGHTS)
    with (
        services.ray_cluster([1] * _NODES, system_config={}) as nodes,
        open_cluster(_NODES, nodes.address) as cluster,
        cluster.hold(Sink, [()] * _NODES) as shards,
    ):
        before = _bytes_sent()
        for _ in range(_ROUNDS):
            assert shards.sum("evaluate", weights) == (_NODES,)
        sent = _bytes_sent() - before
        head, *others = (
            sum(sent[process.pid] for process in nodes.processes(node)) / _ROUNDS / weights.nbytes
            for node in [nodes.head, *nodes.nodes]
        )
    header = ["nodes", "from the driver's node", "most from another", "in all"]
    copies = (f"{count:.1f}" for count in (head, max(others), head + sum(others)))
    print_table("Copies of the weights sent in one evaluation", header, [[_NODES, *copies]])
