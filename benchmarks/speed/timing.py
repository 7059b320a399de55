"""Timing calls and whole commands. Linux only."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import psutil

ALL_CORES = os.sched_getaffinity(0)
_LOOK_EVERY = 0.5  # Seconds between looks at memory.


class Cost(NamedTuple):
    """The time and memory of a command. Memory is its peak resident size, in megabytes."""

    seconds: float
    driver: int
    worker: int  # The largest process that the command started.


def per_call(function: Callable[[], Any], calls: int) -> float:
    """Return the median time of a call, in seconds."""
    times = []
    for _ in range(calls):
        started = perf_counter()
        function()
        times.append(perf_counter() - started)
    return median(times)


def _peak(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


def run(
    module: str, *arguments: Any, all_cores: bool = False, core: int = -1, **environment: str
) -> Cost:
    cores = ALL_CORES if all_cores else {sorted(ALL_CORES)[core]}
    started, driver, worker = perf_counter(), 0, 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=log,
            # An ordinary installation keeps its modules' bytecode.
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_LOOK_EVERY)
            with suppress(psutil.Error, OSError, IndexError):  # A process has just ended.
                driver = _peak(process)
                worker = max([worker, *map(_peak, process.children(recursive=True))])
        seconds = perf_counter() - started
        log.seek(0)
        messages = log.read()
    if process.returncode not in (0, 3):
        raise SystemExit(f"{process.args} failed:\n{messages}")
    return Cost(seconds, driver, worker)


def hcrf(*arguments: Any, **options: Any) -> Cost:
    return run("hcrf_jobs", *arguments, **options)


def side_by_side(*command: Any) -> float:
    """Time one copy of a command on each core, all at once. Its last argument is its output.

    Cores may share a processor's units, so this shows the most that using them all can gain.
    """

    def copy(core: int) -> float:
        return hcrf(*command[:-1], f"{command[-1]}-{core}", core=core).seconds

    with ThreadPoolExecutor(len(ALL_CORES)) as pool:
        return max(pool.map(copy, range(len(ALL_CORES)))) / len(ALL_CORES)


def peer(*arguments: Any) -> Cost:
    return run("benchmarks.speed.peer", *arguments)


def lean(*arguments: Any) -> Cost:
    return run("benchmarks.speed.lean", *arguments)
