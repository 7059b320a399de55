"""The CPUs that a job has reserved, and the retrying of work whose worker was lost.

A placement group holds the CPUs against other jobs, and makes an autoscaler add nodes. Our actors
and tasks then ask for a node, not a CPU, so they never wait for each other, and can share
the remaining nodes when one dies.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hcrf.cluster import environment
from hcrf.errors import HcrfError, InputError

logger = logging.getLogger("hcrf")

ATTEMPTS = 5
WAIT_SECONDS = 60
WAIT_VARIABLE = "HCRF_CLUSTER_WAIT"


class Reservation:
    def __init__(self, group: Any, variables: dict[str, str]) -> None:
        self.count: int = group.bundle_count
        self._group = group
        self._runtime_env = {"env_vars": variables} if variables else None

    def nodes(self) -> list[str]:
        """Return the node of each reserved CPU that is still alive, sorted by node."""
        deadline = time.monotonic() + wait_seconds()
        while True:
            alive = {node["NodeID"] for node in ray.nodes() if node["Alive"]}
            placed = ray.util.placement_group_table(self._group)["bundles_to_node_id"]
            if nodes := sorted(node for node in placed.values() if node in alive):
                return nodes
            if time.monotonic() > deadline:
                raise HcrfError("Every node that ran this job is lost, and none took their place.")
            time.sleep(0.5)

    def on(self, node: str) -> dict[str, Any]:
        """Return Ray's options for placing an actor or task on `node`."""
        return {
            "num_cpus": 0,
            "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=False),
            "runtime_env": self._runtime_env,
        }


def wait_seconds() -> float:
    try:
        return float(os.environ.get(WAIT_VARIABLE, WAIT_SECONDS))
    except ValueError:
        raise InputError(f"{WAIT_VARIABLE} must be a number of seconds.") from None


@contextmanager
def reserve(workers: int | None, *, embedded: bool) -> Iterator[Reservation]:
    """Reserve a CPU for each worker; by default, every CPU that is free."""
    workers = workers or max(1, _cpus(ray.available_resources()))
    group = ray.util.placement_group([{"CPU": 1}] * workers, strategy="PACK")
    try:
        wait = wait_seconds()
        if not group.wait(2):
            logger.info("Waiting up to %g s for the cluster to have %d free CPUs.", wait, workers)
            if not group.wait(wait):
                raise HcrfError(
                    f"{workers} workers need as many CPUs, but the cluster has "
                    f"{_cpus(ray.cluster_resources())}, of which "
                    f"{_cpus(ray.available_resources())} are free. Ask for fewer workers, or set "
                    f"{WAIT_VARIABLE} to give an autoscaler more than {wait:g} seconds."
                )
        # The workers of an embedded Ray inherit these variables.
        yield Reservation(
            group, {} if embedded else environment.ONE_THREAD | environment.s3_settings()
        )
    finally:
        ray.util.remove_placement_group(group)


def _cpus(resources: dict[str, float]) -> int:
    return int(resources.get("CPU", 0))


def note_loss(error: RayError, attempt: int) -> None:
    """Log the loss of a worker. Raise if `error` is anything else, or no attempts remain."""
    cause = error.cause if isinstance(error, RayTaskError) else error
    if not isinstance(cause, RayError):
        raise error  # The work itself failed, and would fail again.
    logger.debug("Ray reported: %s", cause)
    if attempt >= ATTEMPTS:
        reason = " ".join(str(cause).split())
        raise HcrfError(
            f"The same work lost its worker {attempt} times; it may need more memory. "
            f"Ray reported: {reason}"
        ) from None
    logger.warning("A worker was lost; doing its work again.")
