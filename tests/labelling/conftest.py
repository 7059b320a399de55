import pytest
from typer.testing import CliRunner

import hcrf
from hcrf.synthetic import crawl
from hcrf_jobs.main import app
from tests.labelling.helpers import tuples, write


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HCRF_TRACK", "0")
    for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)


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
