"""A program that kills the worker that started it, if that worker stays stopped.

Ray replaces a dead worker but waits for a stopped one. Only the system can tell a stopped process
from a busy one: compiled code that holds the interpreter's lock answers no heartbeat either.
"""

import select
import sys
from contextlib import suppress

import psutil

STOPPED_SECONDS = 5


def watch(worker: psutil.Process) -> None:
    stopped = 0
    while not select.select([sys.stdin], [], [], 1)[0]:  # The input ends with the worker.
        stopped = stopped + 1 if worker.status() == psutil.STATUS_STOPPED else 0
        if stopped >= STOPPED_SECONDS:
            worker.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        watch(psutil.Process(int(sys.argv[1])))
