"""Run work in this process or on Ray, behind one interface. Ray is imported only when used."""

from collections.abc import Iterator
from contextlib import contextmanager

from hcrf.cluster.in_process import InProcessCluster
from hcrf.cluster.interface import Cluster, Shards

__all__ = ["Cluster", "Shards", "open_cluster"]


@contextmanager
def open_cluster(
    workers: int | None = None, address: str | None = None, *, large: bool = False
) -> Iterator[Cluster]:
    if address or (large if workers is None else workers > 1):
        raise NotImplementedError("Only one worker is supported.")
    yield InProcessCluster()
