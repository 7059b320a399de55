import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf.demonstrating import job
from hcrf.demonstrating.synthetic import crawl
from tests.support import services

pytestmark = pytest.mark.usefixtures("tracked")


def test_the_demo_runs_again_among_a_users_files_and_on_loopback_only(monkeypatch):
    def train_briefly(data, out, workers):
        return hcrf.train(data, out, max_iterations=2, calibrate=False, track=False)

    monkeypatch.setattr(job, "train", train_briefly)
    first = hcrf.demo()
    earlier, typed = first.training.model, first.typed
    assert [c.header for c in typed.columns if not c.label] == ["Sensor"]
    assert not typed.needs_attention
    assert not any(typed.table[name].null_count for name in ("City", "Temperature", "Day"))
    for name in ("pipeline.py", "jobs.py"):
        Path(name).write_text("raise SystemExit('Not a module of hcrf.')")

    # MLflow turns silent by itself when it sees pytest's variables, so pass on none of them.
    variables = {name: os.environ[name] for name in ("PATH", "HOME")}
    run = services.watch_network([Path(sys.executable).with_name("hcrf"), "demo"], env=variables)
    assert run.returncode == 0 and "Warning" not in run.stderr, run.stderr
    assert run.addresses and not run.outside
    assert "synthetic" in run.stdout and run.stdout.endswith("hcrf ui\n")
    assert sorted(os.listdir()) == [".hcrf", "hcrf-demo", "jobs.py", "pipeline.py"]

    model, gold = hcrf.load("hcrf-demo/weather.hcrf"), crawl()["echo"]
    assert model.digest != earlier.digest
    assert "echo" not in pq.read_table("hcrf-demo/labelled")["source"].to_pylist()
    found = pq.read_table("hcrf-demo/labels").to_pylist()
    assert all(field["text"] in run.stdout for field in found[0]["fields"])
    labels = [[field["label"] for row in rows for field in row["fields"]] for rows in (found, gold)]
    assert sum(a == b for a, b in zip(*labels, strict=True)) > 0.9 * len(labels[1])
    with closing(sqlite3.connect(".hcrf/mlflow.db")) as database:
        query = "SELECT status, value FROM runs JOIN tags USING (run_uuid) WHERE key = 'workers'"
        assert database.execute(query).fetchall() == [("FINISHED", "2")]
