import os

import pytest

from hcrf.tracking.store import SILENT
from tests.support.mlflow_server import mlflow_server


@pytest.fixture(scope="package", autouse=True)
def environment():
    """No store named by the developer's shell, and silence for the tests' own MLflow client."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
            patch.delenv(name)
        for name, value in SILENT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def tracked_by_default(tracked):
    """These tests are about tracking, so it is on wherever it is for a user."""


@pytest.fixture(scope="package")
def address(environment, tmp_path_factory):
    with mlflow_server(tmp_path_factory.mktemp("server")) as address:
        yield address


@pytest.fixture
def client(address, monkeypatch):
    """MLflow's own client, to read back what hcrf wrote to the shared server."""
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    return MlflowClient(address)
