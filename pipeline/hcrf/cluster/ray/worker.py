"""The code that runs in Ray's workers, and the replies that it sends."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from hcrf.cluster.summing import add
from hcrf.errors import HcrfError

logger = logging.getLogger("hcrf")

ShardCall = tuple[str, tuple[Any, ...]]  # A method's name and arguments.


class Reply(NamedTuple):
    """A call's outcome. An HcrfError is sent as a value, so that Ray does not wrap it."""

    value: Any
    error: HcrfError | None
    records: list[logging.LogRecord]

    def open(self) -> Any:
        """Repeat the worker's log on the driver, then return its value or raise its error."""
        for record in self.records:
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)
        if self.error:
            raise self.error
        return self.value


@cache
def _start_watchdog() -> subprocess.Popen[bytes]:
    program = Path(__file__).with_name("watchdog.py")
    command = [sys.executable, "-P", str(program), str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def _answer(work: Callable[[], Any]) -> Reply:
    _start_watchdog()
    records: SimpleQueue[logging.LogRecord] = SimpleQueue()
    handler = QueueHandler(records)
    logger.setLevel(logging.DEBUG)  # The driver filters the records by its own level.
    logger.addHandler(handler)
    try:
        value, error = work(), None
    except HcrfError as raised:
        value, error = None, raised
    finally:
        logger.removeHandler(handler)
    return Reply(value, error, [records.get() for _ in range(records.qsize())])


def run_task(job: tuple[Callable[..., Any], tuple[Any, ...]], item: Any) -> Reply:
    function, shared = job
    return _answer(lambda: function(item, *shared))


class ShardActor:
    """An actor that keeps one shard."""

    def ping(self) -> None:
        _start_watchdog()

    def build(
        self, constructor: tuple[Callable[..., Any], tuple[Any, ...]], *replay: ShardCall
    ) -> Reply:
        def work() -> None:
            factory, args = constructor
            shard = factory(*args)
            for method_name, args in replay:
                getattr(shard, method_name)(*args)
            self._shard = shard  # A half-built shard must never answer.

        return _answer(work)

    def call(self, call: ShardCall) -> Reply:
        method_name, args = call
        return _answer(lambda: getattr(self._shard, method_name)(*args))

    def relay(self, call: ShardCall) -> ShardCall:
        """Make a copy on this node, for other nodes to fetch."""
        return call

    def add(self, *replies: Reply) -> Reply:
        error = next((reply.error for reply in replies if reply.error), None)
        total = None if error else add(*(reply.value for reply in replies))
        return Reply(total, error, [record for reply in replies for record in reply.records])
