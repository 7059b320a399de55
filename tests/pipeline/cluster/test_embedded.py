import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import services

# No __main__ guard, and modules named like our folders beside it.
PROGRAM = """
import json, os, signal, sys
import jobs, pipeline
from hcrf.cluster import open_cluster

def look(item):
    home = os.environ["HOME"]
    keys = open(f"{home}/.aws/credentials").read()
    return [pipeline.NAME, jobs.NAME, keys, os.environ["RAY_AUTH_MODE"], home]

class Shard:
    def pid(self):
        return os.getpid()

def state():
    return dict(os.environ), signal.getsignal(signal.SIGTERM), sys.excepthook, os.getpgrp()

before = state()
with open_cluster(2) as cluster, cluster.hold(Shard, [()]) as shards:
    if "--wait" not in sys.argv:
        os.kill(*shards.call("pid"), signal.SIGKILL)
    print(json.dumps([*cluster.map(look, [0]), shards.call("pid")]), flush=True)
    assert state() == before
    sys.stdin.read()
assert state() == before
"""


@pytest.fixture
def user(tmp_path):
    """How a user with no Ray settings would start the program."""
    for name in ("pipeline", "jobs"):
        (tmp_path / f"{name}.py").write_text(f"NAME = 'my {name}'")
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "home/.aws").mkdir(parents=True)
    (tmp_path / "home/.aws/credentials").write_text("my keys")
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return {"cwd": tmp_path, "env": env | {"HOME": str(tmp_path / "home")}}


def test_embedded_ray_is_private_and_silent(user, tmp_path):
    run = services.watch_network([sys.executable, "program.py"], stdin=subprocess.DEVNULL, **user)
    assert (run.returncode, run.stderr) == (0, "A worker was lost; doing its work again.\n")
    *seen, home = json.loads(run.stdout)[0]
    assert seen == ["my pipeline", "my jobs", "my keys", "token"]
    assert run.addresses and not run.outside
    assert not Path(home).exists()
    assert [path.name for path in (tmp_path / "home").rglob("*")] == [".aws", "credentials"]


def test_a_killed_driver_leaves_nothing(user):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "program.py", "--wait"], **pipes, **user) as driver:
        seen, [pid] = json.loads(driver.stdout.readline())
        processes = driver.children(recursive=True)
        assert pid in [process.pid for process in processes]
        psutil.Process(pid).suspend()
        driver.kill()
    services.wait_until(lambda: not services.still_running(processes))
    assert not Path(seen[-1]).exists()


def test_the_network_record_holds_what_a_command_binds():
    program = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(0.3)"
    assert services.watch_network([sys.executable, "-c", program]).addresses == {"127.0.0.1"}
    record = services.NetworkUse(0, "", "", {"::", "0.0.0.0", "::1", "::ffff:127.0.0.1"})
    assert record.outside == {"::", "0.0.0.0"}
