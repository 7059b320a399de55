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
    """A call's outcome. Our errors travel as values, which Ray neither wraps nor retries."""

    value: Any
    error: HcrfError | None
    records: list[logging.LogRecord]

    def open(self) -> Any:
        """On the driver: log what the worker logged, then return or raise as it did."""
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
    logger.setLevel(logging.DEBUG)  # The driver's level decides.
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


class Holder:
    """An actor that keeps one shard."""

    def ping(self) -> None:
        _start_watchdog()

    def build(
        self, recipe: tuple[Callable[..., Any], tuple[Any, ...]], *replay: ShardCall
    ) -> Reply:
        def work() -> None:
            factory, args = recipe
            shard = factory(*args)
            for method_name, args in replay:
                getattr(shard, method_name)(*args)
            self._shard = shard  # A half-built shard must never answer.

        return _answer(work)

    def call(self, call: ShardCall) -> Reply:
        method_name, args = call
        return _answer(lambda: getattr(self._shard, method_name)(*args))

    def add(self, *replies: Reply) -> Reply:
        error = next((reply.error for reply in replies if reply.error), None)
        total = None if error else add(*(reply.value for reply in replies))
        return Reply(total, error, [record for reply in replies for record in reply.records])
