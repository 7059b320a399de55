"""Lets one run at a time write to a folder, with a lock that expires if its run is killed."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import pyarrow.fs as fs

from hcrf import storage
from hcrf.errors import HcrfError, InputError

log = logging.getLogger("hcrf")

BEAT_SECONDS = 2.0
LEASE_SECONDS = 20.0

Check = Callable[[], None]


def lock(folder: str, out: str) -> AbstractContextManager[Check]:
    """Hold the lock kept in `folder`. Yields a function that raises if it has been lost."""
    system, path = storage.locate(folder)
    if isinstance(system, fs.LocalFileSystem):
        return _file_lock(f"{path}/lock", out)
    return _lease(f"{folder}/leases", out)


def _busy(out: str) -> HcrfError:
    return HcrfError(f"Another run is writing to {out}. Wait for it, or choose another --out.")


@contextmanager
def _file_lock(path: str, out: str) -> Iterator[Check]:
    from filelock import FileLock, Timeout

    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise _busy(out) from None
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
    with held:
        yield lambda: None


@contextmanager
def _lease(folder: str, out: str) -> Iterator[Check]:
    """Write an object, keep changing it, and go on once it is the only one.

    Each run writes before it lists, so of two runs at least one sees the other. No clocks are
    compared: a lease is dead when it has not changed for LEASE_SECONDS.
    """
    mine, stop = f"{folder}/{time.time_ns():020}-{uuid.uuid4().hex}", threading.Event()

    def check() -> None:
        if not storage.exists(mine):
            raise HcrfError(f"This run was paused for so long that another took over {out}.")

    def beat() -> None:
        while not stop.wait(BEAT_SECONDS):
            with suppress(HcrfError):
                check()
                storage.write_bytes(mine, uuid.uuid4().bytes)

    storage.write_bytes(mine, b"new")
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        _wait_for_others(folder, mine, out)
        yield check
    finally:
        stop.set()
        heart.join()
        with suppress(HcrfError):
            storage.remove(mine)


def _wait_for_others(folder: str, mine: str, out: str) -> None:
    system, path = storage.locate(folder)
    seen: dict[str, tuple[bytes, float]] = {}
    while True:
        leases = {f"{folder}/{f.base_name}" for f in system.get_file_info(fs.FileSelector(path))}
        if not leases - {mine}:
            return
        if not seen:
            log.info("%s is locked. Waiting to see whether that run is still alive.", out)
        for other in leases - {mine}:
            with suppress(InputError):  # It has just been released.
                now = storage.read_bytes(other), time.monotonic()
                content, since = seen.setdefault(other, now)
                if content != now[0]:
                    if other < mine:  # The later of two runs gives way.
                        raise _busy(out)
                    seen[other] = now
                elif now[1] - since > LEASE_SECONDS:
                    storage.remove(other)
        time.sleep(BEAT_SECONDS / 4)
