"""An ordered map over Ray tasks, with one task running on each reserved CPU."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError

from hcrf.cluster.interface import Result
from hcrf.cluster.ray.reservation import Reservation, note_loss
from hcrf.cluster.ray.worker import Reply, run_task

LOOK_AHEAD = 4  # Items for each worker that may be started before the caller takes a result.
SETTLE_SECONDS, CANCEL_SECONDS = 0.3, 5

_run_task = ray.remote(max_retries=0)(run_task)


class _MapTask(NamedTuple):
    position: int
    item: Any
    attempt: int = 1
    node: str = ""


def map_tasks(
    reservation: Reservation,
    function: Callable[..., Result],
    items: Iterable[Any],
    shared: tuple[Any, ...],
) -> Generator[Result, None, None]:
    job = ray.put((function, shared))
    fresh = (_MapTask(position, item) for position, item in enumerate(items))
    retries: list[_MapTask] = []
    running: dict[Any, _MapTask] = {}
    finished: dict[int, Reply] = {}
    cpus = Counter(reservation.nodes())
    position = 0
    try:
        while True:
            for node in (cpus - Counter(task.node for task in running.values())).elements():
                room = len(running) + len(finished) < LOOK_AHEAD * reservation.count
                task = retries.pop() if retries else next(fresh, None) if room else None
                if task:
                    ref = _run_task.options(**reservation.on(node)).remote(job, task.item)
                    running[ref] = task._replace(node=node)
            if position in finished:
                yield finished.pop(position).open()
                position += 1
                continue
            if not running:
                return
            [ref], _ = ray.wait(list(running))
            task = running.pop(ref)
            try:
                finished[task.position] = ray.get(ref)
            except RayError as error:
                note_loss(error, task.attempt)
                retries.append(task._replace(attempt=task.attempt + 1))
            if retries or cpus.total() < reservation.count:
                cpus = Counter(reservation.nodes())
    finally:
        if running and ray.is_initialized():
            # Ray can abort this process if a task is cancelled just as it ends. Letting the tasks
            # that are ending finish first narrows that race, but does not close it.
            _, busy = ray.wait(list(running), num_returns=len(running), timeout=SETTLE_SECONDS)
            for ref in busy:
                ray.cancel(ref, force=True)  # Compiled code would not notice a gentler request.
            ray.wait(list(running), num_returns=len(running), timeout=CANCEL_SECONDS)
