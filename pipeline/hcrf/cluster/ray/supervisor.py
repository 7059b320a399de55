"""A program that runs an embedded Ray, and removes its processes and files when its parent ends.

It prints Ray's address, then waits on standard input, which ends even if the parent is killed. Ray
itself runs in a fork, because a start that hangs holds the interpreter's lock for ever.
Usage: supervisor.py HOME CPUS
"""

import os
import resource
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil


def clean_up_after_parent(home: str) -> None:
    os.read(sys.stdin.fileno(), 1)
    processes = psutil.Process().children(recursive=True)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    deadline = time.monotonic() + 5
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)
    shutil.rmtree(home, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)  # This process leads its own group.


def is_running(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def start_ray(home: str, cpus: int) -> str:
    import ray

    # Every process maps the whole object store. Its default size ignores `ulimit -v`.
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    unlimited = limit == resource.RLIM_INFINITY or limit > 4 * psutil.virtual_memory().total
    context = ray.init(
        "local",
        num_cpus=cpus,
        num_gpus=0,
        object_store_memory=None if unlimited else limit // 16,
        include_dashboard=False,
        _temp_dir=home,
    )
    return str(context.address_info["gcs_address"])


def main(home: str, cpus: str) -> None:
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if os.fork():
        answer.close()
        clean_up_after_parent(home)
    with suppress(BrokenPipeError), answer:
        try:
            answer.write(f"ready {start_ray(home, int(cpus))}")
        except Exception as error:
            answer.write(f"failed {error}")
    threading.Event().wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
