"""From labelled rows to labels, on two Ray nodes, with every file on S3 and an MLflow server."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
from typer.testing import CliRunner

import hcrf
from hcrf import storage
from hcrf.demonstrating.synthetic import crawl
from hcrf.tracking.store import SILENT
from hcrf_jobs.main import app
from tests.support.mlflow_server import mlflow_server


def upload(sites, folder):
    for site, rows in sites.items():
        system, path = storage.locate(f"{folder}/{site}.parquet")
        pq.write_table(pa.Table.from_pylist(rows), path, filesystem=system)
    return folder


def test_submit_train_register_promote_and_label(nodes, bucket, tmp_path, monkeypatch, tracked):
    from mlflow import MlflowClient

    def submit(*command):
        done = CliRunner().invoke(app, ["submit", "--", *command])
        assert done.exit_code == 0, (done.output, done.exception)
        return done.stdout

    sites, tonight = crawl(rows=60), crawl(seed=1, rows=60)
    labelled, crawled = upload(sites, f"{bucket}/labelled"), upload(tonight, f"{bucket}/crawl")
    test = upload(crawl(seed=2, rows=40), f"{bucket}/test")
    model, out = f"{bucket}/models/weather.hcrf", f"{bucket}/labels"
    monkeypatch.chdir(tmp_path)
    with mlflow_server(tmp_path / "mlflow") as address:
        for name, value in (SILENT | {"MLFLOW_TRACKING_URI": address}).items():
            monkeypatch.setenv(name, value)
        hcrf.train(sites["alpha"], register="weather")
        hcrf.promote("weather", track=False)

        monkeypatch.setenv("RAY_ADDRESS", nodes.dashboard)
        log = submit("train", labelled, "--out", model, "--register", "weather")
        assert "Registered as models:/weather/2" in log
        log = submit("promote", "weather", test)
        assert "Promoted: models:/weather@champion is version 2; it was version 1." in log
        submit("label", crawled, "--model", "models:/weather@champion", "--out", out)

        client = MlflowClient(address)
        runs = client.search_runs([client.get_experiment_by_name("hcrf").experiment_id])
        trained = client.get_run(client.get_model_version_by_alias("weather", "champion").run_id)
    kinds = sorted((run.info.run_name.split()[0], run.info.status) for run in runs)
    assert kinds == [(kind, "FINISHED") for kind in ("label", "promote", "train", "train")]
    assert trained.data.tags["workers"] == "2"
    assert not storage.exists(f"{model}.checkpoint")
    assert os.listdir() == ["mlflow"]

    manifest = json.loads(storage.read_bytes(f"{out}/_manifest.json"))
    made_by = manifest["model"]["uri"], manifest["model"]["sha256"]
    assert made_by == ("models:/weather/2", hcrf.load(model).digest)
    system, path = storage.locate(out)
    found = pq.read_table(path, filesystem=system).to_pylist()
    gold = [row for rows in tonight.values() for row in rows]
    assert [row["id"] for row in found] == [row["id"] for row in gold]
    labels = [[field["label"] for row in rows for field in row["fields"]] for rows in (found, gold)]
    assert sum(a == b for a, b in zip(*labels, strict=True)) > 0.99 * len(labels[1])
