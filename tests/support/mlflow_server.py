"""A real MLflow server on loopback, with telemetry off, for tests."""

from contextlib import contextmanager
from pathlib import Path

from hcrf.tracking.server import HOST, serve
from hcrf.tracking.store import sqlite_uri
from tests.support.services import free_port


@contextmanager
def mlflow_server(folder, port=None):
    """Yield the address of a server that keeps its database and artifacts in `folder`.

    Set MLFLOW_TRACKING_URI to it. Entering again with the same folder and port restarts it.
    """
    folder, port = Path(folder).absolute(), port or free_port()
    folder.mkdir(parents=True, exist_ok=True)
    with serve(sqlite_uri(folder / "mlflow.db"), port, str(folder / "artifacts"), proxy=True):
        yield f"http://{HOST}:{port}"
