"""A program that runs an embedded Ray, and removes its processes and files when its parent ends.

It prints Ray's address, then waits on standard input, which ends even if the parent is killed.
Usage: supervisor.py HOME CPUS
"""

import os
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


def main(home: str, cpus: str) -> None:
    cleaner = threading.Thread(target=clean_up_after_parent, args=[home])
    cleaner.start()
    with suppress(BrokenPipeError), os.fdopen(os.dup(sys.stdout.fileno()), "w") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            import ray

            context = ray.init(
                "local", num_cpus=int(cpus), num_gpus=0, include_dashboard=False, _temp_dir=home
            )
            answer.write(f"ready {context.address_info['gcs_address']}")
        except Exception as error:
            answer.write(f"failed {error}")
    cleaner.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
