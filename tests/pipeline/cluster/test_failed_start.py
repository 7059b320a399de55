"""An embedded Ray that hangs or dies while it starts."""

from pathlib import Path

import psutil
import pytest

from hcrf import cluster
from hcrf.cluster.ray import connection, internals
from hcrf.errors import HcrfError
from tests.support.services import still_running

# Like Ray's compiled code when it hangs, this holds the interpreter's lock and has a child.
HANGS = """
import ctypes, os, pathlib, subprocess
def init(*arguments, **options):
    child = subprocess.Popen(["sleep", "600"])
    pathlib.Path("started").write_text(f"{os.getpid()} {child.pid} {options['_temp_dir']}")
    ctypes.PyDLL(None).sleep(600)
"""


@pytest.fixture
def ray_module(tmp_path, monkeypatch):
    """The file that the supervisor imports as Ray. This process keeps the real one."""
    internals.reload_token()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cluster, "available_cores", lambda: 2)
    return tmp_path / "ray.py"


def test_a_start_that_hangs_is_ended_and_the_work_goes_on(ray_module, monkeypatch, caplog):
    ray_module.write_text(HANGS)
    monkeypatch.setattr(connection, "EMBED_SECONDS", 3)
    with cluster.open_cluster(large=True) as opened:
        assert list(opened.map(abs, [-1])) == [1] and opened.workers == 1
    assert caplog.messages == ["Ray did not start within 3 seconds. Carrying on in this process."]
    *pids, home = ray_module.with_name("started").read_text().split()
    assert not still_running(
        psutil.Process(int(pid)) for pid in pids if psutil.pid_exists(int(pid))
    )
    assert not Path(home).exists()


def test_workers_that_were_asked_for_are_not_given_up_silently(ray_module):
    ray_module.write_text("import os; os._exit(1)")
    with pytest.raises(HcrfError, match=r"process died\. Use --workers 1"), cluster.open_cluster(2):
        pass
