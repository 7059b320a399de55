import logging
import signal
import sys

import pytest

import hcrf
from hcrf_jobs.main import main
from tests.training.rows import SEEN


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HCRF_TRACK", "0")
    for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
        monkeypatch.delenv(name, raising=False)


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


@pytest.fixture(scope="package")
def model():
    return hcrf.train(SEEN, track=False).model


@pytest.fixture(scope="package")
def segmenter():
    return hcrf.train(SEEN, segment=True, track=False).model
