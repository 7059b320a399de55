"""Fixtures for every test: a clean environment, the command, and models of the synthetic crawl."""

import logging
import os
import signal
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import hcrf
from hcrf.demonstrating.synthetic import crawl
from hcrf.tracking import channel
from hcrf.tracking.store import SILENT, Store
from hcrf.training.encoder import word_vectors
from hcrf_jobs.main import app, main
from tests.support.mlflow_server import mlflow_server
from tests.support.outputs import tuples, write


@pytest.fixture(scope="session", autouse=True)
def vectors(pytestconfig):
    """The default word vectors. They are cached first, so that no test has to reach the hub."""
    os.environ.setdefault("HCRF_CACHE", str(pytestconfig.rootpath / ".vectors_cache"))
    return word_vectors("default")


# No store named by the developer's shell, and silence for the tests' own MLflow client.
for name in [name for name in os.environ if name.startswith(("MLFLOW_", "HCRF_TRACK"))]:
    del os.environ[name]
os.environ.update(SILENT)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give the tests that share a server to one worker, and start with them, as they take longest.

    Every other file is a group of its own. This needs `--dist loadgroup --no-loadscope-reorder`.
    """

    def server_of(item):
        return next((name for name in ("nodes", "address") if name in item.fixturenames), "")

    servers = {item.path: server for item in items if (server := server_of(item))}
    servers |= {item.path: "nodes" for item in items if server_of(item) == "nodes"}
    items.sort(key=lambda item: servers.get(item.path, ""), reverse=True)
    for item in items:
        group = servers.get(item.path) or item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, and tracks nothing unless it asks to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HCRF_TRACK", "0")
    monkeypatch.setenv("COLUMNS", "300")  # So that no table folds a long temporary path.
    for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def tracked(own_folder, monkeypatch):
    """Leave it to each command whether it is tracked, as a user's environment does."""
    monkeypatch.delenv("HCRF_TRACK")


@pytest.fixture(scope="session")
def address(tmp_path_factory):
    """An MLflow server for all tests. Each must find its own runs and name its own models."""
    with mlflow_server(tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture
def client(address, own_folder, monkeypatch):
    """Make the shared server hcrf's store, and return MLflow's own client to read it back.

    These tests also share one tracking process, since importing MLflow takes seconds.
    """
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    monkeypatch.setattr(channel, "IDLE_SECONDS", 600)
    monkeypatch.setattr(channel, "_context", Store.current)
    return MlflowClient(address)


@pytest.fixture
def run(monkeypatch, capsys):
    """Run `hcrf ARGUMENTS` in this process, check its exit code, and return what it printed."""

    def run(*arguments, code=0):
        log = logging.getLogger("hcrf")
        level, on_sigterm = log.level, signal.getsignal(signal.SIGTERM)
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as end:
            patch.setattr(sys, "argv", ["hcrf", *map(str, arguments)])
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", log.propagate)
            patch.setenv("OPENBLAS_NUM_THREADS", "1")
            try:
                main()
            finally:
                log.setLevel(level)
                signal.signal(signal.SIGTERM, on_sigterm)
        printed = capsys.readouterr()
        assert end.value.code == code, printed.err
        return printed

    return run


@pytest.fixture(scope="session")
def sites(tmp_path_factory):
    """A labelled Parquet file for each synthetic site. The models have not seen `echo`."""
    folder, files = tmp_path_factory.mktemp("sites"), {}
    for site, rows in crawl(rows=120).items():
        files[site] = folder / f"{site}.parquet"
        pq.write_table(pa.Table.from_pylist(rows), files[site])
    return files


def trained(factory, **options):
    path = factory.mktemp("model") / "model.hcrf"
    rows = [row for site, rows in crawl(rows=60).items() if site != "echo" for row in rows]
    hcrf.train(rows, path, track=False, **options)
    return hcrf.load(path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return trained(tmp_path_factory)


@pytest.fixture(scope="session")
def segmenter(tmp_path_factory):
    return trained(tmp_path_factory, segment=True, max_iterations=30, calibrate=False)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def data(tmp_path):
    """120 rows of two sources, in two files."""
    write(tmp_path / "data/b.jsonl", tuples("echo", 0, 60))
    write(tmp_path / "data/d.parquet", tuples("bravo", 0, 60))
    return tmp_path / "data"


@pytest.fixture
def command(model):
    """Run `hcrf label ARGUMENTS` in this process, check its exit code, and return its output."""

    def command(*arguments, code=0):
        line = ["label", *map(str, arguments), "--model", model.origin]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.stdout

    return command
