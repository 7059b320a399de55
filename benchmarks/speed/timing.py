"""Timing calls and whole commands."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

ALL_CORES = os.sched_getaffinity(0)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The process's peak resident memory.


def per_call(function: Callable[[], Any], calls: int) -> float:
    """The median, in seconds."""
    times = []
    for _ in range(calls):
        started = perf_counter()
        function()
        times.append(perf_counter() - started)
    return median(times)


def run(module: str, *arguments: Any, all_cores: bool = False, **environment: str) -> Cost:
    cores = ALL_CORES if all_cores else {max(ALL_CORES)}
    with tempfile.TemporaryFile("w+") as log:
        started = perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            stdout=log,
            stderr=log,
            env=os.environ | {"HCRF_TRACK": "0"} | environment,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{process.args} failed:\n{log.read()}")
    return Cost(perf_counter() - started, usage.ru_maxrss / 1024)


def hcrf(*arguments: Any, **options: Any) -> Cost:
    return run("hcrf_jobs", *arguments, **options)
