"""The cluster interface with one worker, which is the calling process and its threads."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from hcrf.cluster.interface import Cluster, Result, Shards
from hcrf.cluster.summing import add, reduce_tree
from hcrf_core.base.threads import in_order


class InProcessShards(Shards):
    def __init__(self, shards: list[Any]) -> None:
        self._shards = shards

    def call(self, method_name: str, *args: Any) -> list[Any]:
        return [getattr(shard, method_name)(*args) for shard in self._shards]

    def configure(self, method_name: str, *args: Any) -> list[Any]:
        return self.call(method_name, *args)

    def sum(self, method_name: str, *args: Any) -> tuple[Any, ...]:
        return reduce_tree(self.call(method_name, *args), add)


class InProcessCluster(Cluster):
    workers = 1

    def hold(
        self, factory: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]
    ) -> AbstractContextManager[Shards]:
        return nullcontext(InProcessShards([factory(*args) for args in arguments]))

    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any
    ) -> Generator[Result, None, None]:
        return in_order(lambda item: function(item, *shared), items)
