"""Shards kept by Ray actors, which are replaced when they are lost."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import ray
from ray.exceptions import RayError

from hcrf.cluster.interface import Shards
from hcrf.cluster.ray.reservation import Reservation, note_loss
from hcrf.cluster.ray.worker import Reply, ShardActor
from hcrf.cluster.summing import FAN_IN, add, reduce_tree

# How long a new actor may take to answer. Later calls have no deadline: see watchdog.py.
START_SECONDS = 120
FAN_OUT = 4  # A node sends the weights on to at most this many others.

Actor = Any
Ref = Any


class RayShards(Shards):
    def __init__(
        self,
        reservation: Reservation,
        factory: Callable[..., Any],
        arguments: Sequence[tuple[Any, ...]],
    ) -> None:
        self._reservation = reservation
        self._constructors = [ray.put((factory, args)) for args in arguments]
        self._replay: dict[str, Ref] = {}
        self._actors: dict[int, Actor] = {}
        self._nodes: dict[int, str] = {}

    def start(self) -> None:
        self._gather(lambda actor: actor.ping.remote(), log_builds=True)

    def close(self) -> None:
        for index in list(self._actors):
            self._drop(index)

    def call(self, method_name: str, *args: Any) -> list[Any]:
        return self._call(ray.put((method_name, args)))

    def configure(self, method_name: str, *args: Any) -> list[Any]:
        call = ray.put((method_name, args))
        results = self._call(call)
        self._replay.pop(method_name, None)
        self._replay[method_name] = call
        return results

    def sum(self, method_name: str, *args: Any) -> tuple[Any, ...]:
        call = ray.put((method_name, args))
        if len(self._constructors) <= FAN_IN:
            return reduce_tree(self._call(call), add)
        attempts = count(1)
        while True:
            if len(self._actors) == len(self._constructors):
                try:
                    return ray.get(self._sum_on_workers(call)).open()
                except RayError as error:
                    note_loss(error, next(attempts))
            self._gather(lambda actor: actor.ping.remote())

    def _sum_on_workers(self, call: Ref) -> Ref:
        def combine(*parts: tuple[Actor, Ref]) -> tuple[Actor, Ref]:
            actor = parts[0][0]  # It holds one of the parts already.
            return actor, actor.add.remote(*(ref for _, ref in parts))

        actors = [self._actors[index] for index in range(len(self._constructors))]
        copies = self._relay(call)
        parts = [(a, a.call.remote(copies[self._nodes[i]])) for i, a in enumerate(actors)]
        return reduce_tree(parts, combine)[1]

    def _relay(self, call: Ref) -> dict[str, Ref]:
        """Pass a call down a tree of nodes, and return the copy that each node should read.

        Left to Ray, all the nodes would fetch the weights from the driver's at once.
        """
        actors = {self._nodes[index]: self._actors[index] for index in sorted(self._actors)}
        here = ray.get_runtime_context().get_node_id()
        nodes, copies = [node for node in actors if node != here], [call]
        for k, parent in enumerate(nodes[: max(len(nodes) - 1, 0) // FAN_OUT]):
            copies.append(actors[parent].relay.remote(copies[k // FAN_OUT]))
        return {here: call} | {node: copies[k // FAN_OUT] for k, node in enumerate(nodes)}

    def _call(self, call: Ref) -> list[Any]:
        return [reply.open() for reply in self._gather(lambda actor: actor.call.remote(call))]

    def _gather(self, send: Callable[[Actor], Ref], *, log_builds: bool = False) -> list[Any]:
        """Get an answer from every shard, rebuilding any whose actor is missing or dies."""
        shards = range(len(self._constructors))
        answers: dict[int, Any] = {}
        for attempt in count(1):
            builds = self._build([index for index in shards if index not in self._actors])
            sent = {index: send(self._actors[index]) for index in shards if index not in answers}
            for index, ref in sent.items():
                try:
                    if index in builds:
                        built: Reply = ray.get(builds[index])
                        (built if log_builds else built._replace(records=[])).open()
                    answers[index] = ray.get(ref)
                except RayError as error:
                    note_loss(error, attempt)
                    self._drop(index)
            if len(answers) == len(shards):
                break
        return [answers[index] for index in shards]

    def _build(self, indices: list[int]) -> dict[int, Ref]:
        """Start an actor for each of these shards, and have it load its data and configuration."""
        if not indices:
            return {}
        cpus = Counter(self._reservation.nodes())
        load = Counter(self._nodes.values())
        for index in indices:
            # Fill one node before the next, so that neighbours in the sum share memory.
            node = min(cpus, key=lambda node: load[node] // cpus[node])
            load[node] += 1
            self._nodes[index] = node
            self._actors[index] = _ShardActor.options(**self._reservation.on(node)).remote()
        pings = {self._actors[index].ping.remote(): index for index in indices}
        builds = {
            index: self._actors[index].build.remote(
                self._constructors[index], *self._replay.values()
            )
            for index in indices
        }
        for late in ray.wait(list(pings), num_returns=len(pings), timeout=START_SECONDS)[1]:
            ray.kill(self._actors[pings[late]])
        return builds

    def _drop(self, index: int) -> None:
        ray.kill(self._actors.pop(index))
        del self._nodes[index]


_ShardActor = ray.remote(max_restarts=0, max_task_retries=0, enable_task_events=False)(ShardActor)
