"""Run work in this process or on Ray, behind one interface. Ray is imported only when used."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from hcrf.cluster.in_process import InProcessCluster
from hcrf.cluster.interface import Cluster, Shards
from hcrf.cluster.job import inside_job
from hcrf.cluster.ray import connection
from hcrf.errors import HcrfError, InputError
from hcrf_core.base.threads import use_threads

__all__ = ["Cluster", "Shards", "inside_job", "open_cluster"]

_MAX_THREADS = 8  # More would mostly wait for the interpreter lock, and each holds a batch.


@contextmanager
def open_cluster(
    workers: int | None = None, address: str | None = None, *, large: bool = False
) -> Iterator[Cluster]:
    """Choose where work runs, and release it afterwards.

    Without `address`, work stays in this process if `workers` is 1, or if `workers` is not given
    and the work is neither `large` nor a submitted job; it then uses a thread for each core.
    Otherwise it runs on the first of these that exists: the Ray that the caller has initialised,
    `address`, RAY_ADDRESS, and an embedded Ray on this machine. On Ray, `workers` defaults to one
    for each CPU.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    with ExitStack() as stack:
        cluster = None
        if address or (workers != 1 and (workers or large or inside_job())):
            with connection.process_state_kept():
                cluster = _open_ray(stack, workers, address or _address_from_environment())
        if cluster is None:
            stack.enter_context(
                use_threads(lambda: workers or min(available_cores(), _MAX_THREADS))
            )
        yield cluster or InProcessCluster()


def available_cores() -> int:
    """Count the cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _open_ray(stack: ExitStack, workers: int | None, address: str | None) -> Cluster | None:
    initialised = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    if not (initialised or address):
        return _open_embedded(stack, workers)
    if address and not initialised:
        stack.enter_context(connection.join(address))
    return _reserved(stack, workers, embedded=False)


def _open_embedded(stack: ExitStack, workers: int | None) -> Cluster | None:
    """Start a Ray on this machine. If that fails and the user did not ask for it, return None."""
    count = workers or available_cores()
    if count == 1:
        return None
    try:
        with ExitStack() as attempt:
            attempt.enter_context(connection.embed(count))
            cluster = _reserved(attempt, count, embedded=True)
            stack.enter_context(attempt.pop_all())
            return cluster
    except InputError:
        raise
    except HcrfError as error:
        if workers:
            raise HcrfError(f"{error} Use --workers 1 to run without Ray.") from None
        logging.getLogger("hcrf").warning("%s Carrying on in this process.", error)
        return None


def _reserved(stack: ExitStack, workers: int | None, *, embedded: bool) -> Cluster:
    from hcrf.cluster.ray.cluster import RayCluster
    from hcrf.cluster.ray.reservation import reserve

    return RayCluster(stack.enter_context(reserve(workers, embedded=embedded)), embedded)


def _address_from_environment() -> str | None:
    """Return RAY_ADDRESS, unless it names a dashboard, which only takes submitted jobs."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address.startswith(("http://", "https://")) or address == "local" else address
