"""Where runs are kept, and the environment of the processes that import MLflow."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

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

ARTIFACTS_VARIABLE = "MLFLOW_ARTIFACTS_DESTINATION"
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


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
    def scheme(self) -> str:
        """The URI's scheme without a database's driver, or "" for a plain path."""
        scheme, colon, _ = self.uri.partition(":")
        return scheme.partition("+")[0].lower() if colon or scheme == "databricks" else ""

    @property
    def is_database(self) -> bool:
        return self.scheme in _DATABASES

    @property
    def is_server(self) -> bool:
        """Whether a service keeps the runs: an MLflow server, Databricks, or a plugin's."""
        return not self.is_database and self.scheme not in ("", "file")

    @property
    def is_missing(self) -> bool:
        return self.database is not None and not os.path.exists(self.database)

    @property
    def artifacts(self) -> str | None:
        """Where a new experiment keeps its files, which must be a place that all its users reach.

        It is None for a server, which decides for itself, and for a remote database if the user
        has named no place.
        """
        if self.is_server:
            return None
        if not self.database and (named := os.environ.get(ARTIFACTS_VARIABLE)):
            return named if "://" in named else Path(named).absolute().as_uri()
        if self.scheme != "sqlite":
            return None
        file = Path(unquote(self.uri.partition(":///")[2].partition("?")[0])).absolute()
        name = "artifacts" if file.parent.name == ".hcrf" else f"{file.stem}-artifacts"
        return (file.parent / name).as_uri()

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
