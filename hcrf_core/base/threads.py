"""Sharing work among threads. Kernels, NumPy and Arrow release the interpreter lock.

Results always come back in order, and callers add them up in that order. So the outcome is the
same, bit for bit, with any number of threads.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import chain, islice
from threading import Event
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Pool:
    """Starts its threads, and counts them, only when there is work to share."""

    def __init__(self, count: Callable[[], int]) -> None:
        self._count = count

    @cached_property
    def size(self) -> int:
        return self._count()

    @cached_property
    def executor(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.size, "hcrf", _pool.set, (self,))


_pool: ContextVar[_Pool | None] = ContextVar("pool", default=None)
# In a pool's thread: an event for each enclosing `in_order`, which is set if it is abandoned.
_abandoned: ContextVar[tuple[Event, ...]] = ContextVar("abandoned", default=())


@contextmanager
def use_threads(count: Callable[[], int]) -> Iterator[None]:
    """Let `in_order` use `count()` threads inside the block. Outside it, there are none."""
    pool = _Pool(count)
    previous = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(previous)
        if "executor" in vars(pool):
            pool.executor.shutdown(cancel_futures=True)


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item, while other threads work on the next few.

    Calls may be nested. Closing the generator waits for the calls that have started, and those stop
    at their own next item.
    """
    pool, items = _pool.get(), _until_abandoned(items)
    first = list(islice(items, 2 if pool else 0))
    if pool is None or len(first) < 2 or pool.size < 2:
        yield from map(function, chain(first, items))
        return
    enclosing, abandoned = _abandoned.get(), Event()
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def call(item: Item) -> Result:
        _abandoned.set((*enclosing, abandoned))
        return function(item)

    def oldest() -> Result:
        # A pool's thread must not wait for a call that needs a free thread, so it makes the call.
        item, future = pending[0]
        result = function(item) if enclosing and future.cancel() else future.result()
        pending.popleft()
        return result

    try:
        for item in chain(first, items):
            pending.append((item, pool.executor.submit(call, item)))
            if len(pending) > pool.size:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        abandoned.set()
        wait([future for _, future in pending if not future.cancel()])


def _until_abandoned(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if any(event.is_set() for event in _abandoned.get()):
            raise CancelledError
        yield item


def one_blas_thread() -> Any:
    """Return a context in which sums of products do not depend on the number of cores."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)
