import logging
import os
import signal
from itertools import count

import numpy as np
import psutil
import pytest

from hcrf import storage
from hcrf.cluster import open_cluster
from hcrf.cluster.ray import reservation, tasks, watchdog
from hcrf.errors import HcrfError, InputError
from tests.pipeline.cluster import workloads
from tests.pipeline.cluster.workloads import Shard
from tests.support import services

WEIGHTS = np.linspace(-1, 1, 20_000)


@pytest.fixture(scope="module")
def connected(nodes):
    """Ray as a calling program would have initialised it."""
    import ray

    ray.init(nodes.address, log_to_driver=False)
    yield
    assert ray.is_initialized()
    ray.shutdown()


@pytest.fixture
def cluster(connected):
    with open_cluster(2) as cluster:
        yield cluster


def seeds(shards):
    return [(seed,) for seed in range(shards)]


def total(shards):
    loss, gradient = shards.sum("gradient", WEIGHTS)
    return loss, gradient.tobytes()


def total_in_process(count):
    with open_cluster(1) as cluster, cluster.hold(Shard, seeds(count)) as shards:
        shards.configure("scale", 3.0)
        return total(shards)


def test_a_killed_worker_is_rebuilt_and_a_stopped_one_too_but_not_a_slow_one(cluster, caplog):
    caplog.set_level(logging.INFO, "hcrf")
    with cluster.hold(Shard, seeds(3)) as shards:
        for method, value in [("scale", 2.0), ("shift", 1), ("scale", 3.0)]:
            shards.configure(method, value)
        killed, stopped, slow = [shard["pid"] for shard in shards.call("describe")]
        os.kill(killed, signal.SIGKILL)
        os.kill(stopped, signal.SIGSTOP)
        stalls = [0, 0, watchdog.STOPPED_SECONDS + 2]
        pids = shards.call("stall", stalls)
        assert pids[2] == slow and not {killed, stopped} & set(pids)
        assert total(shards) == total_in_process(3)
        assert shards.call("describe")[0]["history"] == [("shift", 1), ("scale", 3.0)]
    assert [line for line in caplog.messages if "Read" in line] == 2 * [
        f"Read shard {seed}." for seed in range(3)
    ]


def test_errors_and_logs_arrive_once(cluster, tmp_path, caplog):
    with cluster.hold(Shard, seeds(2)) as shards:
        with pytest.raises(InputError) as raised:
            shards.call("refuse", tmp_path)
        with pytest.raises(AttributeError, match="factor"):
            total(shards)
    assert type(raised.value) is InputError
    assert str(raised.value) == "rows.parquet, row 7: no label"
    assert len(list(tmp_path.iterdir())) == 2
    assert caplog.messages == [f"Shard {seed} doubts 100% of it." for seed in range(2)]
    with pytest.raises(InputError, match=r"^shard -1 is unreadable$"), cluster.hold(Shard, [(-1,)]):
        pass


def test_map_keeps_order_and_reads_little_ahead(cluster):
    items = count()
    results = cluster.map(workloads.times, items, 10)
    assert [next(results) for _ in range(3)] == [0, 10, 20]
    assert next(items) <= 3 + tasks.LOOK_AHEAD * cluster.workers
    results.close()
    results = cluster.map(workloads.times, [0, -1, -2], 10)
    assert next(results) == 0
    with pytest.raises(InputError, match=r"^item -1 is bad$"):
        next(results)


def test_workers_use_one_thread_and_reach_s3(cluster, bucket, tmp_path):
    assert list(cluster.map(workloads.threads, [0])) == [{1}]
    storage.write_bytes(f"{bucket}/for-workers", b"rows")
    assert list(cluster.map(workloads.read, [f"{bucket}/for-workers"])) == [b"rows"]
    cluster.check_visible([tmp_path, bucket], outputs=[tmp_path / "out"])
    assert not list(tmp_path.iterdir())


def test_map_retries_lost_workers_but_not_for_ever(cluster, tmp_path, monkeypatch):
    items = ["SIGSTOP", "SIGKILL", "fine"]
    assert list(cluster.map(workloads.signal_self_once, items, tmp_path)) == items
    monkeypatch.setattr(reservation, "ATTEMPTS", 2)
    with pytest.raises(HcrfError, match="lost its worker 2 times"):
        list(cluster.map(workloads.die, [0]))


def test_closing_a_map_ends_its_tasks(cluster, tmp_path):
    def hanging():
        return [int(path.name) for path in tmp_path.iterdir() if path.read_text() not in ("", "0")]

    results = cluster.map(workloads.hang_after_first, range(100), tmp_path)
    next(results)
    processes = [psutil.Process(pid) for pid in services.wait_until(hanging)]
    results.close()
    assert services.wait_until(lambda: not services.still_running(processes))


def test_too_many_workers_is_a_message(connected, monkeypatch):
    monkeypatch.setenv("HCRF_CLUSTER_WAIT", "0.1")
    with pytest.raises(HcrfError, match=r"3 workers need .* the cluster has 2"), open_cluster(3):
        pass


def test_a_tree_sum_survives_the_loss_of_a_node(cluster, nodes, tmp_path):
    [node] = nodes.nodes
    with cluster.hold(Shard, seeds(5)) as shards:
        shards.configure("scale", 3.0)
        assert total(shards) == total_in_process(5)
        assert node.node_id in {shard["node"] for shard in shards.call("describe")}
        with pytest.raises(InputError, match="row 7"):
            shards.sum("refuse", tmp_path)
        nodes.kill_node(node)
        try:
            assert total(shards) == total_in_process(5)
            assert list(cluster.map(workloads.times, [1, 2, 3], 2)) == [2, 4, 6]
        finally:
            nodes.add_node()


def test_weights_that_nodes_pass_on_give_the_same_sum_also_when_one_is_lost(
    connected, nodes, monkeypatch
):
    monkeypatch.setattr("hcrf.cluster.ray.shards.FAN_OUT", 1)
    extra = nodes.add_node()
    with open_cluster(3) as cluster, cluster.hold(Shard, seeds(5)) as shards:
        try:
            shards.configure("scale", 3.0)
            assert len({shard["node"] for shard in shards.call("describe")}) == 3
            assert total(shards) == total_in_process(5)
        finally:
            nodes.kill_node(extra)
        assert total(shards) == total_in_process(5)
