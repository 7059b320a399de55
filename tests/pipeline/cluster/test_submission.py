import io
import json
import signal
import socket
import sys

import psutil
import pytest

from hcrf.cluster import open_cluster
from hcrf.cluster.ray.internals import reload_token
from hcrf.cluster.submission import submit
from hcrf.errors import HcrfError, InputError
from tests.support import services

COMMAND = """
import json, os, sys, time
import hcrf, hcrf_core
from hcrf.cluster import open_cluster
from hcrf.errors import InputError

if sys.argv[1] == "wait":
    print("pid", os.getpid())
    time.sleep(600)
seen = {"arguments": sys.argv[1:], "track": os.environ.get("HCRF_TRACK")}
seen["tracking"] = os.environ.get("MLFLOW_TRACKING_URI")
if sys.argv[1] == "train":
    with open_cluster(2) as cluster:
        seen["code"] = [hcrf_core.__file__, *cluster.map(lambda _: hcrf.__file__, [0])]
        try:
            cluster.check_visible([], outputs=["model.hcrf"])
        except InputError as error:
            seen["refusal"] = str(error)
print(json.dumps(seen))
sys.exit(3 if sys.argv[1] == "train" else 0)
"""


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch):
    """Ship a command that reports what it was given."""
    (tmp_path / "hcrf_jobs").mkdir()
    (tmp_path / "hcrf_jobs/__init__.py").touch()
    (tmp_path / "hcrf_jobs/__main__.py").write_text(COMMAND)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "hcrf_jobs", raising=False)


def jobs(nodes):
    from ray.job_submission import JobSubmissionClient

    return JobSubmissionClient(nodes.dashboard)


def test_a_job_runs_our_code_and_returns_its_exit_code(nodes, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:hush@127.0.0.1/runs")
    arguments = ["train", "a b", "$(echo x); 'y'", "*", "", "温度"]
    log = io.StringIO()
    submission = submit(["hcrf", *arguments], address=nodes.dashboard, log=log)
    assert submission.exit_code == 3, log.getvalue()
    seen = json.loads(log.getvalue().splitlines()[-1])
    assert seen["arguments"] == arguments
    assert ["py_modules_files" in path for path in seen["code"]] == [True, True]
    assert "relative path" in seen["refusal"]
    assert (seen["tracking"], seen["track"]) == (None, "0")
    assert "not tracked" in log.getvalue()
    record = repr(jobs(nodes).get_job_info(submission.job_id))
    assert "AWS_ENDPOINT_URL" in record
    assert "hush" not in record and "test-secret" not in record


def test_a_detached_job_gets_the_tracking_address(nodes, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:5000")
    submission = submit(["report"], address=nodes.dashboard, detach=True)
    assert submission.exit_code is None
    client = jobs(nodes)
    services.wait_until(lambda: client.get_job_status(submission.job_id).is_terminal())
    seen = json.loads(client.get_job_logs(submission.job_id).splitlines()[-1])
    assert (seen["tracking"], seen["track"]) == ("http://127.0.0.1:5000", None)


def test_an_interrupt_stops_the_job(nodes):
    processes = []

    class Interrupting(io.StringIO):
        def write(self, text):
            if "pid " in text:
                processes.append(psutil.Process(int(text.split()[-1])))
                signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    with pytest.raises(KeyboardInterrupt):
        submit(["wait"], address=nodes.dashboard, log=Interrupting())
    assert services.wait_until(lambda: processes and not services.still_running(processes))


def test_a_wrong_token_is_named(nodes, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", "wrong")
        with pytest.raises(HcrfError, match="refused the token"):
            submit(["report"], address=nodes.dashboard)
        with pytest.raises(HcrfError, match="refused the token"), open_cluster(2, nodes.address):
            pass
    reload_token()


def test_an_address_where_nothing_listens_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(HcrfError, match=f"No Ray dashboard answers at http://{address}"):
            submit(["report"], address=address)
        with pytest.raises(HcrfError, match="No Ray answers"), open_cluster(2, address):
            pass


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["hcrf"], "Give the command"),
        (["s3://k:s@b/x"], "credentials"),
        (["label", "--out=abfs://b/x?token=t"], "credentials"),
    ],
)
def test_unusable_commands_are_refused(arguments, reason):
    with pytest.raises(InputError, match=reason):
        submit(arguments)
