"""Run work in this process or on Ray, behind one interface. Ray is imported only when used."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from hcrf.cluster.in_process import InProcessCluster
from hcrf.cluster.interface import Cluster, Shards
from hcrf.cluster.job import inside_job
from hcrf.cluster.ray import connection
from hcrf.errors import InputError

__all__ = ["Cluster", "Shards", "inside_job", "open_cluster"]


@contextmanager
def open_cluster(
    workers: int | None = None, address: str | None = None, *, large: bool = False
) -> Iterator[Cluster]:
    """Choose where work runs, and release it afterwards.

    One worker stays in this process, unless `address` names a cluster. With neither option, so
    does work that is not `large` and was not submitted as a job. The rest goes to the Ray that
    the caller has initialised, to `address`, to RAY_ADDRESS, or else to a private Ray on this
    machine. There, `workers` defaults to one for each CPU.
    """
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    if not address and (workers == 1 or not (workers or large or inside_job())):
        yield InProcessCluster()
        return
    with ExitStack() as stack:
        with connection.process_state_kept():
            cluster = _open_ray(stack, workers, address or _address_from_environment())
        yield cluster


def _open_ray(stack: ExitStack, workers: int | None, address: str | None) -> Cluster:
    initialised = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    embedded = not (initialised or address)
    if embedded:
        workers = workers or connection.available_cores()
        if workers == 1:
            return InProcessCluster()
        stack.enter_context(connection.embed(workers))
    elif address and not initialised:
        stack.enter_context(connection.join(address))

    from hcrf.cluster.ray.cluster import RayCluster
    from hcrf.cluster.ray.slots import reserve

    return RayCluster(stack.enter_context(reserve(workers, embedded=embedded)), embedded)


def _address_from_environment() -> str | None:
    """RAY_ADDRESS, unless it names a dashboard: that form is for submitting jobs."""
    address = os.environ.get("RAY_ADDRESS", "")
    return None if address.startswith(("http://", "https://")) or address == "local" else address
