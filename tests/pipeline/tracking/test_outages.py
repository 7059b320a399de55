import signal
import socket
import threading
import time

import psutil
import pytest

from hcrf.tracking import channel, fetch_model, start_run
from tests.support.mlflow_server import mlflow_server
from tests.support.services import free_port, still_running, wait_until


@pytest.fixture(autouse=True)
def impatient(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(channel, "SERVER_TIMEOUT", 2.5)


def test_metrics_outlast_a_restart_and_a_hang_ends_in_one_warning(tmp_path, monkeypatch, caplog):
    from mlflow import MlflowClient

    port = free_port()
    address = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{port}")
    first = mlflow_server(tmp_path, port)
    second = mlflow_server(tmp_path, port)
    first.__enter__()
    with start_run("train", {}) as run:
        wait_until(lambda: run.id)
        first.__exit__(None, None, None)
        for step in range(50):
            run.log_metrics({"loss": step}, step)
        second.__enter__()
        with run.child("marker", {}) as child:
            wait_until(lambda: child.id)
        history = MlflowClient(address).get_metric_history(run.id, "loss")
        children = still_running(psutil.Process().children())
        (server,) = [child for child in children if str(port) in child.cmdline()]
        server.send_signal(signal.SIGSTOP)
        run.log_metrics({"loss": 0}, 50)
        run.log_model(b"x" * 5_000_000)
    second.__exit__(None, None, None)
    assert len(history) == 50
    (warning,) = caplog.messages
    assert all(lost in warning for lost in ("metrics", "the model", "the final status"))
    assert f"{address} is not answering" in warning


def test_a_slow_upload_is_waited_for(address, monkeypatch, caplog):
    def pump(source, sink):
        with source:
            try:
                while data := source.recv(1 << 16):
                    if data.startswith(b"PUT") and b"model.hcrf" in data:
                        time.sleep(1.6 * channel.SERVER_TIMEOUT)
                    sink.sendall(data)
                sink.shutdown(socket.SHUT_WR)
            except OSError:
                pass

    def relay(listener):
        try:
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()
        except OSError:
            pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{listener.getsockname()[1]}")
        with start_run("train", {}) as run:
            run.log_model(b"slow")
        assert not caplog.records
        assert fetch_model(f"runs:/{run.id}/model").content == b"slow"


def test_an_unusable_folder_costs_one_warning(tmp_path, caplog):
    (tmp_path / ".hcrf").write_text("a file")
    with start_run("train", {}) as run:
        run.log_metrics({"loss": 1})
    (warning,) = caplog.messages
    assert "this run" in warning
    assert "File exists" in warning
