"""The embedded store and its UI, from programs of their own, as MLflow is silent under pytest."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import psutil
import pytest

from hcrf.errors import InputError
from hcrf.tracking import ui
from tests.support.services import free_port

TRAIN = """
import sys
from hcrf.tracking import start_run
with start_run("train", {}) as run:
    run.log_bytes("note.txt", b"kept")
    run.log_model(b"weights")
    print(run.register("weather"), run.id, run.shared, "mlflow" in sys.modules)
"""
FETCH_AND_SERVE = """
import sys
from hcrf.tracking import fetch_model, ui
assert fetch_model("models:/weather/2").content == b"weights"
ui(int(sys.argv[1]), open_browser=False)
"""
KILLED = """
import os, time
from hcrf.tracking import start_run
with start_run("killed", {}) as run:
    while not run.id:
        time.sleep(0.05)
    print(flush=True)
    time.sleep(60)
"""
STRACE = shutil.which("strace")


def python(program, folder, *arguments, trace=None):
    tracer = [STRACE, "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto,sendmmsg", "-o"]
    return subprocess.Popen(
        [
            *([*tracer, trace] if trace and STRACE else []),
            sys.executable,
            "-c",
            program,
            *arguments,
        ],
        cwd=folder,
        env={"PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(sys.path), "LC_ALL": "C"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def get(port, path, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder in which two programs made the store at once, moved afterwards; what they said."""
    root = tmp_path_factory.mktemp("embedded")
    folder = root / "modèles ö 100%25?"
    folder.mkdir()
    programs = [python(TRAIN, folder, trace=root / f"train{i}.trace") for i in range(2)]
    outputs = [program.communicate(timeout=120) for program in programs]
    assert [path.name for path in root.iterdir() if path.is_dir()] == [folder.name]
    return folder.rename(root / "déplacé"), outputs


@pytest.fixture(scope="module")
def served(trained):
    """What a visit to the UI saw, and what its program left behind."""
    folder, outputs = trained
    port, run_id = free_port(), outputs[0][0].split()[1]
    with python(FETCH_AND_SERVE, folder, str(port), trace=folder.parent / "ui.trace") as program:
        top = psutil.Process(program.pid)
        address = program.stdout.readline().strip()
        assert address, program.stderr.read()
        family = top.children(recursive=True)
        try:
            seen = {
                "address": address,
                "page": get(port, "/"),
                "note": get(port, f"/get-artifact?path=note.txt&run_uuid={run_id}"),
                "experiment": get(port, "/api/2.0/mlflow/experiments/get?experiment_id=1"),
                "other host": get(port, "/", Host="example.com"),
                "assistant": get(port, "/ajax-api/3.0/mlflow/assistant/config"),
            }
        finally:
            (top.children()[0] if STRACE else top).terminate()
        seen["exit"] = (program.wait(30), program.stderr.read())
    return seen | {"left": [process for process in family if process.is_running()]}


def test_two_programs_share_a_new_store(trained):
    folder, outputs = trained
    assert [errors for _, errors in outputs] == ["", ""]
    assert sorted(output.split()[0] for output, _ in outputs) == ["1", "2"]
    assert [output.split()[2:] for output, _ in outputs] == [["False", "False"]] * 2
    assert os.listdir(folder) == [".hcrf"]


def test_the_ui_serves_a_moved_store_and_leaves_nothing(served):
    assert "/#/experiments/1/runs?workflowType=machine_learning" in served["address"]
    assert json.loads(served["experiment"][1])["experiment"]["name"] == "hcrf"
    assert served["note"] == (200, b"kept")
    statuses = [served[name][0] for name in ("page", "other host", "assistant")]
    assert statuses == [200, 403, 404]
    assert (served["exit"], served["left"]) == ((0, ""), [])


@pytest.mark.skipif(not STRACE, reason="needs strace")
def test_only_loopback_is_used(trained, served):
    calls = "".join(path.read_text() for path in trained[0].parent.glob("*.trace"))
    hosts = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert "127.0.0.1" in hosts
    assert hosts <= {"127.0.0.1", "::1"}
    assert "htons(53)" not in calls


def test_a_killed_program_leaves_a_killed_run_and_no_process(trained):
    with python(KILLED, trained[0]) as program:
        program.stdout.readline()
        (worker,) = psutil.Process(program.pid).children()
        program.kill()
    assert not psutil.wait_procs([worker], timeout=20)[1]
    with closing(sqlite3.connect(trained[0] / ".hcrf/mlflow.db")) as database:
        query = "SELECT status FROM runs WHERE name = 'killed'"
        assert database.execute(query).fetchall() == [("KILLED",)]


def test_the_ui_explains_itself(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no runs"):
        ui(free_port(), open_browser=False)
    monkeypatch.chdir(trained[0])
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(InputError, match="in use"):
            ui(port, open_browser=False)
