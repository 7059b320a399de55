import json
import socket
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import hcrf
from hcrf.demonstrating.synthetic import crawl
from hcrf.tracking import channel
from hcrf.training.shard import Shard
from hcrf_core.base import archive
from tests.support.services import wait_until

CHECKPOINT = Path("model.hcrf.checkpoint")

# Training, slowed so that it lasts until it is killed.
SLOW = """
import time
import hcrf
from hcrf.training.monitor import Monitor
from hcrf.training.shard import Shard

fit, evaluate = Monitor.fit, Shard.evaluate

def fit_once_tracked(monitor, *arguments):
    while not monitor.run.id:
        time.sleep(0.05)
    return fit(monitor, *arguments)

Monitor.fit = fit_once_tracked
Shard.evaluate = lambda *arguments: time.sleep(0.25) or evaluate(*arguments)
hcrf.train("rows.jsonl", "model.hcrf")
"""


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = (json.dumps(row) for rows in crawl(rows=30).values() for row in rows)
    Path("rows.jsonl").write_text("\n".join(lines))


def saved():
    return archive.load("checkpoint", CHECKPOINT.read_bytes())


def test_a_killed_driver_carries_on_in_the_same_run(client, caplog):
    calm = hcrf.train("rows.jsonl", track=False)
    with subprocess.Popen([sys.executable, "-c", SLOW]) as driver:
        try:
            wait_until(lambda: CHECKPOINT.exists() and saved()[0]["iteration"] > 2)
        finally:
            driver.kill()
    facts, _ = saved()
    wait_until(lambda: client.get_run(facts["run_id"]).info.status == "KILLED")

    caplog.set_level("INFO", "hcrf")
    resumed = hcrf.train("rows.jsonl", "model.hcrf")
    assert f"Carrying on from iteration {facts['iteration']} " in caplog.text
    assert resumed.loss == pytest.approx(calm.loss, rel=1e-3)
    assert resumed.run_id == facts["run_id"]
    assert client.get_run(resumed.run_id).info.status == "FINISHED"
    steps = {point.step for point in client.get_metric_history(resumed.run_id, "loss")}
    assert steps == set(range(1, resumed.iterations + 1))
    assert not CHECKPOINT.exists()


@pytest.mark.parametrize("spoilt", [(np.nan, 1.0), (1.0, np.nan)], ids=["loss", "gradient"])
def test_nan_from_a_worker_fails_the_run_and_keeps_the_checkpoint(spoilt, monkeypatch):
    evaluate, calls = Shard.evaluate, count()

    def failing(shard, *arguments):
        result = evaluate(shard, *arguments)
        return result if next(calls) < 8 else (result[0] * spoilt[0], result[1] * spoilt[1])

    Path("model.hcrf").write_text("the old model")
    monkeypatch.setattr(Shard, "evaluate", failing)
    with pytest.raises(hcrf.HcrfError, match="not a finite number"):
        hcrf.train("rows.jsonl", "model.hcrf", track=False)
    weights = saved()[1]["weights"]
    assert weights.any() and np.isfinite(weights).all()
    assert Path("model.hcrf").read_text() == "the old model"


def test_a_silent_mlflow_is_not_waited_for_until_the_model_is_written(monkeypatch, caplog):
    drain, written = channel.Channel.drain, []

    def noting(self):
        written.append(Path("model.hcrf").exists())
        drain(self)

    monkeypatch.setattr(channel.Channel, "drain", noting)
    monkeypatch.setattr(channel, "SERVER_TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(hcrf.HcrfError, match=r"is in model\.hcrf, but .* not answering") as end:
            hcrf.train("rows.jsonl", "model.hcrf", register="weather")
    assert not isinstance(end.value, hcrf.InputError)
    assert written and all(written)
    assert "Not logged to MLflow: this run" in caplog.text
    assert hcrf.load("model.hcrf").digest == hcrf.train("rows.jsonl", track=False).model.digest
    assert CHECKPOINT.exists()
