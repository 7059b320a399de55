"""The interface through which training and labelling run work, on Ray or in this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from hcrf.cluster.job import inside_job
from hcrf.cluster.visibility import Locations, check_in_job, check_on_nodes, local_paths

Result = TypeVar("Result")


class Shards(ABC):
    """Long-lived objects, each of which keeps one shard of the data in memory.

    A lost shard is rebuilt from its constructor's arguments and the `configure` calls, so no other
    call may change what later calls return. Treat arrays as read-only, arguments and results alike.
    """

    @abstractmethod
    def call(self, method_name: str, *args: Any) -> list[Any]:
        """Call a method of every shard; the results come in shard order."""

    @abstractmethod
    def configure(self, method_name: str, *args: Any) -> list[Any]:
        """Call a method that changes every shard's state. A rebuilt shard replays these calls.

        Only the last call of each method is replayed, in the order of those last calls.
        """

    @abstractmethod
    def sum(self, method_name: str, *args: Any) -> tuple[Any, ...]:
        """Add up the tuples of numbers and arrays that a method returns, element by element.

        The order of addition depends on the number of shards alone.
        """


class Cluster(ABC):
    """Runs work, in up to `workers` processes at a time."""

    workers: int
    _remote = False  # Whether workers may be on other machines.

    @abstractmethod
    def hold(
        self, factory: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]
    ) -> AbstractContextManager[Shards]:
        """Keep one `factory(*args)` for each entry of `arguments`."""

    @abstractmethod
    def map(
        self, function: Callable[..., Result], items: Iterable[Any], *shared: Any
    ) -> Generator[Result, None, None]:
        """Yield `function(item, *shared)` in item order. A call may be run more than once.

        Closing the generator cancels the calls that have not finished.
        """

    def check_visible(
        self, locations: Locations, outputs: Locations = (), *, driver_only: bool = False
    ) -> None:
        """Refuse local inputs that a node cannot read, and local outputs that would be lost.

        Paths that no worker opens, such as a model's, are `driver_only`. They are checked only in
        a submitted job, where the driver is on the cluster too.
        """
        inputs, targets = local_paths(locations), local_paths(outputs)
        if inside_job():
            check_in_job(inputs, targets)
        if self._remote and (inside_job() or not driver_only):
            check_on_nodes(inputs, targets, self._sizes_on_nodes)

    def _sizes_on_nodes(self, paths: list[str]) -> Iterator[tuple[str, list[int | None]]]:
        """Yield each remote node's name, with the `file_sizes` that it finds."""
        return iter(())
