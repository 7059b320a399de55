"""What training and labelling ask of a cluster, whether it is Ray or this process."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from hcrf.storage import Location

Result = TypeVar("Result")


class Shards(ABC):
    """Long-lived objects that keep their data, one a shard.

    A lost shard is rebuilt from its constructor's arguments and the `configure` calls, so no other
    call may change what later calls return. Treat arrays as read-only, arguments and results alike.
    """

    @abstractmethod
    def call(self, method_name: str, *args: Any) -> list[Any]:
        """Call a method of every shard; the results come in shard order."""

    @abstractmethod
    def configure(self, method_name: str, *args: Any) -> list[Any]:
        """Like `call`, for a method that changes state. A replacement shard replays these calls.

        Only the last call of each method is replayed, in the order of those last calls.
        """

    @abstractmethod
    def sum(self, method_name: str, *args: Any) -> tuple[Any, ...]:
        """Add up the tuples of numbers and arrays that a method returns, place by place.

        The order of addition depends on the number of shards alone.
        """


class Cluster(ABC):
    """Somewhere to run work, `workers` pieces at a time."""

    workers: int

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

        Closing the generator cancels what is left.
        """

    @abstractmethod
    def check_visible(
        self, locations: Iterable["Location"], outputs: Iterable["Location"] = ()
    ) -> None:
        """Refuse local inputs that a node cannot read, and local outputs that would be lost."""
