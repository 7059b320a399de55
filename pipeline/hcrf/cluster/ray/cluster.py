"""The cluster interface on Ray."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import ray
from ray.exceptions import RayError

from hcrf.cluster.interface import Cluster, Result, Shards
from hcrf.cluster.ray.reservation import Reservation
from hcrf.cluster.ray.shards import START_SECONDS, RayShards
from hcrf.cluster.ray.tasks import map_tasks
from hcrf.cluster.visibility import file_sizes

_file_sizes = ray.remote(file_sizes)


class RayCluster(Cluster):
    def __init__(self, reservation: Reservation, embedded: bool) -> None:
        self.workers = reservation.count
        self._reservation = reservation
        self._remote = not embedded

    @contextmanager
    def hold(
        self, factory: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]
    ) -> Iterator[Shards]:
        with closing(RayShards(self._reservation, factory, arguments)) as shards:
            shards.start()
            yield shards

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any
    ) -> Generator[Result, None, None]:
        return map_tasks(self._reservation, function, items, shared)

    def _sizes_on_nodes(self, paths: list[str]) -> Iterator[tuple[str, list[int | None]]]:
        names = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
        refs = {
            node: _file_sizes.options(**self._reservation.on(node)).remote(paths)
            for node in set(self._reservation.nodes())
        }
        for node, ref in refs.items():
            try:
                yield names[node], ray.get(ref, timeout=START_SECONDS)
            except RayError:
                continue  # A lost node will read and write nothing.
