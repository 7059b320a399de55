"""Where runs are kept, and the environment of the processes that import MLflow."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from hcrf.credentials import redact

SILENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK": "true",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
}


@dataclass(frozen=True)
class Store:
    uri: str
    experiment: str
    database: Path | None  # The embedded store's file; None when MLFLOW_TRACKING_URI is set.

    @classmethod
    def current(cls) -> "Store":
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "hcrf"
        if uri := os.environ.get("MLFLOW_TRACKING_URI"):
            return cls(uri, experiment, None)
        database = Path.cwd() / ".hcrf" / "mlflow.db"
        return cls(sqlite_uri(database), experiment, database)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def is_missing(self) -> bool:
        return self.database is not None and not os.path.exists(self.database)

    @property
    def artifacts(self) -> str | None:
        """Where a new experiment keeps its files. A server decides that for itself."""
        if self.database:
            return (self.database.parent / "artifacts").as_uri()
        return None if self.is_server else (Path.cwd() / ".hcrf" / "artifacts").as_uri()

    def __str__(self) -> str:
        return str(self.database.parent) if self.database else redact(self.uri)


def sqlite_uri(database: Path) -> str:
    return "sqlite:///" + str(database).replace("%", "%25").replace("?", "%3F")


def python_command(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-P", "-m", module, *arguments]


def child_environment() -> dict[str, str]:
    """Return this process's environment and import path, with MLflow's telemetry turned off."""
    path = os.pathsep.join(entry for entry in sys.path if entry)
    return {**os.environ, **SILENT, "PYTHONPATH": path, "PYTHONUTF8": "1"}
