import os
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf.synthetic import crawl


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "HCRF_TRACK"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def run():
    """Run `hcrf ARGUMENTS`, check its exit code, and return the finished process."""

    def run(*arguments, code=0, **variables):
        command = [sys.executable, "-m", "hcrf_jobs", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def sites(tmp_path_factory):
    """A labelled Parquet file for each synthetic site. The models have not seen `echo`."""
    folder, files = tmp_path_factory.mktemp("sites"), {}
    for site, rows in crawl(rows=120).items():
        files[site] = folder / f"{site}.parquet"
        pq.write_table(pa.Table.from_pylist(rows), files[site])
    return files


def trained(sites, factory, **options):
    path = factory.mktemp("model") / "model.hcrf"
    hcrf.train([sites[site] for site in sites if site != "echo"], path, track=False, **options)
    return path


@pytest.fixture(scope="session")
def model_file(sites, tmp_path_factory):
    return trained(sites, tmp_path_factory)


@pytest.fixture(scope="session")
def segment_model_file(sites, tmp_path_factory):
    return trained(sites, tmp_path_factory, segment=True, max_iterations=40)
