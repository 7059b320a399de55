"""Work for the cluster tests, in a module that workers can import."""

import ctypes
import logging
import os
import signal
import time
from pathlib import Path

import numpy as np

from hcrf.errors import InputError


class Shard:
    """Numbers of very different sizes, whose sum shows the order of addition."""

    def __init__(self, seed):
        if seed < 0:
            raise InputError(f"shard {seed} is unreadable")
        logging.getLogger("hcrf").info("Read shard %d.", seed)
        rng = np.random.default_rng(seed)
        self.data = rng.normal(size=20_000) * 10.0 ** rng.integers(-8, 8, size=20_000)
        self.seed = seed
        self.history = []

    def scale(self, factor):
        self.history.append(("scale", factor))
        self.factor = factor

    def shift(self, offset):
        self.history.append(("shift", offset))

    def gradient(self, weights):
        gradient = self.data * weights * self.factor
        return float(gradient.sum()), gradient

    def describe(self):
        import ray

        node = ray.get_runtime_context().get_node_id()
        return {"pid": os.getpid(), "node": node, "history": self.history}

    def refuse(self, folder):
        Path(folder, f"{self.seed}-{time.monotonic_ns()}").touch()
        logging.getLogger("hcrf").warning("Shard %d doubts 100%% of it.", self.seed)
        if self.seed == 1:
            raise InputError("rows.parquet, row 7: no label")
        return (0,)

    def stall(self, seconds):
        # This holds the interpreter's lock, as compiled kernels do.
        ctypes.PyDLL(None).sleep(seconds[self.seed])
        return os.getpid()


def times(item, factor):
    time.sleep(0.2 if item == 0 else 0)
    if item < 0:
        raise InputError(f"item {item} is bad")
    return item * factor


def signal_self_once(item, folder):
    mark = Path(folder, item)
    if item != "fine" and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), getattr(signal, item))
    return item


def die(item):
    os.kill(os.getpid(), signal.SIGKILL)


def hang_after_first(item, folder):
    Path(folder, str(os.getpid())).write_text(str(item))
    time.sleep(600 if item else 0)


def threads(item):
    import numba
    import threadpoolctl

    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return {numba.config.NUMBA_NUM_THREADS, *pools}


def read(location):
    from hcrf import storage

    return storage.read_bytes(location)
