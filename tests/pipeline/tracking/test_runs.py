import json
import os
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest

from hcrf.errors import InputError
from hcrf.tracking import start_run

LABELS = ["A\tB", "温度", "rate (%)"]


def table(client, run, name):
    content = json.loads(Path(client.download_artifacts(run.id, name, ".")).read_bytes())
    return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]


def test_everything_arrives(client, caplog, capfd):
    before = dict(os.environ)
    files = {f"s3://key:secret@bucket/part-{i}.parquet": f"{i:064x}" for i in range(5000)}
    with start_run("train", {"labels": "\t".join(LABELS), "long": "x" * 9000}) as run:
        run.log_params({f"p{i}": i for i in range(150)})
        for step in range(1200):
            run.log_metrics({"loss": np.float32(step), "absent": None}, step)
        run.log_metrics({f"f1/{label}": i for i, label in enumerate(LABELS)} | {"nan": np.nan})
        run.set_tags({"stopped": "converged"})
        run.log_data("training", files)
        run.log_bytes("pages/report.html", b"<p>")
        run.log_confusion("confusion", LABELS, np.diag([1, 2, 3]))
        with run.child("fold", {"source": "w1"}) as fold, fold.child("inner", {}) as inner:
            inner.log_metrics({"accuracy": 0.5})
    assert dict(os.environ) == before
    assert not caplog.records
    assert capfd.readouterr() == ("", "")
    assert not os.listdir()
    assert run.shared

    logged = client.get_run(run.id)
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "train")
    assert logged.data.params["labels"] == "\t".join(LABELS)
    assert len(logged.data.params) == 152
    assert logged.data.tags["stopped"] == "converged"
    history = client.get_metric_history(run.id, "loss")
    assert sorted((m.step, m.value) for m in history) == [(i, i) for i in range(1200)]
    names = {row["name"]: row["logged as"] for row in table(client, run, "names.json")}
    scores = [logged.data.metrics[names.get(f"f1/{x}", f"f1/{x}")] for x in LABELS]
    assert scores == [0, 1, 2]
    assert [row["gold"] for row in table(client, run, "confusion.json")] == LABELS
    assert {"confusion.png", "pages"} < {file.path for file in client.list_artifacts(run.id)}
    assert len(logged.inputs.dataset_inputs) == 1
    listed = table(client, run, "data/training.json")
    assert len(listed) == 5000
    assert "secret" not in f"{listed} {logged.to_dictionary()}"
    assert client.get_run(inner.id).data.tags["mlflow.parentRunId"] == fold.id
    assert client.get_run(fold.id).data.tags["mlflow.parentRunId"] == run.id


def test_status_and_resume(client, caplog):
    with pytest.raises(KeyboardInterrupt), start_run("train", {"workers": 1}) as first:
        first.log_metrics({"loss": 2}, 0)
        raise KeyboardInterrupt
    assert client.get_run(first.id).info.status == "KILLED"

    with pytest.raises(OSError), start_run("train", {"workers": 2}, resume=first.id) as second:
        second.log_metrics({"loss": 1}, 1)
        raise OSError
    logged = client.get_run(first.id)
    assert (second.id, logged.info.status) == (first.id, "FAILED")
    assert (logged.data.params["workers"], logged.data.tags["changed.workers"]) == ("1", "2")
    assert len(client.get_metric_history(first.id, "loss")) == 2

    client.delete_run(first.id)
    for gone in (first.id, "0" * 32):
        with start_run("train", {}, resume=gone) as run:
            pass
        assert run.id not in (None, gone)
    assert not caplog.records


def test_a_disabled_run_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(psutil.Process().children())
    with start_run("train", {"a": 1}, enabled=False) as run, run.child("fold", {}) as child:
        child.log_metrics({"loss": 1})
        run.log_model(b"model")
        assert set(psutil.Process().children()) <= before
        with pytest.raises(InputError, match="turned off"):
            run.register("weather")
    assert (run.id, run.shared, os.listdir()) == (None, False, [])


def test_the_tracking_process_outlives_a_request_to_stop_the_job(client):
    with pytest.raises(KeyboardInterrupt), start_run("train", {}) as run:
        for request in (signal.SIGINT, signal.SIGTERM):  # Ray signals every process of a job.
            run._channel._process.send_signal(request)
        raise KeyboardInterrupt
    assert client.get_run(run.id).info.status == "KILLED"
